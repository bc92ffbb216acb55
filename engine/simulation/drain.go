package simulation

import (
	"context"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// drain is the state of kubectl drain on all the drained nodes.
type drain struct {
	// budgets has those that cover a pod to evict.
	budgets map[*storedBudget]*budget
	// covering has each pod to evict, with its budgets.
	covering map[*pod][]*budget
	pods     []*pod
	// worthRetrying says that a budget has gained a healthy pod since all were last asked.
	worthRetrying bool
}

// loseRemovedPods deletes the pods of the removed nodes, as the garbage collector would.
func (r *run) loseRemovedPods(ctx context.Context) error {
	for _, parsed := range r.pods.displaced {
		if err := ctx.Err(); err != nil {
			return err
		}
		if r.removed[parsed.NodeName] != nil {
			r.terminate(r.follow(parsed))
		}
	}
	for _, parsed := range r.pods.pending {
		if parsed.Owner().Kind == kindDaemonSet && r.removed[nodeOfDaemon(parsed)] != nil {
			r.terminate(r.follow(parsed))
		}
	}
	return nil
}

// startDrain asks to evict every pod of the drained nodes, but for daemons and mirror pods.
func (r *run) startDrain(ctx context.Context) error {
	r.drain.covering = map[*pod][]*budget{}
	for _, parsed := range r.pods.displaced {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !r.drained.Has(parsed.NodeName) || parsed.BelongsToNode() {
			continue
		}
		if p := r.follow(parsed); p.active() {
			r.drain.pods = append(r.drain.pods, p)
			r.evictions.push(p)
		}
	}
	r.expected += len(r.drain.pods)
	return r.findBudgets(ctx)
}

// evict does what the Eviction API does. A pod that it refuses waits for its budget.
func (r *run) evict(p *pod) {
	if !p.active() {
		return
	}
	switch budgets := r.drain.covering[p]; {
	case p.readiness == kinds.NotStarted && !p.isReady():
		r.terminate(p)
	case len(budgets) > 1:
		// The API server fails the request, however much each budget allows.
	case len(budgets) == 0 || budgets[0].allowsEvicting(p):
		r.terminate(p)
	default:
		budgets[0].waiting.push(p)
	}
}

func (b *budget) allowsEvicting(p *pod) bool {
	if !p.isReady() || !slices.Contains(p.healthyIn, b) {
		policy := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget)
		if policy == policyv1.AlwaysAllow || b.desired > 0 && b.healthy >= b.desired {
			return true
		}
	}
	return b.fault == "" && b.healthy > b.desired
}

// recount follows a pod of b from one phase to another. A pod that becomes healthy lets one more go.
func (r *run) recount(b *budget, from, to phase) {
	if from == ready {
		b.healthy--
	}
	if to != ready {
		return
	}
	b.healthy++
	r.drain.worthRetrying = true
	if len(b.waiting) > 0 {
		r.evictions.push(r.takeAny(&b.waiting))
	}
}

// retryEvictions asks again for every pod that is left, and reports false if that would be of no use.
func (r *run) retryEvictions() bool {
	if !r.drain.worthRetrying {
		return false
	}
	r.drain.worthRetrying = false
	for _, p := range r.drain.pods {
		for _, b := range r.drain.covering[p] {
			b.waiting = nil
		}
		if p.active() {
			r.evictions.push(p)
		}
	}
	return true
}

// blockedEvictions lists the pods that are still on the drained nodes.
func (r *run) blockedEvictions() (blocked []BlockedEviction) {
	for _, p := range r.drain.pods {
		if !p.active() {
			continue
		}
		eviction := BlockedEviction{Pod: p.key(), Node: p.node}
		budgets := r.drain.covering[p]
		for _, b := range budgets {
			eviction.Budgets = append(eviction.Budgets, b.Name)
		}
		if len(budgets) > 1 {
			eviction.Reason = fmt.Sprintf("the PodDisruptionBudgets %s all cover it, and such a pod cannot be evicted",
				prose.List(eviction.Budgets))
		} else {
			eviction.Reason = budgets[0].whyBlocked()
		}
		blocked = append(blocked, eviction)
	}
	return blocked
}

func (b *budget) whyBlocked() string {
	lead := fmt.Sprintf("PodDisruptionBudget %s/%s allows no disruption: ", b.Namespace, b.Name)
	if b.fault != "" {
		return lead + b.fault
	}
	reason := lead + fmt.Sprintf("it needs %d healthy and has %d", b.desired, b.healthy)
	if slices.ContainsFunc(b.groups, func(g *group) bool { return g.unplaced() > 0 }) {
		reason += ", and a pod that it waits for does not start"
	}
	return reason
}
