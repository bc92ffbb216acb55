package simulation

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// maxPreemptionTies is how many equally cheap nodes another order chooses among.
const maxPreemptionTies = 4

// preempt evicts the victims, whose controllers then replace them, and places p in their room.
// They go at once: p's nomination would hold the room for it while they stop.
func (r *run) preempt(
	ctx context.Context, p *pod, query engine.Query, found engine.Preemption,
) (engine.ScheduleResult, error) {
	found, err := r.anyAsCheap(ctx, query, found)
	if err != nil {
		return engine.ScheduleResult{}, err
	}
	for _, chosen := range found.Victims {
		victim := r.podOfVictim(chosen)
		if victim == nil {
			// A scheduler has placed it, and the watch has yet to show whose it is.
			ref := Ref{kindPod, chosen.Key.Namespace, chosen.Key.Name}
			r.victims = append(r.victims, Victim{chosen.Key, found.Node, ref, p.key()})
			r.engine.Simulator().Forget(chosen.UID)
			continue
		}
		if victim.active() {
			r.victims = append(r.victims, Victim{victim.key(), found.Node, victim.group.Ref, p.key()})
			r.chargeBudgets(victim)
			r.terminate(victim)
		}
		r.remove(victim)
	}
	query.Nodes = []string{found.Node}
	return r.engine.Place(ctx, query)
}

// chargeBudgets lowers what a victim's budgets allow, which steers the next preemption. In a cluster that one may
// come before the status is written, or after a replacement is ready, so other orders sometimes leave it.
func (r *run) chargeBudgets(victim *pod) {
	if !victim.isReady() {
		return
	}
	covers := func(b *policyv1.PodDisruptionBudget) bool {
		if b.Namespace != victim.group.Namespace || b.Status.DisruptionsAllowed <= 0 {
			return false
		}
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		return err == nil && selector.Matches(victim.labels())
	}
	for _, stored := range sortedWhere(r.world, kinds.PodDisruptionBudget, covers) {
		if r.order.pick(2) == 0 {
			charged := stored.DeepCopy()
			charged.Status.DisruptionsAllowed--
			r.put(charged)
		}
	}
}

func (r *run) podOfVictim(victim engine.Victim) *pod {
	if p := r.newPods[victim.UID]; p != nil {
		return p
	}
	if p := r.storedPods[victim.Key]; p != nil {
		return p
	}
	if parsed := r.engine.Store().Lookup(kinds.Pod, victim.Key).Pod(); parsed != nil {
		return r.follow(parsed)
	}
	return nil
}

// anyAsCheap picks among the nodes whose victims differ only in when they started. That settles
// the choice in a cluster, but turns on chance as soon as pods have been replaced.
func (r *run) anyAsCheap(ctx context.Context, query engine.Query, best engine.Preemption) (engine.Preemption, error) {
	if r.order.isUsual() {
		return best, nil
	}
	others := slices.Clone(query.Nodes)
	if others == nil {
		for _, node := range sorted[*corev1.Node](r.world, kinds.Node) {
			others = append(others, node.Name)
		}
	}
	samePriority := func(a, b engine.Victim) bool { return a.Priority == b.Priority }
	for range r.order.pick(maxPreemptionTies) {
		others = slices.DeleteFunc(others, func(node string) bool { return node == best.Node || r.drained.Has(node) })
		if len(others) == 0 {
			break
		}
		query.Nodes = others
		r.work += r.nodeCount + cycleCost
		next, err := r.engine.Preempt(ctx, query)
		if err != nil {
			return best, err
		}
		if next.BudgetViolations != best.BudgetViolations || !slices.EqualFunc(next.Victims, best.Victims, samePriority) {
			break
		}
		best = next
	}
	return best, nil
}
