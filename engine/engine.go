package engine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

var (
	// ErrNotFound is wrapped by errors about an unknown pod or node.
	ErrNotFound = errors.New("not found")
	// ErrNotModelled is wrapped by errors about a pod whose placement depends
	// on something that the engine does not know.
	ErrNotModelled = errors.New("not modelled")
)

// Engine holds one cluster, and answers questions about it. It is safe for
// concurrent use, and each call sees one consistent state.
type Engine struct {
	// A sync.RWMutex alternates between a writer and the readers that queued
	// behind it, so a burst on either side starves neither.
	mu      sync.RWMutex
	cluster *cluster.Cluster
	// schedulers hear of every change to cluster.
	schedulers []*Scheduler
	// advanced is closed by the next write. It is nil while nobody waits.
	advanced atomic.Pointer[chan struct{}]
	cycles   sync.Pool
}

// New returns an engine with an empty cluster.
func New() *Engine { return &Engine{cluster: cluster.New()} }

func (e *Engine) read(use func(*cluster.Cluster)) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	use(e.cluster)
}

func (e *Engine) write(change func(*cluster.Cluster)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.cluster)
	waiting := e.advanced.Swap(nil)
	if waiting != nil {
		close(*waiting)
	}
}

// Put adds or updates an object from a watch. For others, use [Engine.Load].
func (e *Engine) Put(r Record) { e.write(func(c *cluster.Cluster) { c.Put(r) }) }

// Delete removes an object.
func (e *Engine) Delete(r Record) { e.write(func(c *cluster.Cluster) { c.Delete(r) }) }
