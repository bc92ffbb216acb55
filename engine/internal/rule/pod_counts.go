package rule

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// maxIndexedRequirements is the size of the largest query that is left to the
// cluster's index, which cannot be interrupted.
const maxIndexedRequirements = 32

// PodCounts counts the pods that query describes on each node. It stops early if the cycle is cancelled.
func (c *Cycle) PodCounts(query cluster.PodQuery) nodeset.Counts {
	if sizeOf(query) <= maxIndexedRequirements {
		return c.Cluster.PodCounts(query)
	}
	var hosts []nodeset.ID
	for id := range c.Cluster.Nodes().All() {
		if c.Cancelled() {
			break
		}
		for _, pod := range c.Cluster.Node(id).Pods {
			if c.Cluster.Answers(query, pod) {
				hosts = append(hosts, id)
			}
		}
	}
	return nodeset.CountsOf(hosts)
}

// sizeOf counts the checks that query can make of one pod.
func sizeOf(query cluster.PodQuery) (size int) {
	for _, selector := range query.Selectors {
		requirements, _ := selector.Labels.Requirements()
		size += max(len(requirements), 1)
		if selector.NamespaceLabels != nil {
			requirements, _ = selector.NamespaceLabels.Requirements()
			size += len(requirements)
		}
	}
	return size
}
