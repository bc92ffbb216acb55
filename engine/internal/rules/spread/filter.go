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

var (
	labelMissing = rule.NewStatus(rule.Unresolvable, unmet+" (missing required label)")
	skewExceeded = rule.NewStatus(rule.Unschedulable, unmet)
)

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	for _, s := range r.measureAll(c) {
		statuses.Keep(s.topology.Nodes, labelMissing.Code, labelMissing.Reasons...)
		statuses.Reject(s.overfull(c), skewExceeded.Code, skewExceeded.Reasons...)
	}
}

// skew is how one hard constraint's pods lie over its domains.
type skew struct {
	constraint
	topology *cluster.Topology
	// counted holds the nodes whose pods count.
	counted nodeset.Set
	peers   []int32 // by domain
	// lowest is the least of peers among counted domains, and secondLowest the
	// next. Both are zero while there are fewer domains than minDomains.
	lowest, secondLowest int32
	// self is one if the pod matches its own constraint, and else zero.
	self int32
}

// measureAll measures each of the pod's hard constraints.
func (r *Rule) measureAll(c *rule.Cycle) []skew {
	constraints := r.constraints(c.Cluster, c.Pod, corev1.DoNotSchedule)
	if len(constraints) == 0 {
		return nil
	}
	labelled := withAllKeys(c, constraints)
	skews := make([]skew, 0, len(constraints))
	for _, k := range constraints {
		if c.Cancelled() {
			return nil
		}
		skews = append(skews, measure(c, k, labelled))
	}
	return skews
}

func measure(c *rule.Cycle, k constraint, labelled nodeset.Set) skew {
	s := skew{
		constraint:   k,
		topology:     c.Cluster.Topology(k.TopologyKey),
		counted:      k.counted(c, labelled),
		peers:        c.Int32s(),
		lowest:       math.MaxInt32,
		secondLowest: math.MaxInt32,
	}
	if k.Peers.Labels.Matches(c.Pod.Labels) {
		s.self = 1
	}
	for id, count := range k.peers(c).All() {
		if s.counted.Has(id) {
			s.peers[s.topology.Domain[id]] += count
		}
	}
	domains := int32(0)
	for domain, members := range s.topology.Members {
		if s.secondLowest == 0 {
			return s // nothing can be lower
		}
		if s.counted.Meets(members) {
			domains++
			s.secondLowest = min(s.secondLowest, max(s.lowest, s.peers[domain]))
			s.lowest = min(s.lowest, s.peers[domain])
		}
	}
	if domains < ptr.Deref(k.MinDomains, 1) {
		s.lowest, s.secondLowest = 0, 0
	}
	return s
}

// overfull lends the set of nodes where the pod would break the constraint.
func (s *skew) overfull(c *rule.Cycle) nodeset.Set {
	nodes := c.Set()
	for domain, members := range s.topology.Members {
		if s.peers[domain]+s.self-s.lowest > s.MaxSkew {
			nodes.Include(members)
		}
	}
	return nodes
}

// withPod is the skew if the pod, and added more peers, ran on a node that has the label.
func (s *skew) withPod(node nodeset.ID, added int32) int32 {
	peers := s.peers[s.topology.Domain[node]]
	if added == 0 {
		return peers + s.self - s.lowest
	}
	lowestElsewhere := s.lowest
	if peers == s.lowest {
		lowestElsewhere = s.secondLowest
	}
	peers += added
	return peers + s.self - min(peers, lowestElsewhere)
}
