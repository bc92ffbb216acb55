package simulation

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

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
	followed := map[*storedBudget]*budget{}
	for _, p := range r.drain.pods {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, stored := range r.budgetsIn(p.group.Namespace).covering(p.parsed) {
			b := followed[stored]
			if b == nil {
				b = &budget{storedBudget: stored}
				followed[stored] = b
				r.countBudget(b)
				r.drain.budgets[b.Namespace] = append(r.drain.budgets[b.Namespace], b)
			}
			r.drain.covering[p] = append(r.drain.covering[p], b)
		}
	}
	return nil
}

// enrol puts a pod that is new to the run under the budgets that are followed.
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
	r.readCoverage(b.storedBudget)
	if b.Status.ExpectedPods > 0 && b.ready > int(b.Status.CurrentHealthy) {
		for _, parsed := range b.pods {
			r.follow(parsed) // any of them may be one that the status does not count
		}
	}
	resting := map[*group]int{}
	for _, covered := range b.workloads {
		resting[r.bystander(covered.Ref)] = covered.pods
	}

	var running, active []*pod
	allResting := 0
	for _, g := range r.groups {
		if g.Namespace != b.Namespace {
			continue
		}
		r.work += len(g.pods)
		before := len(active)
		for _, p := range g.pods {
			if !b.selector.Matches(p.labels()) {
				continue
			}
			if p.stored {
				resting[g]--
			}
			if p.stored && p.parsed.NodeName != "" {
				running = append(running, p)
			}
			if p.active() {
				active = append(active, p)
			}
		}
		allResting += max(resting[g], 0)
		if len(active) > before || resting[g] > 0 {
			b.groups = append(b.groups, g)
		}
	}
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
