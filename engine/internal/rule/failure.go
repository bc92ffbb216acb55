package rule

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// ReasonFailed stands for an error, where kube-scheduler has no reason.
const ReasonFailed = "the filter ended in an error"

// Fail rejects an open node on which kube-scheduler's filter returns an error.
func (c *Cycle) Fail(statuses *NodeStatuses, id nodeset.ID, err error) {
	if c.failures == nil {
		c.failures = map[nodeset.ID]error{}
	}
	c.failures[id] = err
	statuses.rejectNode(id, NewStatus(Unresolvable, ReasonFailed))
}

// NoteFailure sets Failure if an error is some node's first rejection. That would end
// kube-scheduler's cycle, so the nodes that were still open are rejected too.
func (c *Cycle) NoteFailure(statuses *NodeStatuses) {
	if c.failures == nil {
		return
	}
	for _, rejection := range statuses.Rejections {
		if slices.Contains(rejection.Reasons, ReasonFailed) {
			first := c.Cluster.NodeNamed(slices.Min(c.Cluster.Names(rejection.Nodes)))
			c.Failure = c.failures[first.ID]
			statuses.Rule = rejection.Rule
			statuses.Reject(statuses.Open, Unresolvable, ReasonFailed)
			return
		}
	}
}
