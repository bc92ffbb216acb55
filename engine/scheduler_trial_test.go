package engine_test

import (
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
)

// changed stores a later version of pod.
func (s *parkedScene) changed(pod *engine.PendingPod, change func(*corev1.PodSpec)) *engine.PendingPod {
	object := pod.Object.DeepCopy()
	change(&object.Spec)
	s.put(object)
	stored, err := s.engine.Store().PendingPod(pod.Key, "")
	if err != nil {
		s.Fatal(err)
	}
	return stored
}

func (s *parkedScene) member(name, cpu string) *engine.PendingPod {
	return s.changed(s.pod(name, cpu), func(spec *corev1.PodSpec) {
		spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("gang")}
	})
}

func (s *parkedScene) wantMemberOn(want string, member *engine.PendingPod, within ...string) {
	s.Helper()
	result, err := s.scheduler.PlaceMember(s.Context(), engine.Query{Pod: member, Nodes: within})
	if err != nil || result.Node != want {
		s.Fatalf("%s got the node %q and the error %v, want %q", member.Name, result.Node, err, want)
	}
}

func TestMemberIsPlacedWithinItsNodesAndNeverWoken(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		s.put(s.node("big", "64"))
		first := s.member("first", "3")
		second := s.member("second", "3")
		s.wantMemberOn("a", first, "a")
		s.scheduler.Try(first, "a", nil)
		s.wantMemberOn("", second, "a")
		s.wantMemberOn("big", second)

		s.scheduler.Forget(first.UID)
		s.put(s.node("bigger", "128"))
		s.wantWoken()
		s.wantMemberOn("a", second, "a")
	})
}

func TestRollBackWakesOnlyWhereAnotherSchedulerSawTheTrial(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		other := engine.NewScheduler(s.engine)
		member := s.member("member", "3")
		s.reject(s.pod("large", "6"))
		for _, scheduler := range []*engine.Scheduler{s.scheduler, other} {
			scheduler.Try(member, "a", nil)
			scheduler.Forget(member.UID)
			s.wantWoken()
		}

		other.Try(member, "a", nil)
		s.reject(s.pod("small", "2"))
		other.Forget(member.UID)
		s.wantWoken("small/released")
	})
}

func TestEventDuringATrialIsNotLost(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		s.reject(s.pod("large", "6"))
		member := s.member("member", "3")
		s.scheduler.Try(member, "a", nil)
		s.put(s.node("a", "8"))
		s.wantWoken("large/event")
	})
}

func TestRollBackLeavesTheNomination(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		member := s.member("member", "3")
		s.scheduler.Nominate(member, "a")
		s.reject(s.pod("early", "2"))
		s.put(s.node("b", "1"))
		s.scheduler.Try(member, "b", nil)
		s.scheduler.Forget(member.UID)
		s.wantWoken()
		s.reject(s.pod("late", "2"))
	})
}

func TestPreemptionOfMembersIsLeftToTheScheduler(t *testing.T) {
	for name, c := range map[string]struct {
		own, group int32
		modelled   bool
	}{
		"a lower priority":              {own: 1, group: 1},
		"a lower one only in the group": {own: 9, group: 1},
		"the same priority":             {own: 5, group: 5, modelled: true},
	} {
		t.Run(name, func(t *testing.T) {
			withParkedScene(t, func(s *parkedScene) {
				s.put(&schedulingv1beta1.PodGroup{
					ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "gang"},
					Spec:       schedulingv1beta1.PodGroupSpec{Priority: &c.group},
				})
				s.changed(s.member("member", "3"), func(spec *corev1.PodSpec) {
					spec.NodeName = "a"
					spec.Priority = &c.own
				})
				pod := s.changed(s.pod("urgent", "3"), func(spec *corev1.PodSpec) { spec.Priority = new(int32(5)) })

				_, unary := s.engine.Preempt(s.Context(), engine.Query{Pod: pod})
				_, batched := s.scheduler.PlaceBatch(s.Context(), false, slices.Values([]engine.Query{{Pod: pod}}))
				for _, err := range []error{unary, batched} {
					if c.modelled && err != nil || !c.modelled && !errors.Is(err, engine.ErrNotModelled) {
						s.Errorf("Got the error %v", err)
					}
				}
			})
		})
	}
}
