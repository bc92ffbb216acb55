package cluster

import (
	"hash/maphash"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// The log keeps the labels of pods that are gone, so it is bounded in bytes too.
const (
	maxPodLogChanges = 8192
	maxPodLogBytes   = 16 << 20
)

// podLog holds the latest arrivals and departures of placed pods, from which
// PodCounts catches up. It has the revisions from oldest up to, but not including, now.
type podLog struct {
	oldest, now Revision
	ring        []podChange
	bytes       int
}

type podChange struct {
	bloom labelBloom
	node  nodeset.ID
	delta int32 // 1 for an arrival, -1 for a departure
	pod   podMeta
	bytes int
}

func (l *podLog) at(revision Revision) *podChange { return &l.ring[revision%maxPodLogChanges] }

func (l *podLog) record(pod *object.Pod, node nodeset.ID, delta int32) {
	const bytesPerLabel = 64
	change := podChange{bloom: anyPod, node: node, delta: delta, pod: metaOf(pod)}
	for key, value := range pod.Labels {
		change.bloom |= bloomOfLabel(key, value)
		change.bytes += bytesPerLabel + len(key) + len(value)
	}

	if l.now-l.oldest == maxPodLogChanges {
		l.dropOldest()
	}
	if len(l.ring) < maxPodLogChanges {
		l.ring = append(l.ring, podChange{})
	}
	*l.at(l.now) = change
	l.now++
	l.bytes += change.bytes
	for l.bytes > maxPodLogBytes {
		l.dropOldest()
	}
}

func (l *podLog) dropOldest() {
	l.bytes -= l.at(l.oldest).bytes
	*l.at(l.oldest) = podChange{}
	l.oldest++
}

// labelBloom is a Bloom filter of labels. It lets a query skip most logged pods
// without reading their labels.
type labelBloom uint64

// anyPod is a bit that every pod's filter has.
const anyPod labelBloom = 1 << 63

var bloomSeed = maphash.MakeSeed()

func bloomOfLabel(key, value string) labelBloom {
	return 1 << (maphash.Comparable(bloomSeed, [2]string{key, value}) % 63)
}

// bloomOfQuery returns bits of which every pod that matches q has at least one.
func bloomOfQuery(q PodQuery) labelBloom {
	for _, s := range q.Selectors {
		requirements, _ := s.Labels.Requirements()
		for i := range requirements {
			r := &requirements[i]
			if !selector.ListsValues(r) {
				continue
			}
			var bloom labelBloom
			for _, value := range r.ValuesUnsorted() {
				bloom |= bloomOfLabel(r.Key(), value)
			}
			return bloom
		}
	}
	return anyPod
}
