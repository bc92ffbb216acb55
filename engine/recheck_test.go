package engine_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// running adds a pod on node a.
func (s *parkedScene) running(name, cpu string) *corev1.Pod {
	pod := s.pod(name, cpu).Object.DeepCopy()
	pod.Spec.NodeName = "a"
	s.put(pod)
	return pod
}

func TestPodStaysParkedUntilItFits(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		first, second := s.running("first", "2"), s.running("second", "2")
		for i := range 3 {
			s.reject(s.pod(fmt.Sprint("web-", i), "3"))
		}
		s.engine.Delete(s.record(first))
		s.wantWoken()
		if s.checks != 1 {
			t.Errorf("Three replicas took %d checks", s.checks)
		}
		s.engine.Delete(s.record(second))
		s.wantWoken("web-0/event", "web-1/event", "web-2/event")
	})
}

func TestPodIsWokenOnceItCouldPreempt(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		s.running("minor", "2")
		major := s.running("major", "2")
		major.Spec.Priority = new(int32(10))
		s.put(major)
		web := s.pod("web", "3").Object.DeepCopy()
		web.Spec.Priority = new(int32(5))
		s.put(web)
		s.reject(s.record(web).Pod().Pending())

		s.engine.Delete(s.record(major))
		s.wantWoken("web/event")
	})
}

func TestParkedPodsMessageDoesNotStayWrong(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		first, second, third := s.running("first", "1"), s.running("second", "1"), s.running("third", "1")
		s.running("fourth", "1")
		s.reject(s.pod("web", "4"))

		s.put(s.node("small", "1"))
		s.engine.Delete(s.record(first))
		s.wantWoken("web/outdated")
		s.engine.Delete(s.record(second))
		s.wantWoken()

		cordoned := s.node("small", "1")
		cordoned.Spec.Unschedulable = true
		s.put(cordoned)
		s.engine.Delete(s.record(third))
		s.wantWoken("web/event")
	})
}

func TestPodIsWokenWhenTheBatchThatKeptItParkedIsRetracted(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		first, second := s.running("first", "1"), s.running("second", "1")
		s.reject(s.pod("web", "4"))
		if got := s.place(s.scheduler, s.pod("next", "1"), s.pod("last", "1")); got != "a a " {
			s.Fatalf("Got the nodes %s", got)
		}
		s.engine.Delete(s.record(first))
		s.engine.Delete(s.record(second))
		s.wantWoken()
		s.scheduler.Retract()
		s.wantWoken("web/released")
	})
}
