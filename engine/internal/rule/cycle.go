package rule

import (
	"context"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// Cycle is one decision about one pod. Sets and columns that it lends live
// until the decision ends.
type Cycle struct {
	nodeset.Scratch
	// Context ends when the caller gives up; see Cancelled.
	Context context.Context
	Cluster *cluster.Cluster
	// Pod is as Features read it.
	Pod      *object.PendingPod
	Features *feature.Features

	// Feasible is set for scoring.
	Feasible nodeset.Set

	// Failure would end kube-scheduler's cycle with an error; see Fail.
	Failure  error
	failures map[nodeset.ID]error
	// Err says that work for Unlocked could not be done, so that the answer is void.
	Err error

	// Shared lets rules that read the same things work them out once; see Once.
	Shared map[string]Note

	// nominees are the pods that Pod must leave room for, by their nominated node.
	nominees map[nodeset.ID][]*object.Pod
	scales   scaleCache
}

// Begin starts a decision about pod, and takes back all that the last one lent.
// As in kube-scheduler, only nominated pods with one of schedulerNames count.
func (c *Cycle) Begin(
	ctx context.Context, state *cluster.Cluster, pod *object.PendingPod, features *feature.Features,
	schedulerNames []string,
) {
	c.Reset(state.Capacity())
	c.Context = ctx
	c.Cluster = state
	c.Pod = pod.Under(features)
	c.Features = features
	c.Feasible = nil
	c.Failure = nil
	c.failures = nil
	c.Err = nil
	if c.nominees == nil {
		c.Shared = map[string]Note{}
		c.nominees = map[nodeset.ID][]*object.Pod{}
	}
	clear(c.Shared)
	clear(c.nominees)

	for other := range state.Nominees() {
		itself := other.UID == pod.UID && other.Key == pod.Key
		if itself || other.Priority < pod.Priority || !slices.Contains(schedulerNames, other.SchedulerName) {
			continue
		}
		if node := state.NodeNamed(other.NominatedNode); node != nil {
			c.nominees[node.ID] = append(c.nominees[node.ID], other)
		}
	}
}

// Cancelled reports whether the caller has given up. A rule checks it in every
// loop whose length the pod decides, and may then return anything, since the
// answer is discarded. It must not leave a view half updated.
func (c *Cycle) Cancelled() bool { return c.Err != nil || c.Context.Err() != nil }

// NomineesOf returns the nominated pods that the pod must leave room for on node.
func (c *Cycle) NomineesOf(node *cluster.Node) []*object.Pod { return c.nominees[node.ID] }

// NewStatuses returns statuses in which all of nodes are open.
func (c *Cycle) NewStatuses(nodes nodeset.Set) NodeStatuses {
	return NodeStatuses{Open: c.Copy(nodes), Scratch: &c.Scratch}
}

// RunFilters runs filters over the open nodes of statuses, and keeps room for nominees.
func (c *Cycle) RunFilters(filters []Filter, statuses *NodeStatuses) {
	c.filterNominatedNodes(filters, statuses)
	for _, filter := range filters {
		if statuses.Open.Empty() || c.Cancelled() {
			return
		}
		statuses.Rule = filter.Name()
		filter.Filter(c, statuses)
	}
}

func (c *Cycle) filterNominatedNodes(filters []Filter, statuses *NodeStatuses) {
	if len(c.nominees) == 0 {
		return
	}
	nodes := c.Set()
	for id := range c.nominees {
		nodes.Put(id, statuses.Open.Has(id))
	}
	dryRun := c.NewDryRun(filters, nodes)
	for id := range nodes.All() {
		if c.Cancelled() {
			return
		}
		dryRun.Reset(c.Cluster.Node(id))
		if name, status := dryRun.Status(); !status.Fits() {
			statuses.Rule = name
			statuses.rejectNode(id, status)
		}
	}
}

// All lends the set of all nodes.
func (c *Cycle) All() nodeset.Set { return c.Copy(c.Cluster.Nodes()) }

// Select lends the set of nodes that selector matches.
func (c *Cycle) Select(selector selector.Node) nodeset.Set {
	return c.Cluster.Select(&c.Scratch, selector)
}

// Note is something that rules share within a cycle; see Once.
type Note interface{ CycleNote() }

// Once returns what compute gave the first time that this cycle asked for name.
func Once[T Note](c *Cycle, name string, compute func() T) T {
	note, ok := c.Shared[name].(T)
	if !ok {
		note = compute()
		c.Shared[name] = note
	}
	return note
}
