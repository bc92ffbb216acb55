package rule

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Code says whether preemption could lift a refusal.
type Code uint8

// The codes, as in kube-scheduler.
const (
	// Unschedulable means that evicting pods could help.
	Unschedulable Code = iota + 1
	// Unresolvable means that it could not.
	Unresolvable
)

// Refusal is one rule's answer to a group of nodes.
type Refusal struct {
	Rule    string
	Code    Code
	Reasons []string
	Nodes   nodeset.Set
}

// NodeStatuses sorts nodes into those still open and groups of refused ones. A
// node keeps its first refusal.
type NodeStatuses struct {
	// Open holds the nodes that nothing has refused yet.
	Open     nodeset.Set
	Refusals []Refusal
	// Rule is the rule now speaking.
	Rule    string
	Scratch *nodeset.Scratch
}

// Refuse refuses the open nodes among nodes.
func (v *NodeStatuses) Refuse(nodes nodeset.Set, code Code, reasons ...string) {
	if !nodes.Intersects(v.Open) {
		return
	}
	refused := v.Scratch.Copy(nodes).Intersect(v.Open)
	v.Open.Subtract(refused)
	for _, r := range v.Refusals {
		if r.Rule == v.Rule && r.Code == code && slices.Equal(r.Reasons, reasons) {
			r.Nodes.Union(refused)
			return
		}
	}
	v.Refusals = append(v.Refusals, Refusal{v.Rule, code, slices.Clone(reasons), refused})
}

// Keep refuses the open nodes that are not among nodes.
func (v *NodeStatuses) Keep(nodes nodeset.Set, code Code, reasons ...string) {
	v.Refuse(v.Scratch.Copy(v.Open).Subtract(nodes), code, reasons...)
}

// Cause is one reason, and the nodes that it holds for.
type Cause struct {
	Reason string
	Nodes  nodeset.Set
}

// RefuseEach refuses every open node that any cause holds for, with all the
// reasons that hold for it. The code is Unresolvable for nodes in hopeless.
func (v *NodeStatuses) RefuseEach(causes []Cause, hopeless nodeset.Set) {
	left, group := v.Scratch.Set(), v.Scratch.Set()
	for _, cause := range causes {
		left.Union(cause.Nodes)
	}
	left.Intersect(v.Open)
	// Take one node at a time, and with it all that have exactly its reasons.
	for sample, found := left.First(); found; sample, found = left.First() {
		copy(group, left)
		var reasons []string
		for _, cause := range causes {
			if cause.Nodes.Has(sample) {
				group.Intersect(cause.Nodes)
				reasons = append(reasons, cause.Reason)
			} else {
				group.Subtract(cause.Nodes)
			}
		}
		left.Subtract(group)
		v.Refuse(v.Scratch.Copy(group).Subtract(hopeless), Unschedulable, reasons...)
		v.Refuse(group, Unresolvable, reasons...)
	}
}
