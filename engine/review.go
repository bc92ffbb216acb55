package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/profile"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// Review is the engine's opinion of a decision that kube-scheduler made.
type Review struct {
	// Objection is empty if the engine could have decided the same.
	Objection string
	// Barred says that the objection is from a rule that kube-scheduler lacks.
	Barred bool
	// AlreadyBound says that the pod counted against itself, so the objection means nothing.
	AlreadyBound bool
	// Node is one that the pod fits, if kube-scheduler found none.
	Node string
}

// Review judges kube-scheduler's choice of node, or its rejection of the pod if node is
// empty. q.Nodes are the nodes that it scored; without any, only feasibility counts.
func (in Inspector) Review(ctx context.Context, q Query, node string) (Review, error) {
	scored := len(q.Nodes) > 0
	var notFound error
	review, err := decide(ctx, in.engine, q, func(c *cycle) Review {
		chosen := c.Cluster.NodeNamed(node)
		if chosen == nil && node != "" {
			notFound = fmt.Errorf("node %q: %w", node, ErrNotFound)
		}
		review := c.review(chosen, scored)
		stored := c.Cluster.Lookup(kinds.Pod, c.Pod.Key).Pod()
		review.AlreadyBound = stored != nil && stored.NodeName != ""
		return review
	})
	return review, cmp.Or(err, notFound)
}

func (c *cycle) review(chosen *cluster.Node, scored bool) Review {
	if chosen == nil {
		if c.Feasible.Empty() {
			return Review{}
		}
		node := c.rank(1, false)[0].Node
		return Review{Objection: fmt.Sprintf("the pod fits %s: %s", node, c.summary()), Node: node}
	}
	rejections := c.statuses.Rejections
	if at := slices.IndexFunc(rejections, func(r rule.Rejection) bool { return r.Nodes.Has(chosen.ID) }); at >= 0 {
		r := rejections[at]
		objection := fmt.Sprintf("%s refuses %s: %s", r.Rule, chosen.Name, strings.Join(r.Reasons, ", "))
		return Review{Objection: objection, Barred: IsOwnRule(r.Rule)}
	}
	// Once Berth's own rules have had a say, the two ranked different things.
	if !scored || slices.ContainsFunc(rejections, func(r rule.Rejection) bool { return IsOwnRule(r.Rule) }) ||
		slices.ContainsFunc(profile.Names(c.profile.Scorers), IsOwnRule) {
		return Review{}
	}
	if len(rejections) > 0 {
		return Review{Objection: "not all of the scored nodes are feasible: " + c.summary()}
	}
	sheet := c.score()
	best := sheet.best(c.Feasible, 1)[0]
	if lead := best.total - sheet.total(chosen.ID); lead > 0 {
		return Review{Objection: fmt.Sprintf("%s scores %d more than %s", c.Cluster.Node(best.id).Name, lead, chosen.Name)}
	}
	return Review{}
}
