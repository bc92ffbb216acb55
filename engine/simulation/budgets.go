package simulation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kinds"
)

// budget is a PodDisruptionBudget, with the status that the disruption controller would keep.
type budget struct {
	*storedBudget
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
	var inOrder []*budget
	followed := map[*storedBudget]*budget{}
	for _, p := range r.drain.pods {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, stored := range r.budgetsIn(p.group.Namespace).covering(p.labels()) {
			b := followed[stored]
			if b == nil {
				b = &budget{storedBudget: stored}
				followed[stored] = b
				inOrder = append(inOrder, b)
				r.loadCovered(b)
			}
			r.drain.covering[p] = append(r.drain.covering[p], b)
		}
	}
	r.drain.budgets = followed

	// One pass over the run's pods serves all budgets.
	members := map[*budget][]*pod{}
	for _, g := range r.groups {
		for _, p := range g.pods {
			for _, b := range r.budgetsOf(p) {
				members[b] = append(members[b], p)
			}
		}
	}
	for _, b := range inOrder {
		r.countBudget(b, members[b])
	}
	return nil
}

// budgetsOf returns those of a pod's budgets that are followed.
func (r *run) budgetsOf(p *pod) (budgets []*budget) {
	if len(r.drain.budgets) == 0 {
		return nil
	}
	for _, stored := range r.budgetsIn(p.group.Namespace).covering(p.labels()) {
		if b := r.drain.budgets[stored]; b != nil {
			budgets = append(budgets, b)
		}
	}
	return budgets
}

// enrol puts a pod that is new to the run under the budgets that are followed.
func (r *run) enrol(p *pod) { p.healthyIn = append(p.healthyIn, r.budgetsOf(p)...) }

func (p *pod) labels() labels.Set {
	if p.stored {
		return p.parsed.Labels
	}
	return p.admitted.Labels
}

// loadCovered brings the workloads under a budget into the run.
func (r *run) loadCovered(b *budget) {
	r.readCoverage(b.storedBudget)
	if b.Status.ExpectedPods > 0 && b.ready > int(b.Status.CurrentHealthy) {
		for _, parsed := range b.pods {
			r.follow(parsed) // any of them may be one that the status does not count
		}
	}
	for _, covered := range b.workloads {
		r.bystander(covered.Ref)
	}
}

// countBudget works out a budget's status. members are the run's pods under it, group by group.
func (r *run) countBudget(b *budget, members []*pod) {
	r.work += len(members)
	resting := map[*group]int{}
	for _, covered := range b.workloads {
		resting[r.bystander(covered.Ref)] = covered.pods
	}
	groups := sets.New[*group]()
	var running, active []*pod
	for _, p := range members {
		if p.stored {
			resting[p.group]--
		}
		if p.stored && p.parsed.NodeName != "" {
			running = append(running, p)
		}
		if p.active() {
			active = append(active, p)
			groups.Insert(p.group)
		}
	}
	allResting := 0
	for g, count := range resting {
		if count > 0 {
			allResting += count
			groups.Insert(g)
		}
	}
	b.groups = slices.SortedFunc(maps.Keys(groups), func(a, b *group) int { return compareRefs(a.Ref, b.Ref) })
	b.healthy = allResting
	unready := r.unreadyPods(b, running, allResting)
	for _, p := range active {
		if unready[p] {
			continue
		}
		p.healthyIn = append(p.healthyIn, b)
		if p.isReady() {
			b.healthy++
		}
	}
	r.setDesired(b)
}

// unreadyPods reconciles a budget's status with the pods that ran under it. Those of an older snapshot do not say
// whether they are ready, so if the status has fewer healthy ones, it is a guess which they are.
func (r *run) unreadyPods(b *budget, running []*pod, resting int) map[*pod]bool {
	if b.Status.ExpectedPods == 0 {
		return nil // no controller has written it
	}
	absent := max(int(max(b.Status.ExpectedPods, b.Status.CurrentHealthy))-len(running)-resting, 0)
	running = slices.DeleteFunc(running, func(p *pod) bool { return p.readiness != kinds.Ready })
	count := len(running) + resting - int(b.Status.CurrentHealthy)
	if count <= 0 {
		b.healthy += min(-count, absent) // a dump may have only some of the pods
		return nil
	}
	slices.SortFunc(running, func(a, b *pod) int { return comparePods(a.parsed, b.parsed) })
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
