package cluster

import (
	"iter"
	"maps"
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// PodQuery describes the placed pods that all of its selectors pick.
type PodQuery struct {
	// Selectors must not be empty.
	Selectors []*PodSelector
	// Live leaves out terminating pods.
	Live bool
}

// Answers reports whether pod is one that q describes.
func (c *Cluster) Answers(q PodQuery, pod *Pod) bool {
	for _, selector := range q.Selectors {
		if !c.Picks(selector, pod) {
			return false
		}
	}
	return !q.Live || !pod.Terminating
}

// Find yields the pods that q describes with their nodes, in no order.
func (c *Cluster) Find(q PodQuery) iter.Seq2[*Pod, nodeset.ID] {
	return func(yield func(*Pod, nodeset.ID) bool) {
		sets, _ := c.narrowest(q)
		for _, set := range sets {
			for pod, node := range set {
				if c.Answers(q, pod) && !yield(pod, node) {
					return
				}
			}
		}
	}
}

// narrowest returns the smallest disjoint sets known to hold every answer to q.
func (c *Cluster) narrowest(q PodQuery) (best []podSet, size int) {
	size = -1
	consider := func(sets []podSet) {
		total := 0
		for _, set := range sets {
			total += len(set)
		}
		if size < 0 || total < size {
			best, size = sets, total
		}
	}
	for _, selector := range q.Selectors {
		requirements, selectable := selector.Labels.Requirements()
		if !selectable {
			return nil, 0
		}
		for i := range requirements {
			if r := &requirements[i]; namesValues(r) {
				var sets []podSet
				for value := range r.Values() {
					sets = append(sets, c.podsByLabel[label{r.Key(), value}])
				}
				consider(sets)
			}
		}
		if selector.NamespaceLabels == nil {
			var sets []podSet
			for _, namespace := range selector.Namespaces {
				sets = append(sets, c.podsByNamespace[namespace])
			}
			consider(sets)
		}
	}
	if size < 0 {
		consider(slices.Collect(maps.Values(c.podsByNamespace)))
	}
	return best, size
}

// PodCounts counts the pods that q describes on each node.
func (c *Cluster) PodCounts(q PodQuery) nodeset.Counts {
	key := podCountsKey{live: q.Live}
	for _, selector := range q.Selectors {
		key.selectors += selector.key + "\x02"
		if selector.ReadsNamespaceLabels() {
			key.namespaceEpoch = c.namespaceEpoch
		}
	}
	return Derive(c, key, c.moves.now, func() *podCounts { return &podCounts{cluster: c, query: q, marks: bloomOf(q)} }).counts
}

type podCountsKey struct {
	selectors      string
	live           bool
	namespaceEpoch int
}

type podCounts struct {
	cluster *Cluster
	query   PodQuery
	marks   marks
	counts  nodeset.Counts
	// cost is how many pods the last count from the index had to look at.
	cost int
}

// CatchUp replays the pods that came and went, or counts afresh if that is less work.
func (t *podCounts) CatchUp(seen Revision) {
	c, worthReplaying := t.cluster, max(t.cost, 256)
	if t.marks != anyPod {
		worthReplaying *= 8
	}
	if behind := int(c.moves.now - seen); seen > 0 && behind <= min(podLogSize, worthReplaying) {
		for r := seen; r < c.moves.now; r++ {
			if m := &c.moves.ring[r%podLogSize]; m.marks&t.marks != 0 && c.Answers(t.query, m.pod) {
				t.counts.Add(m.node, m.delta)
			}
		}
		return
	}
	var nodes []nodeset.ID
	for _, node := range c.Find(t.query) {
		nodes = append(nodes, node)
	}
	t.counts = nodeset.CountsOf(nodes)
	_, t.cost = c.narrowest(t.query)
}

func (t *podCounts) Bytes() int { return 8 * cap(t.counts.IDs()) }
