package engine

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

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
