package cluster

import (
	"hash/maphash"

	"github.com/berth-sched/berth/engine/nodeset"
)

const moveLogSize = 8192

// moveLog holds the latest arrivals and departures of placed pods.
type moveLog struct {
	now  Revision
	ring []move
}

type move struct {
	pod   *Pod
	node  nodeset.ID
	delta int32
	marks marks
}

func (l *moveLog) record(pod *Pod, node nodeset.ID, delta int32) {
	m := move{pod, node, delta, anyPod}
	for key, value := range pod.Labels {
		m.marks |= markOf(label{key, value})
	}
	if len(l.ring) < moveLogSize {
		l.ring = append(l.ring, m)
	} else {
		l.ring[l.now%moveLogSize] = m
	}
	l.now++
}

// marks has a bit for each label of a pod, so that a query can pass over most
// moves without reading their pods.
type marks uint64

// anyPod is the mark that every pod has.
const anyPod marks = 1 << 63

var markSeed = maphash.MakeSeed()

func markOf(l label) marks { return 1 << (maphash.Comparable(markSeed, l) % 63) }

// marksOf returns marks of which every answer to q has at least one.
func marksOf(q PodQuery) marks {
	for _, selector := range q.Selectors {
		requirements, _ := selector.Labels.Requirements()
		for i := range requirements {
			if r := &requirements[i]; namesValues(r) {
				var wanted marks
				for value := range r.Values() {
					wanted |= markOf(label{r.Key(), value})
				}
				return wanted
			}
		}
	}
	return anyPod
}
