package cluster

import (
	"hash/maphash"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

const podLogSize = 8192

// podLog holds the latest arrivals and departures of placed pods.
type podLog struct {
	now  Revision
	ring []move
}

type move struct {
	pod   *Pod
	node  nodeset.ID
	delta int32
	marks marks
}

func (l *podLog) record(pod *Pod, node nodeset.ID, delta int32) {
	m := move{pod, node, delta, anyPod}
	for key, value := range pod.Labels {
		m.marks |= bloomBit(label{key, value})
	}
	if len(l.ring) < podLogSize {
		l.ring = append(l.ring, m)
	} else {
		l.ring[l.now%podLogSize] = m
	}
	l.now++
}

// marks has a bit for each label of a pod, so that a query can pass over most
// moves without reading their pods.
type marks uint64

// anyPod is the mark that every pod has.
const anyPod marks = 1 << 63

var bloomSeed = maphash.MakeSeed()

func bloomBit(l label) marks { return 1 << (maphash.Comparable(bloomSeed, l) % 63) }

// bloomOf returns marks of which every answer to q has at least one.
func bloomOf(q PodQuery) marks {
	for _, selector := range q.Selectors {
		requirements, _ := selector.Labels.Requirements()
		for i := range requirements {
			if r := &requirements[i]; namesValues(r) {
				var wanted marks
				for value := range r.Values() {
					wanted |= bloomBit(label{r.Key(), value})
				}
				return wanted
			}
		}
	}
	return anyPod
}
