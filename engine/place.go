package engine

import (
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/rule"
	"github.com/berth-sched/berth/engine/rules/volumebinding"
)

// Placement is the outcome of a scheduling cycle: a node, or why there is none.
type Placement struct {
	Node string
	// Volumes says what must happen to the pod's unbound claims on Node.
	Volumes []cluster.ClaimPlan

	// Rejections list their nodes only if Evictable.
	Rejections []Rejection
	Summary    string
	// Evictable says that a node refused as Unschedulable holds a pod of lower priority.
	Evictable bool
	// Barred is set if Evictable; see Engine.Barred.
	Barred []Rejection
}

// Place picks the pod's nominated node if it is feasible, and else the best one.
func (e *Engine) Place(q Query) (Placement, error) { return decide(e, q, (*cycle).place) }

// Answer is a pod with its placement.
type Answer struct {
	Pod *cluster.Candidate
	Placement
}

// ChangesNothing reports whether a is a refusal that no change of nomination can follow.
func (a Answer) ChangesNothing() bool {
	return a.Node == "" && !a.Evictable && a.Pod.NominatedNode == ""
}

// ErrCannotLookAhead says that what follows an earlier answer cannot be known.
var ErrCannotLookAhead = fmt.Errorf("what follows an earlier answer is %w", ErrNotModelled)

// PlaceInTurn answers Place for each query as if every earlier answer, from
// given on, had been assumed. It leaves the state as it was. It stops early where
// it cannot know what follows, as after a refusal that may lead to preemption, and
// fails only if it has no answer at all. Other calls wait until queries ends.
func (e *Engine) PlaceInTurn(given []Answer, queries iter.Seq[Query]) (answers []Answer, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var supposed []types.UID
	defer func() {
		for _, uid := range supposed {
			e.cluster.Forget(uid)
		}
	}()
	suppose := func(a Answer) bool {
		if a.Node == "" {
			return a.ChangesNothing()
		}
		ok := e.cluster.Suppose(a.Pod, a.Node, a.Volumes)
		if ok {
			supposed = append(supposed, a.Pod.UID)
		}
		return ok
	}

	for _, earlier := range given {
		if !suppose(earlier) {
			return nil, ErrCannotLookAhead
		}
	}
	for q := range queries {
		if len(answers) > 0 && !suppose(answers[len(answers)-1]) {
			break
		}
		placement, err := decideLocked(e, q, (*cycle).place)
		if err != nil && len(answers) == 0 {
			return nil, err
		}
		if err != nil {
			break
		}
		answers = append(answers, Answer{q.Pod, placement})
	}
	return answers, nil
}

func (c *cycle) place() Placement {
	if c.Feasible.Empty() {
		return c.refuse()
	}
	node := c.Cluster.NodeNamed(c.Pod.NominatedNode)
	if node == nil || !c.Feasible.Has(node.ID) {
		node = c.Cluster.Node(c.score().best(c.Feasible, 1)[0].id)
	}
	placement := Placement{Node: node.Name}
	if binding, ok := c.profile.rules["VolumeBinding"].(volumebinding.Rule); ok {
		placement.Volumes = binding.Plan(&c.Cycle, node)
	}
	return placement
}

func (c *cycle) refuse() Placement {
	placement := Placement{Summary: c.summary()}
	for _, r := range c.verdicts.Refusals {
		if r.Code == rule.Unschedulable && c.Cluster.HasPodBelow(r.Nodes, c.Pod.Priority) {
			placement.Evictable, placement.Barred = true, c.barred()
			break
		}
	}
	placement.Rejections = c.rejections(c.verdicts.Refusals, placement.Evictable)
	return placement
}

// Barred lists every node that the rules which kube-scheduler lacks refuse,
// whatever the other rules say. A scheduler that decides or preempts by its own
// plugins must leave these nodes out. It works for pods that are not modelled too.
func (e *Engine) Barred(q Query) []Rejection {
	c := &cycle{Cycle: rule.Cycle{Shared: map[string]rule.Note{}}}
	e.mu.RLock()
	defer e.mu.RUnlock()
	_ = c.begin(e.cluster, Query{Pod: q.Pod, Profile: q.Profile})
	return c.barred()
}

func (c *cycle) barred() []Rejection {
	v := c.newVerdicts()
	c.runFilters(c.profile.ownFilters, &v)
	return c.rejections(v.Refusals, true)
}
