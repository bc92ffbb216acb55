package cluster

import (
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// ViewWork estimates how many pods and nodes a decision on pod would visit to build
// the views that are its own: the counts for its selectors, and the outcomes for its PVCs.
func (c *Cluster) ViewWork(pod *object.PendingPod) int {
	work := len(pod.PVCs) * len(c.nodesByName)
	add := func(s *selector.Pod) {
		_, pods := c.candidatePods(PodQuery{Selectors: []*selector.Pod{s}})
		work += pods
	}
	for _, term := range pod.Terms {
		add(term.Pods)
	}
	for _, constraint := range pod.Spread {
		add(constraint.Peers)
	}
	return work
}
