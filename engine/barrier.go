package engine

import (
	"context"
	"fmt"
	"slices"
)

// Await returns once the engine has applied each kind up to its resourceVersion
// in barrier. If ctx ends first, the error names a kind that is behind.
func (s Store) Await(ctx context.Context, barrier map[Kind]string) error {
	for {
		advanced, behind := s.engine.behind(barrier)
		if advanced == nil {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return fmt.Errorf("the %s watch has not reached version %q: %w", behind, barrier[behind], ctx.Err())
		}
	}
}

// behind returns a kind that has not reached its version, and a channel that the next write closes.
func (e *Engine) behind(barrier map[Kind]string) (<-chan struct{}, Kind) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for kind, version := range barrier {
		// No version of an unlisted kind will come. Decisions that need one fail.
		if !e.cluster.Reflects(kind, version) && !slices.Contains(e.cluster.Unlisted(), kind) {
			e.advanced.CompareAndSwap(nil, new(make(chan struct{})))
			return *e.advanced.Load(), kind
		}
	}
	return nil, ""
}
