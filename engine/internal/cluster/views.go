package cluster

import (
	"sync"

	"k8s.io/utils/lru"
)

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
