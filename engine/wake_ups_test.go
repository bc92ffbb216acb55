package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
)

// parkedScene has one node with 4 CPUs, and a scheduler whose wake-ups are collected.
type parkedScene struct {
	*testing.T
	engine    *engine.Engine
	scheduler *engine.Scheduler
	profile   *engine.Profile
	version   int
	checks    int
	wakeUps   chan engine.WakeUp
}

func withParkedScene(t *testing.T, test func(*parkedScene)) {
	synctest.Test(t, func(t *testing.T) {
		profiles, err := engine.NewProfiles(nil, engine.ProfileOptions{})
		if err != nil {
			t.Fatal(err)
		}
		s := &parkedScene{T: t, engine: engine.New(), profile: profiles[corev1.DefaultSchedulerName], wakeUps: make(chan engine.WakeUp)}
		s.scheduler = engine.NewScheduler(s.engine)
		s.put(s.node("a", "4"))
		go func() {
			for wakeUp := range s.scheduler.WakeUps(t.Context()) {
				s.wakeUps <- wakeUp
			}
		}()
		test(s)
	})
}

func (s *parkedScene) node(name, cpu string) *corev1.Node {
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourcePods: resource.MustParse("10")}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: room}}
}

func (s *parkedScene) record(object engine.Object) engine.Record {
	s.version++
	object = object.DeepCopyObject().(engine.Object)
	object.SetResourceVersion(strconv.Itoa(s.version))
	return engine.NewRecord(object)
}

func (s *parkedScene) put(object engine.Object) { s.engine.Put(s.record(object)) }

// pod adds a pending pod.
func (s *parkedScene) pod(name, cpu string) *engine.PendingPod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	s.put(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	})
	pod, err := s.engine.Store().PendingPod(types.NamespacedName{Namespace: "default", Name: name}, "")
	if err != nil {
		s.Fatal(err)
	}
	return pod
}

// place returns each pod's node, with a space after it.
func (s *parkedScene) place(by *engine.Scheduler, pods ...*engine.PendingPod) (nodes string) {
	var queries []engine.Query
	for _, pod := range pods {
		queries = append(queries, engine.Query{Pod: pod, Profile: s.profile})
	}
	results, err := by.PlaceBatch(s.Context(), false, slices.Values(queries))
	if err != nil {
		s.Fatal(err)
	}
	for _, result := range results {
		nodes += cmp.Or(result.Node, "none") + " "
	}
	return nodes
}

func (s *parkedScene) reject(pod *engine.PendingPod) {
	s.Helper()
	if got := s.place(s.scheduler, pod); got != "none " {
		s.Fatalf("%s fits %s", pod.Name, got)
	}
}

// wantWoken checks the wake-ups since it was last called, each written as "pod/cause".
func (s *parkedScene) wantWoken(want ...string) {
	s.Helper()
	var got []string
	for {
		synctest.Wait()
		select {
		case wakeUp := <-s.wakeUps:
			for _, uid := range wakeUp.Pods {
				got = append(got, fmt.Sprint(uid, "/", wakeUp.Cause))
			}
			for _, uid := range wakeUp.Outdated {
				got = append(got, fmt.Sprint(uid, "/outdated"))
			}
			s.checks += wakeUp.Checks
			continue
		default:
		}
		break
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Errorf("Woke %v, want %v", got, want)
	}
}

func TestRejectedPodIsWokenOnceByAnEventThatHelps(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		s.reject(s.pod("large", "6"))
		s.put(s.node("a", "4"))
		s.put(s.node("small", "1"))
		s.wantWoken()
		s.put(s.node("big", "8"))
		s.put(s.node("bigger", "16"))
		s.wantWoken("large/event")
	})
}

func TestPodThatLeftIsNotWoken(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		before, after := s.pod("before", "6"), s.pod("after", "6")
		s.engine.Delete(s.record(before.Object))
		s.reject(before)
		s.reject(after)
		s.engine.Delete(s.record(after.Object))
		s.put(s.node("big", "8"))
		s.wantWoken()
	})
}

func TestPodIsWokenByAnEditThatOvertookItsCycle(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		stale := s.pod("web", "6")
		s.pod("web", "1")
		s.reject(stale)
		s.wantWoken("web/event")
	})
}

func TestRoomThatNoWatchShowsFreedWakesPods(t *testing.T) {
	for name, release := range map[string]func(*parkedScene, *engine.Scheduler, *engine.PendingPod){
		"forgotten":          func(_ *parkedScene, owner *engine.Scheduler, hog *engine.PendingPod) { owner.Forget(hog.UID) },
		"its scheduler left": func(_ *parkedScene, owner *engine.Scheduler, _ *engine.PendingPod) { owner.Close() },
		"assumed elsewhere":  func(_ *parkedScene, owner *engine.Scheduler, hog *engine.PendingPod) { owner.Assume(hog, "b", nil) },
		"deleted before bind": func(s *parkedScene, _ *engine.Scheduler, hog *engine.PendingPod) {
			s.engine.Delete(s.record(hog.Object))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withParkedScene(t, func(s *parkedScene) {
				owner, hog := engine.NewScheduler(s.engine), s.pod("hog", "4")
				owner.Assume(hog, "a", nil)
				s.reject(s.pod("web", "1"))
				release(s, owner, hog)
				s.wantWoken("web/released")
			})
		})
	}
}

func TestOnlyItsOwnerForgetsAnAssumption(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		old, hog := engine.NewScheduler(s.engine), s.pod("hog", "4")
		old.Assume(hog, "a", nil)
		s.scheduler.Assume(hog, "a", nil)
		old.Forget(hog.UID)
		old.Close()
		old.Assume(hog, "b", nil)
		s.reject(s.pod("web", "1"))
	})
}

func TestRetractedBatchWakesOnlyOtherSchedulersPods(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		hog, second := s.pod("hog", "4"), s.pod("second", "4")
		s.reject(s.pod("large", "6"))
		if got := s.place(s.scheduler, hog, second); got != "a none " {
			s.Fatalf("Got the nodes %s", got)
		}
		s.scheduler.Retract()
		s.wantWoken()

		s.scheduler.Assume(second, "b", nil)
		other := engine.NewScheduler(s.engine)
		s.place(other, hog, s.pod("third", "4"))
		s.reject(s.pod("web", "1"))
		other.Retract()
		s.wantWoken("web/released")
	})
}

func TestPodsAreWokenWhenChangesPileUp(t *testing.T) {
	withParkedScene(t, func(s *parkedScene) {
		s.reject(s.pod("first", "6"))
		s.reject(s.pod("second", "60"))
		s.put(s.node("big", "8"))
		synctest.Wait() // Nobody takes that wake-up yet, so the next changes wait.
		for range 10_001 {
			s.put(s.node("small", "1"))
		}
		s.wantWoken("first/event", "second/unanswered")
	})
}
