package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// Store is an engine's objects, for a service that keeps them in step with a cluster
// and copies them for long work. A program that only asks questions does not need it.
type Store struct{ engine *Engine }

// Store returns the engine's objects.
func (e *Engine) Store() Store { return Store{e} }

// Replace makes records, as listed at version, the only objects of their kind.
func (s Store) Replace(kind Kind, records []Record, version string) {
	s.engine.write(func(c *cluster.Cluster) { c.Replace(kind, records, version) })
}

// Bookmark notes that kind has had no further change up to version.
func (s Store) Bookmark(kind Kind, version string) {
	s.engine.write(func(c *cluster.Cluster) { c.Advance(kind, version) })
}

// SetUnlisted says which kinds could not be listed, so that the cluster may have
// objects of them that the engine lacks.
func (s Store) SetUnlisted(unlisted ...Kind) {
	s.engine.write(func(c *cluster.Cluster) { c.SetUnlisted(slices.Sorted(slices.Values(unlisted))) })
}

// Unlisted returns the kinds that could not be listed, in order.
func (s Store) Unlisted() (unlisted []Kind) {
	s.engine.read(func(c *cluster.Cluster) { unlisted = slices.Clone(c.Unlisted()) })
	return unlisted
}

// Stats describes what the engine holds.
type Stats struct {
	Objects  map[Kind]int
	Versions map[Kind]string
	// Assumptions counts the assumed pods, PVs and PVCs.
	Assumptions int
}

// Stats returns the current figures.
func (s Store) Stats() Stats {
	stats := Stats{Objects: map[Kind]int{}, Versions: map[Kind]string{}}
	s.engine.read(func(c *cluster.Cluster) {
		stats.Assumptions = c.Assumptions()
		for _, info := range kinds.All {
			stats.Objects[info.Kind] = c.Count(info.Kind)
			stats.Versions[info.Kind] = c.Version(info.Kind)
		}
	})
	return stats
}

// Lookup returns the named object's record, or the zero Record.
func (s Store) Lookup(kind Kind, key Key) Record {
	s.engine.mu.RLock()
	defer s.engine.mu.RUnlock()
	return s.engine.cluster.Lookup(kind, key)
}

// Select returns the objects of a kind for which test holds, in no order. It
// holds the lock throughout, so on a busy engine use a fork.
func (s Store) Select(kind Kind, test func(Record) bool) []Record {
	s.engine.mu.RLock()
	defer s.engine.mu.RUnlock()
	var selected []Record
	for record := range s.engine.cluster.Records(kind) {
		if test(record) {
			selected = append(selected, record)
		}
	}
	return selected
}

// PendingPod returns a pod of the cluster as one to decide on. A version that is
// not empty must be the pod's resourceVersion.
func (s Store) PendingPod(key Key, version string) (*PendingPod, error) {
	record := s.Lookup(kinds.Pod, key)
	switch {
	case !record.Exists():
		return nil, fmt.Errorf("pod %q: %w", key, ErrNotFound)
	case version != "" && version != record.Version():
		return nil, fmt.Errorf("version %q of pod %q: %w", version, key, ErrNotFound)
	}
	return record.Pod().PendingPod(), nil
}
