package cluster

import (
	"iter"
	"sync"

	"k8s.io/utils/lru"

	"github.com/berth-sched/berth/engine/nodeset"
)

// Revision counts the changes that a journal has seen.
type Revision uint64

// Journal remembers when each node last changed in some respect.
type Journal struct {
	now    Revision
	nodes  []Revision
	blocks []Revision // the newest revision among each 64 nodes
}

// Now is the revision of the latest change.
func (j *Journal) Now() Revision { return j.now }

// Since yields the nodes that changed after a revision, removed ones included.
func (j *Journal) Since(seen Revision) iter.Seq[nodeset.ID] {
	return func(yield func(nodeset.ID) bool) {
		for block, newest := range j.blocks {
			if newest <= seen {
				continue
			}
			first := block * 64
			for i, changed := range j.nodes[first : first+64] {
				if changed > seen && !yield(nodeset.ID(first+i)) {
					return
				}
			}
		}
	}
}

func (j *Journal) touch(id nodeset.ID) {
	j.now++
	j.nodes[id], j.blocks[id/64] = j.now, j.now
}

func (j *Journal) grow(capacity int) {
	j.nodes, j.blocks = extend(j.nodes, capacity), extend(j.blocks, capacity/64)
}

func (c *Cluster) journals() []*Journal {
	return []*Journal{&c.LabelChanges, &c.LoadChanges, &c.SupplyChanges, &c.diskChanges}
}

// View is something computed from the cluster that can be mended piecemeal.
type View interface {
	// CatchUp takes in what changed after the revision seen, at first zero.
	CatchUp(seen Revision)
}

type viewEntry struct {
	mu   sync.Mutex
	view View
	seen Revision
}

// Derive returns the view for key, caught up to now, the current revision of
// what it depends on. Keys of different types never collide. Only the most
// recently used views are kept, so one-off keys cost neither memory nor time
// at later events.
//
// Readers may share the result: the cluster cannot change while they read, so
// only the first of them finds anything to catch up on.
func Derive[K comparable, V View](c *Cluster, key K, now Revision, create func() V) V {
	found, _ := c.views.Get(key)
	entry, ok := found.(*viewEntry)
	if !ok {
		entry = &viewEntry{}
		c.views.Add(key, entry)
	}
	entry.mu.Lock()
	defer entry.mu.Unlock()

	view, ok := entry.view.(V)
	if ok && entry.seen == now {
		return view
	}
	if !ok {
		view, entry.seen = create(), 0
	}
	entry.view = nil // stays so if CatchUp panics halfway
	view.CatchUp(entry.seen)
	entry.view, entry.seen = view, now
	return view
}

// newViewCache sizes the cache for about 64 MB of views at two bytes a node.
func newViewCache(capacity int) *lru.Cache {
	return lru.New(min(max(32<<20/capacity, 512), 8192))
}

func extend[S ~[]T, T any](column S, size int) S {
	return append(column, make(S, size-len(column))...)
}
