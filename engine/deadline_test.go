package engine

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/stockanswers"
)

// tripwire is a selector that cancels a call when it is first used.
type tripwire struct {
	labels.Selector
	trip func()
}

func (w tripwire) Matches(set labels.Labels) bool {
	w.trip()
	return w.Selector.Matches(set)
}

func (w tripwire) Requirements() (labels.Requirements, bool) {
	w.trip()
	return w.Selector.Requirements()
}

func TestACallStopsWithinOneTermOfItsDeadline(t *testing.T) {
	const nodes, terms = 3, 20
	var objects []Object
	topology := map[string]string{}
	for i := range terms {
		topology[fmt.Sprint("key-", i)] = "value"
	}
	for i := range nodes {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: topology}
		room := corev1.NodeStatus{Allocatable: corev1.ResourceList{"pods": resource.MustParse("9")}}
		objects = append(objects, &corev1.Node{ObjectMeta: meta, Status: room})
		meta.Namespace = "default"
		objects = append(objects, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: meta.Name}})
	}
	calls := map[string]func(context.Context, *Engine, Query) error{
		"Score":   func(ctx context.Context, e *Engine, q Query) error { return errOf(e.Score(ctx, q, 1, true)) },
		"Place":   func(ctx context.Context, e *Engine, q Query) error { return errOf(e.Place(ctx, q)) },
		"Explain": func(ctx context.Context, e *Engine, q Query) error { return errOf(e.Explain(ctx, q, 1)) },
	}
	// Each of these gives the pod one more term or constraint.
	lists := map[string]func(*PendingPod, *selector.Pod, string){
		"required anti-affinity": addTerm(object.RequiredAntiAffinity),
		"preferred affinity":     addTerm(object.PreferredAffinity),
		"hard spread":            addConstraint(corev1.DoNotSchedule),
		"soft spread":            addConstraint(corev1.ScheduleAnyway),
	}
	for list, add := range lists {
		for name, call := range calls {
			ctx, cancel := context.WithCancel(t.Context())
			pod := NewPendingPod(&corev1.Pod{})
			used := sets.New[string]()
			for key := range topology {
				pods := selector.InNamespace("default", must(labels.Parse(key+" notin (other)")))
				pods.Labels = tripwire{pods.Labels, func() {
					used.Insert(key)
					cancel()
				}}
				add(pod, pods, key)
			}
			err := call(ctx, engineWith(objects), Query{Pod: pod})
			cancel()
			if !errors.Is(err, context.Canceled) || len(used) != 1 {
				t.Errorf("%s with %s: got %v after %d selectors, want it cancelled after one", name, list, err, len(used))
			}
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func addTerm(role object.Role) func(*PendingPod, *selector.Pod, string) {
	return func(pod *PendingPod, pods *selector.Pod, key string) {
		pod.Terms = append(pod.Terms, &object.Term{Pods: pods, TopologyKey: key, Role: role, Weight: 1})
	}
}

func addConstraint(action corev1.UnsatisfiableConstraintAction) func(*PendingPod, *selector.Pod, string) {
	return func(pod *PendingPod, pods *selector.Pod, key string) {
		constraint := &corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: action}
		pod.Spread = append(pod.Spread, object.SpreadConstraint{TopologySpreadConstraint: constraint, Peers: pods})
	}
}

// countdown is a context that ends once it has been asked left times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// Wherever a call is cut short, it fails with the context's error and spoils no later answer.
func TestACallMayEndAtAnyCheck(t *testing.T) {
	explained := 0
	eachRecordedCluster(t, func(c stockanswers.Cluster, e *Engine, profiles map[string]*Profile) {
		if c.Version != "" {
			return // other versions and gates add time, and no check
		}
		for _, stock := range c.Cycles[:1] {
			q := Query{Pod: NewPendingPod(stock.Pod), Profile: profiles[stock.Profile]}
			want := must(engineWith(c.Objects).Explain(t.Context(), q, 2))
			for checks := 0; ; checks++ {
				got, err := e.Explain(&countdown{t.Context(), checks}, q, 2)
				if errors.Is(err, context.DeadlineExceeded) {
					continue
				}
				if err != nil || got.Headline != want.Headline || got.Summary != want.Summary {
					t.Errorf("pod %s: got %q and %v, want %q", q.Pod.Key, got.Headline, err, want.Headline)
				}
				explained++
				break
			}
		}
	})
	if explained == 0 {
		t.Error("the recording has no pod")
	}
}

func TestShouldRequeueStopsAtItsDeadline(t *testing.T) {
	e, node := New(), &corev1.Node{}
	pods := make([]RejectedPod, 100) // only the first is usable
	pods[0].Pod = NewPendingPod(&corev1.Pod{})
	_, err := e.ShouldRequeue(&countdown{t.Context(), 2}, nil, nil, node, pods)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("ShouldRequeue: got %v, want the context's error", err)
	}
	_, err = e.Inspector().ShouldRequeueGroups(&countdown{t.Context(), 2}, nil, nil, node, make([]RejectedGroup, 100))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("ShouldRequeueGroups: got %v, want the context's error", err)
	}
}
