package cluster

import (
	"iter"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Revision counts the changes that a journal has seen.
type Revision uint64

const recentChanges = 1024

// Journal remembers when each node last changed in some respect.
type Journal struct {
	now    Revision
	nodes  []Revision
	recent [recentChanges]nodeset.ID // a ring, by revision
}

// Now is the revision of the latest change.
func (j *Journal) Now() Revision { return j.now }

// Since yields the nodes that changed after a revision, removed ones included,
// each once and in no order.
func (j *Journal) Since(seen Revision) iter.Seq[nodeset.ID] {
	return func(yield func(nodeset.ID) bool) {
		if j.now-seen <= recentChanges {
			for r := seen + 1; r <= j.now; r++ {
				if id := j.recent[r%recentChanges]; j.nodes[id] == r && !yield(id) {
					return
				}
			}
			return
		}
		for id, changed := range j.nodes {
			if changed > seen && !yield(nodeset.ID(id)) {
				return
			}
		}
	}
}

func (j *Journal) touch(id nodeset.ID) {
	j.now++
	j.nodes[id] = j.now
	j.recent[j.now%recentChanges] = id
}

func (j *Journal) grow(capacity int) { j.nodes = extend(j.nodes, capacity) }

func (c *Cluster) journals() []*Journal {
	return []*Journal{
		&c.LabelChanges, &c.LoadChanges, &c.SupplyChanges, &c.StartChanges, &c.DeviceChanges, &c.diskChanges,
	}
}
