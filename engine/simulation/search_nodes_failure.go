package simulation

import (
	"context"
	"fmt"
)

// reportFailure describes the closest attempt, and asks of one more copy of each model why it is of no use.
func (s *nodeSearch) reportFailure(ctx context.Context, closest mix, reason string) (*Result, error) {
	answer := &FewestNodes{Models: s.countsOf(closest), Reason: reason}
	for i := range answer.Models {
		err := s.try(ctx, s.requestFor(closest.with(i, closest[i]+1)), func(usual *run) (err error) {
			answer.Models[i].Reason, err = usual.whyUnused(ctx, s.models[i])
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	result, err := s.report(ctx, s.requestFor(closest), nil)
	if err != nil {
		return nil, err
	}
	result.FewestNodes = answer
	return result, nil
}

// whyUnused says what would keep the first pod that lacks a node off the last copy of m, if only daemons ran there.
// It is empty if there is no such pod.
func (r *run) whyUnused(ctx context.Context, m *model) (string, error) {
	g := r.failure()
	if g == nil {
		return "", nil
	}
	refused := g.refusedPods()
	if len(refused) == 0 || refused[0].pendingPod == nil {
		return "", nil
	}
	p := refused[0]
	if p.isDaemon() {
		return r.blocker(ctx)
	}
	var node string
	for _, added := range r.added {
		if added.model == m {
			node = added.Name
		}
	}
	for _, other := range r.newPods {
		if other.node == node && !other.isDaemon() {
			r.withdraw(other)
		}
	}
	query, err := r.queryFor(p)
	if err != nil {
		return "", err
	}
	query.Nodes = []string{node}
	x, err := r.engine.Describe(ctx, query, 1)
	if err != nil || x.Feasible > 0 {
		return "", ctx.Err() // the search's own reason has any other error
	}
	return fmt.Sprintf("pod %s: %s", p.key(), x.Headline), nil
}
