package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

// Each test here plays one scene twice. With a safeguard taken out of the stream
// the checker must object, and with the stream untouched it must not. The scenes
// use anti-affinity, which the shim does not check again.

func stripBarrier(req *berthv1.ScheduleRequest) { req.Barrier = nil }

func stripReplay(req *berthv1.ScheduleRequest) {
	if req.GetHello() != nil {
		req.Changes = nil
	}
}

func TestCheckerCatchesAMissingBarrier(t *testing.T) {
	play := func(t *testing.T, tamper tamper) *rig {
		ctx, r := t.Context(), newScene(t, tamper)
		for _, replica := range r.replicas {
			replica.watch.delay("pods", time.Hour, time.Hour)
		}
		must(t, placeAsAnother(ctx, store.pod(1), favourite))
		pod := store.pod(2)
		must(t, cluster.Create(ctx, pod))
		_, err := cluster.AwaitBound(ctx, pod.Namespace, pod.Name)
		must(t, err)
		return r
	}
	t.Run("stripped", func(t *testing.T) {
		requireOutcome(t, play(t, stripBarrier), outcome{service: 1, broken: []rule{antiAffinity}})
	})
	t.Run("untouched", func(t *testing.T) { requireOutcome(t, play(t, untouched), outcome{standby: 1}) })
}

func TestCheckerCatchesAMissingReplay(t *testing.T) {
	play := func(t *testing.T, tamper tamper) *rig {
		ctx, r := t.Context(), newScene(t, tamper)
		r.binds.disturb(time.Hour, 0, time.Hour)
		must(t, cluster.Create(ctx, store.pod(1)))
		must(t, awaitHeldBindings(ctx, r, 1))
		must(t, swapAndReconnect(ctx, r))
		must(t, cluster.Create(ctx, store.pod(2)))
		must(t, awaitHeldBindings(ctx, r, 2))
		return r
	}
	t.Run("stripped", func(t *testing.T) {
		requireOutcome(t, play(t, stripReplay), outcome{service: 2, broken: []rule{antiAffinity}})
	})
	t.Run("untouched", func(t *testing.T) { requireOutcome(t, play(t, untouched), outcome{service: 2}) })
}

// favourite is the node that wins whenever it seems feasible.
const favourite = "favourite"

func newScene(t *testing.T, tamper tamper) *rig {
	t.Helper()
	r := newEmptyScene(t, tamper, testbed.SchedulerOptions{})
	must(t, r.addScheduler(t.Context()))
	return r
}

// newEmptyScene has two nodes, and no scheduler yet.
func newEmptyScene(t *testing.T, tamper tamper, options testbed.SchedulerOptions) *rig {
	t.Helper()
	shunned := zonedNode("shunned", 1)
	shunned.Spec.Taints = []corev1.Taint{{Key: "shunned", Effect: corev1.TaintEffectPreferNoSchedule}}
	// The nodes come first: without a barrier, a replica could hear of them late.
	must(t, cluster.Create(t.Context(), zonedNode(favourite, 0), shunned))
	return newRig(t, tamper, options)
}

func awaitHeldBindings(ctx context.Context, r *rig, want int) error {
	return testbed.Eventually(ctx, func(context.Context) error {
		if writing, _ := r.binds.counts(); writing != want {
			return fmt.Errorf("%d bindings are held, not %d", writing, want)
		}
		return nil
	})
}

// swapAndReconnect returns once the leader has a stream to the other replica.
func swapAndReconnect(ctx context.Context, r *rig) error {
	welcomes := func() int { return r.replicas[0].endpoint.seen().welcomes + r.replicas[1].endpoint.seen().welcomes }
	before := welcomes()
	r.swap()
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		if welcomes() == before {
			return errors.New("no new stream has opened")
		}
		metrics, err := r.schedulers[0].Metrics(ctx)
		if err == nil && sum(metrics["berth_shim_connected"]) == 0 {
			return errors.New("the scheduler is not connected")
		}
		return err
	})
}

type outcome struct {
	service, standby int64
	broken           []rule
}

func awaitAllBound(t *testing.T, r *rig) (h history) {
	t.Helper()
	r.heal()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		h, err = r.atRest(ctx)
		if err == nil && len(h.pending()) > 0 {
			return errors.New("a pod is pending")
		}
		return err
	}))
	return h
}

func requireAllBoundSafely(t *testing.T, r *rig) history {
	t.Helper()
	h := awaitAllBound(t, r)
	if found := h.violations(); len(found) > 0 {
		t.Errorf("the checker found %v", found)
	}
	return h
}

func requireOutcome(t *testing.T, r *rig, want outcome) {
	t.Helper()
	h := awaitAllBound(t, r)
	if found := h.violations(); !slices.Equal(rulesOf(found), want.broken) {
		t.Errorf("the checker found %v, want %v", found, want.broken)
	}
	cycles, err := r.cycles(t.Context())
	must(t, err)
	if cycles.Service != want.service || total(cycles.Standby) != want.standby {
		t.Errorf("cycles are %+v, want %d by the service and %d by the standby", cycles, want.service, want.standby)
	}
}

func rulesOf(violations []violation) (rules []rule) {
	for _, v := range violations {
		rules = append(rules, v.rule)
	}
	return rules
}
