package engine

import "github.com/berth-sched/berth/engine/internal/rule"

// steer leaves out the feasible nodes that a rule has doubts about, provided that another one remains.
func (c *cycle) steer() {
	c.steered = nil
	for _, filter := range c.profile.Filters {
		steerer, ok := filter.(rule.Steerer)
		if !ok || c.statuses.Open.Len() < 2 {
			continue
		}
		doubts := rule.NodeStatuses{Open: c.Copy(c.statuses.Open), Rule: steerer.Name(), Scratch: &c.Scratch}
		steerer.Steer(&c.Cycle, &doubts)
		if doubts.Open.Empty() {
			continue
		}
		// Pods may have been evicted to make room on the nominated node.
		if nominated := c.Cluster.NodeNamed(c.Pod.NominatedNode); nominated != nil {
			for _, doubt := range doubts.Rejections {
				doubt.Nodes.Remove(nominated.ID)
			}
		}
		c.steered = append(c.steered, doubts.Rejections...)
		c.rejectSteered(steerer.Name(), &c.statuses)
	}
}

// rejectSteered rejects the nodes that the named rule steered the pod away from.
func (c *cycle) rejectSteered(name string, statuses *rule.NodeStatuses) {
	statuses.Rule = name
	for _, doubt := range c.steered {
		if doubt.Rule == name {
			statuses.Reject(doubt.Nodes, doubt.Code, doubt.Reasons...)
		}
	}
}
