package simulation

import (
	"fmt"

	"github.com/berth-sched/berth/internal/kinds"
)

// loadReadiness gives a stored pod with a node its phase. If it is not ready, it is a guess whether it stays so.
func (r *run) loadReadiness(p *pod) {
	p.phase = ready
	p.readiness = r.engine.Store().Lookup(kinds.Pod, p.key()).Readiness()
	if p.readiness == kinds.Ready || p.readiness == kinds.Unreported {
		p.readiness = kinds.Ready
		return
	}
	reason := fmt.Sprintf("pod %s is not ready, and the outcome depends on whether it recovers", p.key())
	if r.order.guess(true, Unjudged{NotModelled, p.group.Ref, reason}) {
		p.phase = starting
		p.neverStarts = "it has a node, but is not ready"
		p.group.unready = append(p.group.unready, p)
	}
}

// excusedUnready counts the pods that are as unready as before, unless a change to the workload waits for them.
func (g *group) excusedUnready() (count int) {
	if g.update != nil && (g.action == Updated || g.action == Scaled && g.Kind == kindStatefulSet) {
		return 0
	}
	for _, p := range g.unready {
		if p.active() && p.slot != noSlot {
			count++
		}
	}
	return count
}
