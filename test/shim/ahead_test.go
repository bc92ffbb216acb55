package shim

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// Bindings reach the service's watch while it holds suppositions about later pods.
func TestAnswersAheadPlaceAsFreshCallsWould(t *testing.T) {
	const nodes, podCount = 12, 150
	given(t, service("app-0"), service("app-1"))
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		create(t, node(name, corev1.LabelHostname, name, corev1.LabelTopologyZone, fmt.Sprint("z", i%3)))
	}
	for i := range podCount {
		create(t, pod(fmt.Sprintf("pod-%03d", i), fmt.Sprint(50+i%7*30, "m"), app(fmt.Sprint("app-", i%3))))
	}
	eventually(t, func() error {
		held := shared.Engine.Store().Stats().Objects
		if held[kinds.Pod] < podCount || held[kinds.Node] < nodes || held[kinds.Service] < 3 {
			return fmt.Errorf("the service holds only %v", held)
		}
		return nil
	})
	oneByOne := shared.Engine.Fork()
	profiles, err := engine.NewProfiles(nil, engine.ProfileOptions{})
	must(t, err)

	r, answers := prepare(t, setup{}), watchMetric(t, "berth_shim_answers_ahead_total")
	schedulePod := r.SchedulePod
	r.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		got, err := schedulePod(ctx, f, state, queued)
		must(t, err)
		candidate := engine.NewPendingPod(queued.Pod)
		want, err := oneByOne.Place(t.Context(), engine.Query{Pod: candidate, Profile: profiles[corev1.DefaultSchedulerName]})
		must(t, err)
		if got.SuggestedHost != want.Node {
			t.Fatalf("%s went to %s, want %s", queued.Pod.Name, got.SuggestedHost, want.Node)
		}
		oneByOne.Simulator().Assume(candidate, want.Node, nil)
		return got, nil
	}
	for range podCount {
		r.ScheduleOne(r.ctx)
	}

	if answers("used") == 0 {
		t.Error("No answer was given ahead")
	}
	eventually(t, func() error { return noAssumptions(shared) })
	r.wantDeciders(theService)
}
