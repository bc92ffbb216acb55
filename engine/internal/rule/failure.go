package rule

import "github.com/berth-sched/berth/engine/internal/nodeset"

// Fail rejects nodes on which kube-scheduler's filter returns an error, with that error as the reason.
func (c *Cycle) Fail(statuses *NodeStatuses, nodes nodeset.Set, err error) {
	c.failures = append(c.failures, err)
	statuses.Reject(nodes, Unresolvable, err.Error())
}

// NoteFailure sets Failure if one is some node's first rejection. That would end kube-scheduler's
// cycle, so the nodes that were still open are rejected too.
func (c *Cycle) NoteFailure(statuses *NodeStatuses) {
	for _, err := range c.failures {
		for _, rejection := range statuses.Rejections {
			if rejection.Reasons[0] == err.Error() {
				c.Failure = err
				statuses.Rule = rejection.Rule
				statuses.Reject(statuses.Open, Unresolvable, rejection.Reasons...)
				return
			}
		}
	}
}
