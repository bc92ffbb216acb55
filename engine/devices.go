package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// maxAttempts is far above the few that a decision needs, unless devices change faster than they can be judged.
const maxAttempts = 24

var errTooManyAttempts = errors.New("the devices' selectors and searches do not settle")

// readInAttempts runs attempt under the read lock. If a rule leaves CEL or a search for devices
// to be done, it does that with the lock released, and tries again.
func (e *Engine) readInAttempts(ctx context.Context, attempt func(context.Context) error) (err error) {
	deferred := &rule.Deferred{Context: ctx}
	for range maxAttempts {
		e.read(func(*cluster.Cluster) { err = attempt(deferred) })
		if !deferred.Pending() {
			return err
		}
		if err := deferred.Run(); err != nil {
			return cmp.Or(ctx.Err(), unfinished(err))
		}
	}
	return unfinished(errTooManyAttempts)
}

// prepareDevices does the CEL and the searches that a group's members need on the cluster as it is. Their
// trial under the write lock is then left with the few states of devices that its own assumptions bring about.
func (e *Engine) prepareDevices(ctx context.Context, q GroupQuery) {
	for _, member := range q.Members {
		if member.MayUseDevices() {
			// The trial meets any error again.
			_, _ = decide(ctx, e, Query{Pod: member, Profile: q.Profile}, func(*cycle) struct{} { return struct{}{} })
		}
	}
}

// unfinished wraps ErrNotModelled, so that a scheduler leaves the pod to its own plugins. It keeps nil.
func unfinished(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("so costly a pod is %w: %w", ErrNotModelled, err)
}

// failedCycle does the same for an error that those plugins report as users know it.
func failedCycle(failure error) error {
	if failure == nil {
		return nil
	}
	return fmt.Errorf("a cycle that ends in an error is %w: %w", ErrNotModelled, failure)
}

// checkDevicesListed fails if the answer could depend on a kind that could not be listed.
func (c *cycle) checkDevicesListed() error {
	if len(c.Cluster.Unlisted()) == 0 || !c.Pod.MayUseDevices() || c.profile.LeavesOut(deviceRule[0]) {
		return nil
	}
	hasClaims := len(c.Pod.Object.Spec.ResourceClaims) > 0
	if !hasClaims && !c.Features.DRAExtendedResource {
		return nil
	}
	backed := func(request object.Amount) bool { return c.Cluster.BackingClass(request.Name) != nil }
	usesDevices := hasClaims || slices.ContainsFunc(c.Pod.Requests, backed)
	for _, kind := range c.Cluster.Unlisted() {
		info, _ := kinds.Lookup(kind)
		read := info.Is(kinds.Devices) && (kind != kinds.DeviceTaintRule || c.Features.DRADeviceTaintRules)
		if read && (usesDevices || kind == kinds.DeviceClass) {
			return fmt.Errorf("%s could not be listed, so the pod's devices are %w",
				info.Resource.GroupResource(), ErrNotModelled)
		}
	}
	return nil
}
