package spread

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

const unmet = "node(s) didn't match pod topology spread constraints"

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, v *rule.NodeStatuses) {
	constraints := r.constraints(c.Cluster, c.Pod, corev1.DoNotSchedule)
	if len(constraints) == 0 {
		return
	}
	labelled := withAllKeys(c, constraints)
	for _, k := range constraints {
		s := measure(c, k, labelled)
		v.Keep(s.topology.Nodes, rule.Unresolvable, unmet+" (missing required label)")
		v.Refuse(s.overfull(c), rule.Unschedulable, unmet)
	}
}

// skew is how one hard constraint's pods lie over its domains.
type skew struct {
	constraint
	topology *cluster.Topology
	counted  nodeset.Set
	peers    []int32 // by domain
	// lowest is the least of peers among counted domains, and next the second
	// least. Both are zero while there are fewer domains than minDomains.
	lowest, next int32
	// allowed is how far above the lowest a domain may be and still take the pod.
	allowed int32
}

func measure(c *rule.Cycle, k constraint, labelled nodeset.Set) skew {
	s := skew{
		constraint: k, topology: c.Cluster.Topology(k.TopologyKey), counted: k.counted(c, labelled),
		peers: c.Int32s(), lowest: math.MaxInt32, next: math.MaxInt32, allowed: k.MaxSkew,
	}
	if k.Peers.Labels.Matches(c.Pod.Labels) {
		s.allowed--
	}
	for id, count := range k.peers(c).All() {
		if s.counted.Has(id) {
			s.peers[s.topology.Domain[id]] += count
		}
	}
	domains := int32(0)
	for domain, members := range s.topology.Members {
		if s.next == 0 {
			return s // nothing can be lower
		}
		if s.counted.Meets(members) {
			domains++
			s.lowest, s.next = min(s.lowest, s.peers[domain]), min(s.next, max(s.lowest, s.peers[domain]))
		}
	}
	if domains < ptr.Deref(k.MinDomains, 1) {
		s.lowest, s.next = 0, 0
	}
	return s
}

// overfull lends the set of nodes where the pod would break the constraint.
func (s skew) overfull(c *rule.Cycle) nodeset.Set {
	nodes := c.Set()
	for domain, members := range s.topology.Members {
		if s.peers[domain]-s.lowest > s.allowed {
			nodes.Include(members)
		}
	}
	for _, nominees := range c.Nominees {
		if !s.counted.Has(nominees.Node) {
			continue
		}
		before := s.peers[s.topology.Domain[nominees.Node]]
		after, lowest := before, s.lowest
		for _, pod := range nominees.Pods {
			if c.Cluster.Picks(s.Peers, pod) {
				after++
			}
		}
		if before == lowest {
			lowest = min(after, s.next)
		}
		nodes.Put(nominees.Node, after-lowest > s.allowed)
	}
	return nodes
}
