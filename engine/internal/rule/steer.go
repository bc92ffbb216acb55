package rule

// Steerer is a filter that also has doubts about nodes that it accepts.
type Steerer interface {
	Filter
	// Steer rejects those of statuses.Open that the pod had better avoid. It runs after all
	// filters, and counts only if it leaves a node, so it never keeps a pod pending.
	Steer(c *Cycle, statuses *NodeStatuses)
}
