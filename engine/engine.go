package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

var (
	// ErrNotFound is wrapped by errors about an unknown pod or node.
	ErrNotFound = errors.New("not found")
	// ErrNotModelled is wrapped by errors about a pod whose placement depends
	// on something that the engine does not know.
	ErrNotModelled = errors.New("not modelled")
)

// Engine is safe for concurrent use. Each call sees one consistent state.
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

// Put adds or updates an object.
func (e *Engine) Put(r Record) { e.write(func(c *cluster.Cluster) { c.Put(r) }) }

// Delete removes an object.
func (e *Engine) Delete(r Record) { e.write(func(c *cluster.Cluster) { c.Delete(r) }) }

// Replace makes records, as listed at version, the only objects of their kind.
func (e *Engine) Replace(kind kinds.Kind, records []Record, version string) {
	e.write(func(c *cluster.Cluster) { c.Replace(kind, records, version) })
}

// Bookmark notes that kind has had no further change up to version.
func (e *Engine) Bookmark(kind kinds.Kind, version string) {
	e.write(func(c *cluster.Cluster) { c.Advance(kind, version) })
}

// SetUnlisted says which kinds could not be listed, so that the cluster may have
// objects of them that the engine lacks.
func (e *Engine) SetUnlisted(unlisted ...kinds.Kind) {
	e.write(func(c *cluster.Cluster) { c.SetUnlisted(slices.Sorted(slices.Values(unlisted))) })
}

// Unlisted returns the kinds that could not be listed, in order.
func (e *Engine) Unlisted() (unlisted []kinds.Kind) {
	e.read(func(c *cluster.Cluster) { unlisted = slices.Clone(c.Unlisted()) })
	return unlisted
}

// Stats describes what the engine holds.
type Stats struct {
	Objects  map[kinds.Kind]int
	Versions map[kinds.Kind]string
	// Assumptions counts the assumed pods, PVs and PVCs.
	Assumptions int
}

// Stats returns the current figures.
func (e *Engine) Stats() Stats {
	stats := Stats{Objects: map[kinds.Kind]int{}, Versions: map[kinds.Kind]string{}}
	e.read(func(c *cluster.Cluster) {
		stats.Assumptions = c.Assumptions()
		for _, info := range kinds.All {
			stats.Objects[info.Kind] = c.Count(info.Kind)
			stats.Versions[info.Kind] = c.Version(info.Kind)
		}
	})
	return stats
}

// Lookup returns the named object's record, or the zero Record.
func (e *Engine) Lookup(kind kinds.Kind, key cluster.Key) Record {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.cluster.Lookup(kind, key)
}

// Select returns the objects of a kind for which test holds, in no order. It
// holds the lock throughout, so on a busy engine use a fork.
func (e *Engine) Select(kind kinds.Kind, test func(Record) bool) []Record {
	e.mu.RLock()
	defer e.mu.RUnlock()
	var selected []Record
	for record := range e.cluster.Records(kind) {
		if test(record) {
			selected = append(selected, record)
		}
	}
	return selected
}

// PendingPod returns a pod of the cluster as one to decide on. A version that is
// not empty must be the pod's resourceVersion.
func (e *Engine) PendingPod(key cluster.Key, version string) (*object.PendingPod, error) {
	record := e.Lookup(kinds.Pod, key)
	switch {
	case !record.Exists():
		return nil, fmt.Errorf("pod %q: %w", key, ErrNotFound)
	case version != "" && version != record.Version():
		return nil, fmt.Errorf("version %q of pod %q: %w", version, key, ErrNotFound)
	}
	return record.Pod().PendingPod(), nil
}
