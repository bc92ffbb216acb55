package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/profile"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Query is a question about one pod.
type Query struct {
	Pod *PendingPod
	// Profile may be nil, for kube-scheduler's default one.
	Profile *Profile
	// Nodes are the nodes to consider. Empty means all.
	Nodes []string

	// skipsMissingNodes makes it no error that some of Nodes do not exist.
	skipsMissingNodes bool
}

// cycle is one decision in progress.
type cycle struct {
	rule.Cycle
	profile *profile.Profile
	// asked holds the nodes that the query is about.
	asked    nodeset.Set
	statuses rule.NodeStatuses
	// preFilterReason is set if a rule rejected the pod without looking at nodes.
	preFilterReason string
	// scoreErr is set if scoring met a selector that cannot be parsed.
	scoreErr error
	// steered are those rejections in statuses that hold only because other nodes remain.
	steered []rule.Rejection
}

// decide filters the nodes for q under the read lock, and calls conclude before it lets go. A pod
// with devices may need several attempts, so conclude may run more than once; the last result counts.
func decide[T any](ctx context.Context, e *Engine, q Query, conclude func(*cycle) T) (result T, err error) {
	err = e.readInAttempts(ctx, func(ctx context.Context) (err error) {
		var failure error
		result, err = decideLocked(ctx, e, q, func(c *cycle) (none T) {
			failure = c.Failure
			if failure != nil {
				return none
			}
			return conclude(c)
		})
		return cmp.Or(err, failedCycle(failure))
	})
	return result, err
}

// decideLocked is decide for a caller that holds the lock. Where kube-scheduler's cycle would end
// with an error, every node is rejected.
func decideLocked[T any](ctx context.Context, e *Engine, q Query, conclude func(*cycle) T) (result T, err error) {
	if q.Pod == nil {
		return result, errors.New("the query has no pod")
	}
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
	if err := cmp.Or(ctx.Err(), unfinished(c.Err)); err != nil {
		return result, err
	}
	result = conclude(c)
	return result, cmp.Or(ctx.Err(), unfinished(c.Err), c.scoreErr)
}

func (c *cycle) begin(ctx context.Context, state *cluster.Cluster, q Query) error {
	c.profile = q.Profile.orDefault()
	c.Begin(ctx, state, q.Pod, &c.profile.Features, c.profile.SchedulerNames)
	c.scoreErr = nil
	c.asked = state.Nodes()
	if len(q.Nodes) > 0 {
		c.asked = c.Set()
		for _, name := range q.Nodes {
			if node := state.NodeNamed(name); node != nil {
				c.asked.Add(node.ID)
			} else if !q.skipsMissingNodes {
				return fmt.Errorf("node %q: %w", name, ErrNotFound)
			}
		}
	}
	c.statuses = c.NewStatuses(c.asked)
	return c.checkModelled()
}

// checkModelled fails rather than let the engine give a wrong answer.
func (c *cycle) checkModelled() error {
	if gate := c.Features.UnhonouredFor(c.Pod.Object); gate != "" {
		return fmt.Errorf("this setting of the feature gate %s is %w", gate, ErrNotModelled)
	}
	if err := c.checkDevicesListed(); err != nil {
		return err
	}
	for _, extender := range c.profile.Extenders {
		if hasSay(extender, c.Pod) {
			return fmt.Errorf("an extender has a say in this pod, and extenders are %w", ErrNotModelled)
		}
	}
	return c.checkFilteredSelectors()
}

// hasSay reports whether extender filters or scores nodes for pod.
func hasSay(extender configv1.Extender, pod *PendingPod) bool {
	return (extender.FilterVerb != "" || extender.PrioritizeVerb != "") && isInterested(extender, pod)
}

// isInterested reports whether kube-scheduler would send pod to extender.
func isInterested(extender configv1.Extender, pod *PendingPod) bool {
	requested := func(resource configv1.ExtenderManagedResource) bool {
		return pod.Requests.Of(corev1.ResourceName(resource.Name)) != 0
	}
	return len(extender.ManagedResources) == 0 || slices.ContainsFunc(extender.ManagedResources, requested)
}

// filter sorts the asked nodes into feasible and rejected ones.
func (c *cycle) filter() {
	c.preFilterReason = c.runPreFilters(c.profile.PreFilters, &c.statuses)
	c.RunFilters(c.profile.Filters, &c.statuses)
	c.NoteFailure(&c.statuses)
	c.Feasible = c.statuses.Open
}

// runPreFilters rejects the nodes that preFilters rule out. If they reject the
// pod itself, it returns the reason.
func (c *cycle) runPreFilters(preFilters []rule.PreFilter, statuses *rule.NodeStatuses) string {
	rejectPod := func(name, reason string) string {
		statuses.Rule = name
		statuses.Reject(statuses.Open, rule.Unresolvable, reason)
		return reason
	}
	// allowed holds the node names that all the rules in narrowedBy list.
	var allowed sets.Set[string]
	var narrowedBy []string
	for _, preFilter := range preFilters {
		if c.Cancelled() {
			return ""
		}
		names, reason := preFilter.PreFilter(&c.Cycle)
		if reason != "" {
			return rejectPod(preFilter.Name(), reason)
		}
		if names == nil {
			continue
		}
		if allowed == nil {
			allowed = sets.New(names...)
		} else {
			allowed = allowed.Intersection(sets.New(names...))
		}
		narrowedBy = append(narrowedBy, preFilter.Name())
		slices.Sort(narrowedBy)
		if len(allowed) == 0 {
			return rejectPod(narrowedBy[0], fmt.Sprintf("node(s) didn't satisfy plugin(s) %v simultaneously", narrowedBy))
		}
	}
	if allowed == nil {
		return ""
	}
	// A nominated node goes through the filters whatever was named.
	allowed.Insert(c.Pod.NominatedNode)
	nodes := c.Set()
	for name := range allowed {
		if node := c.Cluster.NodeNamed(name); node != nil {
			nodes.Add(node.ID)
		}
	}
	statuses.Rule = narrowedBy[0]
	statuses.Keep(nodes, rule.Unresolvable, fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", narrowedBy))
	return ""
}
