package rule

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Code says whether preemption could lift a rejection.
type Code uint8

// The codes, as in kube-scheduler.
const (
	// Unschedulable means that evicting pods could help.
	Unschedulable Code = iota + 1
	// Unresolvable means that it could not.
	Unresolvable
)

// Status is a filter's answer for one node. The zero value means that the pod fits.
type Status struct {
	Code    Code
	Reasons []string
}

// NewStatus returns the status of a rejected node.
func NewStatus(code Code, reasons ...string) Status { return Status{code, reasons} }

// Fits reports whether the node can take the pod.
func (s Status) Fits() bool { return s.Code == 0 }

// Rejection is a group of nodes that one rule gave the same status.
type Rejection struct {
	Rule string
	Status
	Nodes nodeset.Set
}

// NodeStatuses sorts nodes into open ones and groups of rejected ones. A node
// keeps its first rejection.
type NodeStatuses struct {
	// Open holds the nodes that no filter has rejected yet.
	Open       nodeset.Set
	Rejections []Rejection
	// Rule names the filter that is running. New rejections are its own.
	Rule    string
	Scratch *nodeset.Scratch
}

// Reject rejects the open nodes among nodes.
func (s *NodeStatuses) Reject(nodes nodeset.Set, code Code, reasons ...string) {
	if !nodes.Intersects(s.Open) {
		return
	}
	rejected := s.Scratch.Copy(nodes).Intersect(s.Open)
	s.Open.Subtract(rejected)
	s.group(code, reasons).Union(rejected)
}

// Keep rejects the open nodes that are not among nodes.
func (s *NodeStatuses) Keep(nodes nodeset.Set, code Code, reasons ...string) {
	s.Reject(s.Scratch.Copy(s.Open).Subtract(nodes), code, reasons...)
}

// rejectNode rejects one open node.
func (s *NodeStatuses) rejectNode(id nodeset.ID, status Status) {
	s.Open.Remove(id)
	s.group(status.Code, status.Reasons).Add(id)
}

// group returns the nodes that the running filter has rejected with this status.
func (s *NodeStatuses) group(code Code, reasons []string) nodeset.Set {
	for _, r := range s.Rejections {
		if r.Rule == s.Rule && r.Code == code && slices.Equal(r.Reasons, reasons) {
			return r.Nodes
		}
	}
	nodes := s.Scratch.Set()
	s.Rejections = append(s.Rejections, Rejection{s.Rule, Status{code, slices.Clone(reasons)}, nodes})
	return nodes
}

// Of returns the rejection that holds a node, or the zero Rejection.
func (s *NodeStatuses) Of(id nodeset.ID) Rejection {
	for _, r := range s.Rejections {
		if r.Nodes.Has(id) {
			return r
		}
	}
	return Rejection{}
}

// Cause is one reason, and the nodes that it holds for.
type Cause struct {
	Reason string
	Nodes  nodeset.Set
}

// RejectEach rejects every open node that any cause holds for, with all the
// reasons that hold for it. The code is Unschedulable, but for the nodes in unresolvable.
func (s *NodeStatuses) RejectEach(causes []Cause, unresolvable nodeset.Set) {
	left, alike := s.Scratch.Set(), s.Scratch.Set()
	for _, cause := range causes {
		left.Union(cause.Nodes)
	}
	left.Intersect(s.Open)
	// Take one node at a time, and with it all that have exactly its reasons.
	for sample, found := left.First(); found; sample, found = left.First() {
		copy(alike, left)
		var reasons []string
		for _, cause := range causes {
			if cause.Nodes.Has(sample) {
				alike.Intersect(cause.Nodes)
				reasons = append(reasons, cause.Reason)
			} else {
				alike.Subtract(cause.Nodes)
			}
		}
		left.Subtract(alike)
		s.Reject(s.Scratch.Copy(alike).Subtract(unresolvable), Unschedulable, reasons...)
		s.Reject(alike, Unresolvable, reasons...)
	}
}
