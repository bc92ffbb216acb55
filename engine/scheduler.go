package engine

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// Assume counts pod as placed on node, and its planned volumes as taken, until
// events show the outcome, it is forgotten, or its owner is released.
func (e *Engine) Assume(owner cluster.Owner, pod *cluster.PendingPod, node string, volumes []cluster.ClaimPlan) {
	e.write(func(c *cluster.Cluster) {
		if !e.confirm(owner, pod, node, volumes) {
			e.retract(0)
			c.Assume(owner, pod, node, volumes)
		}
	})
}

// Forget withdraws a pod's assumption.
func (e *Engine) Forget(uid types.UID) { e.revise(func(c *cluster.Cluster) { c.Forget(uid) }) }

// Nominate overrides the nominated node in pod's status. Empty means none.
func (e *Engine) Nominate(owner cluster.Owner, pod *cluster.PendingPod, node string) {
	e.revise(func(c *cluster.Cluster) { c.Nominate(owner, pod, node) })
}

// Release withdraws all of owner's assumptions and nominations.
func (e *Engine) Release(owner cluster.Owner) {
	e.revise(func(c *cluster.Cluster) { c.Release(owner) })
}

// Await returns once the engine has applied each kind up to its resourceVersion
// in barrier. If ctx ends first, the error names a kind that is behind.
func (e *Engine) Await(ctx context.Context, barrier map[kinds.Kind]string) error {
	for {
		advanced, behind := e.behind(barrier)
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

func (e *Engine) behind(barrier map[kinds.Kind]string) (<-chan struct{}, kinds.Kind) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for kind, version := range barrier {
		if !e.cluster.Reflects(kind, version) {
			if e.advanced == nil {
				e.advanced = make(chan struct{})
			}
			return e.advanced, kind
		}
	}
	return nil, ""
}
