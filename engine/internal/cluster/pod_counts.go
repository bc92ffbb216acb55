package cluster

import (
	"strings"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// PodCounts counts the pods that q describes on each node.
func (c *Cluster) PodCounts(q PodQuery) nodeset.Counts { return c.podCounts(q).counts }

// PodLevels is PodCounts with its dense form, which is nil unless many nodes have a few such pods each.
func (c *Cluster) PodLevels(q PodQuery) (nodeset.Counts, *nodeset.Levels) {
	view := c.podCounts(q)
	return view.counts, view.levels
}

func (c *Cluster) podCounts(q PodQuery) *podCounts {
	return Derive(c, c.podCountsKey(q), c.podLog.now, func() *podCounts { return newPodCounts(c, q) })
}

// A view has levels once one node id in denseShare has a pod.
const denseShare = 8

type podCountsKey struct {
	selectors string
	live      bool
	// namespaceEpoch is set only for selectors that read namespaces' labels.
	namespaceEpoch int
}

func (c *Cluster) podCountsKey(q PodQuery) podCountsKey {
	key := podCountsKey{live: q.SkipTerminating}
	selectors := make([]string, 0, 4)
	for _, s := range q.Selectors {
		selectors = append(selectors, s.Key())
		if s.ReadsNamespaceLabels() {
			key.namespaceEpoch = c.namespaceEpoch
		}
	}
	key.selectors = strings.Join(selectors, "\x02")
	return key
}

// podCounts is the view behind PodCounts.
type podCounts struct {
	cluster    *Cluster
	query      PodQuery
	queryBytes int
	bloom      labelBloom
	counts     nodeset.Counts
	levels     *nodeset.Levels
	// replayLimit is how many logged changes are quicker to replay than to count afresh.
	replayLimit int
}

func newPodCounts(c *Cluster, q PodQuery) *podCounts {
	view := &podCounts{cluster: c, query: q, bloom: bloomOfQuery(q)}
	for _, s := range q.Selectors {
		view.queryBytes += s.Bytes()
	}
	return view
}

func (v *podCounts) Bytes() int { return v.queryBytes + 8*cap(v.counts.IDs()) + v.levels.Bytes() }

// CatchUp replays the pods that came and went, or counts afresh if that is less work.
func (v *podCounts) CatchUp(seen Revision) {
	log := &v.cluster.podLog
	if seen == 0 || seen < log.oldest || int(log.now-seen) > v.replayLimit {
		v.recount()
		v.levels = nil
	} else {
		v.replay(seen)
	}
	if capacity := v.cluster.Capacity(); v.levels == nil && len(v.counts.IDs())*denseShare >= capacity {
		v.levels = nodeset.LevelsOf(v.counts, capacity)
	}
}

func (v *podCounts) replay(seen Revision) {
	log := &v.cluster.podLog
	for revision := seen; revision < log.now; revision++ {
		change := log.at(revision)
		if change.bloom&v.bloom == 0 || !v.cluster.matchesMeta(v.query, change.pod) {
			continue
		}
		v.counts.Add(change.node, change.delta)
		if v.levels != nil && !v.levels.Add(change.node, change.delta) {
			v.levels = nil
		}
	}
}

func (v *podCounts) recount() {
	var nodes []nodeset.ID
	var byNode []int32 // takes over from nodes when sorting them would cost more
	matches := 0
	for _, node := range v.cluster.MatchingPods(v.query) {
		matches++
		if matches <= maxTestedPods {
			nodes = append(nodes, node)
			continue
		}
		if byNode == nil {
			byNode = make([]int32, v.cluster.Capacity())
		}
		byNode[node]++
	}
	if byNode == nil {
		v.counts = nodeset.CountsOf(nodes)
	} else {
		for _, node := range nodes {
			byNode[node]++
		}
		v.counts = nodeset.NonZeroCounts(byNode)
	}

	// Testing a pod takes as long as counting some 16, or skipping some 8 by their bloom.
	v.replayLimit = max(matches/16, 256)
	if v.bloom != anyPod {
		v.replayLimit *= 8
	}
}
