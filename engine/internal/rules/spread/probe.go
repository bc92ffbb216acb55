package spread

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// NewProbe implements rule.Prober.
func (r *Rule) NewProbe(c *rule.Cycle) rule.Probe {
	if p := r.newProbe(c); len(p.skews) > 0 {
		return p
	}
	return nil
}

func (r *Rule) newProbe(c *rule.Cycle) *probe {
	skews := r.measureAll(c)
	return &probe{cycle: c, skews: skews, added: make([]int32, len(skews))}
}

type probe struct {
	cycle *rule.Cycle
	skews []skew
	node  nodeset.ID
	// added counts, for each of skews, the peers added to node less those removed.
	added []int32
}

func (p *probe) Reset(node *cluster.Node) {
	p.node = node.ID
	clear(p.added)
}

// Update goes by the selector alone, as kube-scheduler does. So it also counts
// what a fresh count leaves out: terminating pods, and those of an empty selector.
func (p *probe) Update(pod *object.Pod, delta int32) {
	for i := range p.skews {
		if s := &p.skews[i]; s.counted.Has(p.node) && p.cycle.Cluster.Matches(s.Peers, pod) {
			p.added[i] += delta
		}
	}
}

func (p *probe) Status() rule.Status {
	for i := range p.skews {
		switch s := &p.skews[i]; {
		case !s.topology.Nodes.Has(p.node):
			return labelMissing
		case s.withPod(p.node, p.added[i]) > s.MaxSkew:
			return skewExceeded
		}
	}
	return rule.Status{}
}

// Narrow implements rule.Narrower.
func (p *probe) Narrow(nodes nodeset.Set) {
	for i := range p.skews {
		if p.cycle.Cancelled() {
			return
		}
		s := &p.skews[i]
		hopeless := s.overfull(p.cycle)
		removable := p.cycle.Cluster.PodCounts(cluster.PodQuery{Selectors: []*selector.Pod{s.Peers}})
		for id, count := range removable.All() {
			if hopeless.Has(id) && s.withPod(id, -count) <= s.MaxSkew {
				hopeless.Remove(id)
			}
		}
		nodes.Intersect(s.topology.Nodes).Subtract(hopeless)
	}
}
