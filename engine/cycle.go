package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Query is a question about one pod.
type Query struct {
	Pod     *cluster.PendingPod
	Profile *Profile
	// Nodes are the nodes to consider. Empty means all.
	Nodes []string
}

// cycle is one decision in progress.
type cycle struct {
	rule.Cycle
	profile *Profile
	// asked holds the nodes that the query is about.
	asked    nodeset.Set
	statuses rule.NodeStatuses
	// wholePod is the reason for refusing the pod without looking at nodes.
	wholePod string
	// scoreErr is set if scoring met a selector that cannot be parsed.
	scoreErr error
	// steered are those rejections in statuses that hold only because other nodes remain.
	steered []rule.Rejection
}

// decide filters the nodes for q, and hands the result to conclude while the
// state still holds.
func decide[T any](ctx context.Context, e *Engine, q Query, conclude func(*cycle) T) (result T, err error) {
	e.read(func(*cluster.Cluster) { result, err = decideLocked(ctx, e, q, conclude) })
	return result, err
}

func decideLocked[T any](ctx context.Context, e *Engine, q Query, conclude func(*cycle) T) (result T, err error) {
	c, _ := e.cycles.Get().(*cycle)
	if c == nil {
		c = &cycle{}
	}
	defer e.cycles.Put(c)

	if err := c.begin(ctx, e.cluster, q); err != nil {
		return result, err
	}
	c.filter()
	c.steer()
	result = conclude(c)
	return result, cmp.Or(ctx.Err(), c.scoreErr)
}

func (c *cycle) begin(ctx context.Context, state *cluster.Cluster, q Query) error {
	c.Begin(ctx, state, q.Pod, q.Profile.siblings)
	c.profile = q.Profile
	c.wholePod = ""
	c.scoreErr = nil
	c.asked = state.Nodes()
	if len(q.Nodes) > 0 {
		c.asked = c.Set()
		for _, name := range q.Nodes {
			node := state.NodeNamed(name)
			if node == nil {
				return fmt.Errorf("node %q: %w", name, ErrNotFound)
			}
			c.asked.Add(node.ID)
		}
	}
	c.statuses = c.NewStatuses(c.asked)
	return c.checkModelled()
}

// checkModelled fails rather than let the engine give a wrong answer.
func (c *cycle) checkModelled() error {
	spec := &c.Pod.Object.Spec
	if len(spec.ResourceClaims) > 0 {
		return fmt.Errorf("spec.resourceClaims: dynamic resource allocation is %w", ErrNotModelled)
	}
	if spec.SchedulingGroup != nil {
		return fmt.Errorf("spec.schedulingGroup: pod groups are %w", ErrNotModelled)
	}
	for _, request := range c.Pod.Requests {
		if cluster.IsScalar(request.Name) && c.Cluster.BackedByDevices(request.Name) {
			return fmt.Errorf("resource %q is backed by a DeviceClass, which is %w", request.Name, ErrNotModelled)
		}
	}
	for _, extender := range c.profile.extenders {
		interested := len(extender.ManagedResources) == 0 || slices.ContainsFunc(extender.ManagedResources, func(r configv1.ExtenderManagedResource) bool {
			return slices.ContainsFunc(c.Pod.Requests, func(a cluster.Amount) bool { return string(a.Name) == r.Name })
		})
		if interested && extender.FilterVerb+extender.PrioritizeVerb != "" {
			return fmt.Errorf("an extender has a say in this pod, and extenders are %w", ErrNotModelled)
		}
	}
	return c.checkFilteredSelectors()
}

// filter sorts the asked nodes into feasible and refused ones.
func (c *cycle) filter() {
	c.preFilter()
	c.RunFilters(c.profile.filters, &c.statuses)
	c.Feasible = c.statuses.Open
}

func (c *cycle) preFilter() {
	v := &c.statuses
	refuse := func(name, reason string) {
		v.Rule, c.wholePod = name, reason
		v.Reject(v.Open, rule.Unresolvable, reason)
	}
	var allowed, narrowers []string
	for _, r := range c.profile.preFilters {
		names, refusal := r.PreFilter(&c.Cycle)
		if refusal != "" {
			refuse(r.Name(), refusal)
			return
		}
		if names == nil {
			continue
		}
		if narrowers != nil {
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(allowed, name) })
		}
		allowed, narrowers = names, append(narrowers, r.Name())
		if slices.Sort(narrowers); len(allowed) == 0 {
			refuse(narrowers[0], fmt.Sprintf("node(s) didn't satisfy plugin(s) %v simultaneously", narrowers))
			return
		}
	}
	if narrowers == nil {
		return
	}
	// A nominated node goes through the filters whatever was named.
	tried := c.Set()
	for _, name := range append(allowed, c.Pod.NominatedNode) {
		if node := c.Cluster.NodeNamed(name); node != nil {
			tried.Add(node.ID)
		}
	}
	v.Rule = narrowers[0]
	v.Keep(tried, rule.Unresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", narrowers))
}
