package simulation

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// budget is a PodDisruptionBudget, with the status that the disruption controller would keep.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
	// groups are the workloads that have a pod under the budget.
	groups           []*group
	healthy, desired int
	// fault says why the budget allows nothing, however many pods are healthy.
	fault string
	// waiting are the pods whose eviction it has refused.
	waiting queue[*pod]
}

// findBudgets starts to follow the budgets that cover a pod to evict.
func (r *run) findBudgets(ctx context.Context) error {
	evicted := map[string][]*pod{}
	for _, p := range r.drain.pods {
		evicted[p.group.Namespace] = append(evicted[p.group.Namespace], p)
	}
	mayCover := func(stored *policyv1.PodDisruptionBudget) bool { return evicted[stored.Namespace] != nil }
	for _, stored := range sortedWhere(r.world, kinds.PodDisruptionBudget, mayCover) {
		if err := ctx.Err(); err != nil {
			return err
		}
		selector, err := metav1.LabelSelectorAsSelector(stored.Spec.Selector)
		if err != nil {
			continue // it covers no pod
		}
		b := &budget{PodDisruptionBudget: stored, selector: selector}
		covers := false
		for _, p := range evicted[b.Namespace] {
			if selector.Matches(p.parsed.Labels) {
				covers = true
				r.drain.covering[p] = append(r.drain.covering[p], b)
			}
		}
		if covers {
			r.drain.budgets[b.Namespace] = append(r.drain.budgets[b.Namespace], b)
			r.countBudget(b)
		}
	}
	return nil
}

// enrol puts a new pod under the budgets that are followed.
func (r *run) enrol(p *pod) {
	for _, b := range r.drain.budgets[p.group.Namespace] {
		if b.selector.Matches(p.labels()) {
			p.healthyIn = append(p.healthyIn, b)
		}
	}
}

func (p *pod) labels() labels.Set {
	if p.stored {
		return p.parsed.Labels
	}
	return p.admitted.Labels
}

func (r *run) countBudget(b *budget) {
	inNamespace := r.pods.byNamespace[b.Namespace]
	r.work += len(inNamespace)
	var covered []*object.Pod
	for _, parsed := range inNamespace {
		if b.selector.Matches(parsed.Labels) {
			covered = append(covered, parsed)
		}
	}
	slices.SortFunc(covered, comparePods)
	var running []*pod
	for _, parsed := range covered {
		if p := r.follow(parsed); parsed.NodeName != "" {
			running = append(running, p)
		}
	}
	unready := r.unreadyPods(b, running)

	for _, g := range r.groups {
		if g.Namespace != b.Namespace {
			continue
		}
		for _, p := range g.pods {
			if !p.active() || !b.selector.Matches(p.labels()) {
				continue
			}
			if !slices.Contains(b.groups, g) {
				b.groups = append(b.groups, g)
			}
			if unready[p] {
				continue
			}
			p.healthyIn = append(p.healthyIn, b)
			if p.isReady() {
				b.healthy++
			}
		}
	}
	r.setDesired(b)
}

// unreadyPods reconciles a budget's status with the pods that ran under it. Those of an older snapshot do not say
// whether they are ready, so if the status has fewer healthy ones, it is a guess which they are.
func (r *run) unreadyPods(b *budget, running []*pod) map[*pod]bool {
	if b.Status.ExpectedPods == 0 {
		return nil // no controller has written it
	}
	absent := max(int(max(b.Status.ExpectedPods, b.Status.CurrentHealthy))-len(running), 0)
	running = slices.DeleteFunc(running, func(p *pod) bool { return p.readiness != kinds.Ready })
	count := len(running) - int(b.Status.CurrentHealthy)
	if count <= 0 {
		b.healthy += min(-count, absent) // a dump may have only some of the pods
		return nil
	}
	var staying, leaving []*pod
	for _, p := range running {
		if r.isTaken(p.node) {
			leaving = append(leaving, p)
		} else {
			staying = append(staying, p)
		}
	}
	suspects := slices.Concat(staying, leaving)
	ref := Ref{string(kinds.PodDisruptionBudget), b.Namespace, b.Name}
	reason := fmt.Sprintf("%s counts %d of its running pods as not ready, and the drain depends on which", ref, count)
	if count < len(running) && len(staying) > 0 && !r.order.guess(true, Unjudged{NotModelled, ref, reason}) {
		slices.Reverse(suspects)
	}
	unready := map[*pod]bool{}
	for _, p := range suspects[:min(count, len(suspects))] {
		unready[p] = true
	}
	return unready
}

// setDesired works out how many pods must stay healthy.
func (r *run) setDesired(b *budget) {
	minAvailable, maxUnavailable := b.Spec.MinAvailable, b.Spec.MaxUnavailable
	if maxUnavailable == nil && minAvailable != nil && minAvailable.Type == intstr.Int {
		b.desired = minAvailable.IntValue()
		return
	}
	expected := 0
	for _, g := range b.groups {
		switch g.Kind {
		case kindPod:
		case kindDaemonSet, kindJob:
			b.fault = fmt.Sprintf("it needs the scale of %s, which has none", g.Ref)
		default:
			expected += r.scaleOf(g)
		}
	}
	// The status also knows the scale of custom resources, and of workloads that a dump left out.
	rescaled := slices.ContainsFunc(b.groups, func(g *group) bool { return g.update != nil })
	if b.Status.ExpectedPods > 0 && !rescaled {
		expected = int(b.Status.ExpectedPods)
	}
	switch {
	case b.fault != "":
	case maxUnavailable == nil && minAvailable == nil:
		b.fault = "it has neither minAvailable nor maxUnavailable"
	case expected == 0:
		b.fault = "none of its pods has a controller"
	case maxUnavailable != nil:
		b.desired = max(expected-scaled(maxUnavailable, expected, roundUp), 0)
	default:
		b.desired = scaled(minAvailable, expected, roundUp)
	}
}

// scaleOf is a workload's spec.replicas.
func (r *run) scaleOf(g *group) int {
	if replicas := replicasOf(r.stored(g.Ref)); replicas != nil && g.update == nil {
		return int(*replicas)
	}
	return g.controller.desired()
}

// replicasOf returns nil for an object without spec.replicas, and for nil.
func replicasOf(obj kinds.Object) *int32 {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return o.Spec.Replicas
	case *appsv1.StatefulSet:
		return o.Spec.Replicas
	case *corev1.ReplicationController:
		return o.Spec.Replicas
	}
	return nil
}
