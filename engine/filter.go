package engine

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// Filtered puts each node in Feasible or in one rejection.
type Filtered struct {
	Feasible   []string
	Rejections []Rejection
	// Summary is kube-scheduler's "0/3 nodes are available: ..." line.
	Summary string
}

// Rejection groups the nodes whose first failing rule, code and reasons are equal.
type Rejection struct {
	Rule    string
	Code    Code
	Reasons []string
	Count   int
	Nodes   []string
}

// Filter says which nodes can take the pod, and why the others cannot.
func (e *Engine) Filter(ctx context.Context, q Query) (Filtered, error) {
	return decide(ctx, e, q, func(c *cycle) Filtered {
		return Filtered{
			Feasible:   c.Cluster.Names(c.Feasible),
			Rejections: c.rejections(c.statuses.Rejections, true),
			Summary:    c.summary(),
		}
	})
}

// rejections converts groups to their public form, the largest first.
func (c *cycle) rejections(groups []rule.Rejection, withNames bool) []Rejection {
	var rejections []Rejection
	for _, r := range groups {
		rejection := Rejection{Rule: r.Rule, Code: r.Code, Reasons: r.Reasons, Count: r.Nodes.Len()}
		if withNames {
			rejection.Nodes = c.Cluster.Names(r.Nodes)
		}
		rejections = append(rejections, rejection)
	}
	slices.SortFunc(rejections, func(a, b Rejection) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Rule, b.Rule),
			slices.Compare(a.Reasons, b.Reasons), cmp.Compare(a.Code, b.Code))
	})
	return rejections
}

// summary is the line that kube-scheduler writes in a pod's condition.
func (c *cycle) summary() string {
	switch {
	case c.asked.Empty():
		return "no nodes available to schedule pods"
	case c.preFilterReason != "":
		return c.available() + ": " + c.preFilterReason + "."
	}
	counts := map[string]int{}
	for _, r := range c.statuses.Rejections {
		for _, reason := range r.Reasons {
			counts[reason] += r.Nodes.Len()
		}
	}
	return c.availability(counts)
}

func (c *cycle) available() string {
	return strconv.Itoa(c.Feasible.Len()) + "/" + strconv.Itoa(c.asked.Len()) + " nodes are available"
}

// availability says how many nodes are available, and how many are not for each reason.
func (c *cycle) availability(counts map[string]int) string {
	if len(counts) == 0 {
		return c.available() + "."
	}
	parts := make([]string, 0, len(counts))
	for reason, count := range counts {
		parts = append(parts, strconv.Itoa(count)+" "+reason)
	}
	slices.Sort(parts)
	return c.available() + ": " + strings.Join(parts, ", ") + "."
}
