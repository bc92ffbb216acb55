package engine

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

// Simulator has the steps from which package simulation is built. Unlike a [Scheduler]
// it wakes no pods, and may undo what others have assumed, so use it on a fork.
type Simulator struct{ engine *Engine }

// Simulator returns the engine's calls for simulations.
func (e *Engine) Simulator() Simulator { return Simulator{e} }

// Assume counts pod as placed on node, and its planned volumes and devices as taken.
func (s Simulator) Assume(pod *PendingPod, node string, volumes []ClaimPlan, devices ...DeviceAllocation) {
	s.engine.write(func(c *cluster.Cluster) { c.Assume(noOwner, pod, node, volumes, devices...) })
}

// Forget withdraws a pod's assumption, whoever made it.
func (s Simulator) Forget(uid types.UID) {
	s.engine.write(func(c *cluster.Cluster) { c.Forget(uid) })
}

// Release withdraws all that Assume has counted.
func (s Simulator) Release() {
	s.engine.write(func(c *cluster.Cluster) { c.Release(noOwner) })
}
