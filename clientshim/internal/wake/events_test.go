package wake

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// bench is a Waker that does not run, so that a test can take its events one by one.
type bench struct {
	*Waker
	t     *testing.T
	store cache.Indexer
}

func newBench(t *testing.T) bench {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	return bench{New(Options{Pods: corelisters.NewPodLister(store)}), t, store}
}

func (b bench) begin(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name)}}
	if err := b.store.Add(pod); err != nil {
		b.t.Fatal(err)
	}
	b.Begin(pod)
	return pod
}

func (b bench) refuse(name, profile string, rules ...string) {
	b.Park(b.begin(name), Refusal{Profile: profile, Rules: rules})
}

// wantAsked takes the next event, and checks whom it is put to.
func (b bench) wantAsked(want ...string) {
	b.t.Helper()
	var got []string
	_, questions := b.nextEvent()
	for _, q := range questions {
		for _, p := range slices.Concat(q.groups...) {
			got = append(got, p.pod.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		b.t.Errorf("asked about %v, want %v", got, want)
	}
}

func (b bench) wantWoken(name string, want bool) {
	b.t.Helper()
	if woken := b.due[types.UID(name)] != nil; woken != want {
		b.t.Errorf("%s is woken: %t, want %t", name, woken, want)
	}
}

func TestAnEventIsPutToThePodsThatItMayConcern(t *testing.T) {
	b := newBench(t)
	b.refuse("large", "a", "NodeResourcesFit")
	b.refuse("social", "a", "InterPodAffinity")
	b.refuse("gone", "a", "InterPodAffinity")
	b.Observe(Change{})
	b.refuse("late", "b", "InterPodAffinity")
	b.Observe(Change{Arrival: true})
	b.Observe(Change{Only: "large"})
	b.Drop("gone")

	b.wantAsked("large", "social")
	b.wantAsked("late", "social")
	b.wantAsked("large")
	b.wantAsked()
}

func TestAnEventDuringACycleIsPutToItsPodToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.refuse("first", "a")
		second := b.begin("second")
		b.Observe(Change{})
		b.wantAsked()
		b.Park(second, Refusal{Profile: "a"})
		b.wantAsked("first", "second")
	})
}

func TestACycleThatDoesNotEndLosesNoWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.refuse("first", "a")
		slow := b.begin("slow")
		b.Observe(Change{})
		time.Sleep(maxHold)
		b.wantAsked("first")
		b.Park(slow, Refusal{Profile: "a"})
		b.wantWoken("slow", true)
	})
}

func TestTooManyEventsWakeThePodsUnasked(t *testing.T) {
	b := newBench(t)
	b.refuse("pod", "a")
	for range maxEvents {
		b.Observe(Change{})
	}
	b.wantWoken("pod", false)
	b.Observe(Change{})
	b.wantWoken("pod", true)
}

func TestAQuestionIsOfOneProfileAndItsGroupsOfOneRefusal(t *testing.T) {
	b := newBench(t)
	const pods = 3 * maxQuestionSize
	for i := range pods {
		b.refuse(fmt.Sprint(i), []string{"a", "a", "b"}[i%3], []string{"NodePorts", "VolumeZone"}[i%2])
	}
	b.Observe(Change{})
	_, questions := b.nextEvent()

	asked := map[*parked]bool{}
	for _, q := range questions {
		if size := len(slices.Concat(q.groups...)); size > maxQuestionSize {
			t.Errorf("a question names %d pods", size)
		}
		for _, group := range q.groups {
			for _, p := range group {
				if asked[p] = true; p.Profile != q.groups[0][0].Profile || !slices.Equal(p.Rules, group[0].Rules) {
					t.Fatalf("%+v is asked about as %v of profile %s", p.Refusal, group[0].Rules, q.groups[0][0].Profile)
				}
			}
		}
	}
	if len(asked) != pods || len(questions) != 3 {
		t.Errorf("asked about %d pods in %d questions, want %d in 3", len(asked), len(questions), pods)
	}
}
