package cluster

import (
	"container/list"
	"sync"
)

const (
	// maxViewBytes bounds the memory of all views together, unless viewBytesPerNode allows
	// more. Views grow with the nodes, and the largest clusters need to keep as many.
	maxViewBytes     = 64 << 20
	viewBytesPerNode = 1 << 10
	// viewOverheadBytes is what a view costs in fixed fields and cache entries.
	viewOverheadBytes = 512
)

// View is something computed from the cluster that can be updated incrementally.
type View interface {
	// CatchUp takes in what changed after the revision seen, at first zero.
	CatchUp(seen Revision)
	// Bytes estimates the memory that the view and its key keep alive, leaving
	// aside fields of fixed size. It follows every CatchUp, so it must be quick.
	Bytes() int
}

// Derive returns the view for key, caught up to now, the current revision of
// what it depends on. Keys of different types never collide. Only the most
// recently used views are kept, up to a bound in bytes, and none costs time at events.
//
// Readers may share the result: the cluster cannot change while they read, so
// only the first of them finds anything to catch up on.
func Derive[K comparable, V View](c *Cluster, key K, now Revision, create func() V) V {
	entry := c.views.entry(key)
	entry.mu.Lock()
	defer entry.mu.Unlock()

	view, built := entry.view.(V)
	if built && entry.seen == now {
		return view
	}
	if !built {
		view = create()
		entry.seen = 0
	}
	entry.view = nil // stays so if CatchUp panics halfway
	view.CatchUp(entry.seen)
	entry.view = view
	entry.seen = now
	c.views.resize(entry, viewOverheadBytes+view.Bytes(), max(maxViewBytes, viewBytesPerNode*c.Capacity()))
	return view
}

// viewCache drops the least recently used views by their size in bytes, which
// k8s.io/utils/lru cannot do. The zero value is empty.
type viewCache struct {
	mu      sync.Mutex
	entries map[any]*viewEntry
	byUse   list.List // of *viewEntry, the most recent first
	bytes   int
}

type viewEntry struct {
	// The cache's mutex guards these.
	key     any
	element *list.Element // nil once dropped
	bytes   int

	mu   sync.Mutex
	view View
	seen Revision
}

// entry returns key's entry, which may be new, and marks it as used.
func (c *viewCache) entry(key any) *viewEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[key]; entry != nil {
		c.byUse.MoveToFront(entry.element)
		return entry
	}
	if c.entries == nil {
		c.entries = map[any]*viewEntry{}
	}
	entry := &viewEntry{key: key}
	entry.element = c.byUse.PushFront(entry)
	c.entries[key] = entry
	return entry
}

// resize notes an entry's size, and drops views until all fit in limit.
func (c *viewCache) resize(entry *viewEntry, bytes, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.element == nil {
		return
	}
	c.bytes += bytes - entry.bytes
	entry.bytes = bytes
	if bytes > limit {
		c.drop(entry) // rather than all the others first
	}
	for c.bytes > limit {
		c.drop(c.byUse.Back().Value.(*viewEntry))
	}
}

func (c *viewCache) drop(entry *viewEntry) {
	c.byUse.Remove(entry.element)
	delete(c.entries, entry.key)
	c.bytes -= entry.bytes
	entry.element = nil
}

// Clear drops every view.
func (c *viewCache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range c.entries {
		c.drop(entry)
	}
}
