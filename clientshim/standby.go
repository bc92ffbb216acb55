package clientshim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/stream"
	"github.com/berth-sched/berth/engine"
)

// unboundClaimsWait is how long into an outage a pod with unbound claims waits:
// a volume made in the wrong place stays there.
const unboundClaimsWait = 30 * time.Second

// fallBack has the standby, kube-scheduler's own algorithm, decide the cycle.
func (c *cycle) fallBack(ctx context.Context, reason fallbackReason) (scheduler.ScheduleResult, error) {
	s := c.shim
	if err := c.askForBarredNodes(); err != nil {
		return c.wait(reason, err)
	}
	c.side = binder.Standby
	c.claims = s.storage.unboundClaims(c.pod)
	if !s.classLock.Free(binder.Standby, c.claims) {
		return c.wait(classLocked, errClassLocked)
	}
	s.cycles.standby(reason)
	result, err := s.stockSchedulePod(ctx, guardedFramework{c.profile.framework, c.profile}, c.state, c.podInfo)

	// The framework blames the plugin for what Berth's own rules rejected.
	fitError, rejected := errors.AsType[*framework.FitError](err)
	if rejected && fitError.Diagnosis.UnschedulablePlugins.Has(Name) {
		fitError.Diagnosis.UnschedulablePlugins.Delete(Name)
		for _, rejection := range c.barred {
			fitError.Diagnosis.UnschedulablePlugins.Insert(rejection.GetRule())
		}
	}
	if rejected && len(c.barred) > 0 {
		s.waker.useHints(c.pod.UID, bothHints)
	}
	return result, err
}

// askForBarredNodes asks which nodes Berth's own rules reject, since the standby lacks
// them. Without an answer the standby goes ahead, unless the pod must wait for one.
func (c *cycle) askForBarredNodes() error {
	irrelevant := func(rule engine.OwnRule) bool { return !c.podIsIn(rule.Pods) }
	rules := slices.DeleteFunc(slices.Clone(c.profile.ownRules), irrelevant)
	if len(rules) == 0 || c.pod.Spec.NodeName != "" { // a pod that has a node only waits to be resized
		return nil
	}
	barred, err := c.shim.service.Barred(c.profile.framework.ProfileName(), c.pod)
	if err == nil {
		c.barred = barred
		return nil
	}
	for _, rule := range rules {
		if rule.Required {
			return fmt.Errorf("%w for the Berth service, which alone can apply %s to this pod", errWaiting, rule.Name)
		}
	}
	since, down := c.shim.service.Outage()
	if down && time.Since(since) < unboundClaimsWait && len(c.shim.storage.unboundClaims(c.pod)) > 0 {
		return fmt.Errorf("%w for the Berth service, for up to %v, because this pod has unbound claims",
			errWaiting, unboundClaimsWait)
	}
	return nil
}

func (c *cycle) podIsIn(set engine.PodSet) bool {
	switch set {
	case engine.PodsWithVolumes:
		return stream.HasStorage(c.pod)
	case engine.PodsWithInTreeDisks:
		return c.shim.storage.mayUseInTreeDisk(c.pod)
	case engine.PodsInServices:
		lister := c.profile.framework.SharedInformerFactory().Core().V1().Services().Lister()
		services, _ := helper.GetPodServices(lister, c.pod)
		return slices.ContainsFunc(services, func(service *corev1.Service) bool { return len(service.Spec.Selector) > 0 })
	}
	return true
}

// guardedFramework keeps a bug in kube-scheduler from ending the process. VolumeBinding panics
// when it scores a CSIStorageCapacity without a capacity, or a claim with its class in the beta
// annotation. The service copes with both, so they may be in a cluster when an outage starts.
type guardedFramework struct {
	framework.Framework
	profile *profile
}

// RunPreScorePlugins tries VolumeBinding's score here, since a panic in the framework's workers cannot be caught.
func (g guardedFramework) RunPreScorePlugins(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, nodes []fwk.NodeInfo,
) (status *fwk.Status) {
	status = g.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
	plugin := g.profile.volumeScore
	if !status.IsSuccess() || plugin == nil || !stream.HasStorage(pod) {
		return status
	}
	defer func() {
		if value := recover(); value != nil {
			klog.FromContext(ctx).V(2).Info("VolumeBinding cannot score this pod", "panic", value)
			state.GetSkipScorePlugins().Insert(plugin.Name())
		}
	}()
	for _, node := range nodes {
		_, _ = plugin.Score(ctx, state, pod, node)
	}
	return status
}

// GetNodeHint scores one node again when it batches. After a panic there is no hint.
func (g guardedFramework) GetNodeHint(
	ctx context.Context, pod *corev1.Pod, signature fwk.PodSignature, state fwk.CycleState, cycle int64,
) string {
	defer func() { _ = recover() }()
	return g.Framework.GetNodeHint(ctx, pod, signature, state, cycle)
}
