package spread

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Score implements rule.Scorer: the fewer peers in a node's domains, the better.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	constraints := r.constraints(c.Cluster, c.Pod, corev1.ScheduleAnyway)
	if len(constraints) == 0 {
		return rule.Scores{}
	}
	labelled, scored := c.Cluster.Nodes(), c.Feasible
	if len(c.Pod.Spread) > 0 || !r.builtIn {
		labelled = withAllKeys(c, constraints)
		scored = c.Copy(scored).Intersect(labelled)
	}

	crowds, alike := make([]crowd, len(constraints)), rule.Likeness{Special: c.Set()}
	for i, k := range constraints {
		topology := c.Cluster.Topology(k.TopologyKey)
		peers, domains := peersByDomain(c, k, topology, labelled, scored)
		// A peer weighs more where there are more domains to choose from.
		crowds[i] = crowd{topology.Domain, peers, k.TopologyKey == corev1.LabelHostname, math.Log(float64(domains + 2)), float64(k.MaxSkew - 1)}
		if crowds[i].byNode {
			alike.Special.Union(c.All().Subtract(topology.Nodes)).AddAll(k.peers(c).IDs())
		} else {
			alike.Within = append(alike.Within, topology)
		}
	}
	measure := func(nodes nodeset.Set) []int64 { return measureCrowding(c.Int64s(), crowds, nodes) }
	scores := c.NormalizeAlike(scored, alike, measure, func(value, lowest, highest int64) int64 {
		if highest == 0 {
			return rule.MaxScore
		}
		return rule.MaxScore * (highest + lowest - value) / highest
	})
	if scores.ByNode != nil {
		for id := range c.Copy(c.Feasible).Subtract(scored).All() {
			scores.ByNode[id] = 0
		}
	}
	return scores
}

// crowd is how one soft constraint's peers weigh on each node.
type crowd struct {
	domains, peers []int32
	// byNode says that peers is a column, not a list by domain.
	byNode        bool
	weight, slack float64
}

func measureCrowding(raw []int64, crowds []crowd, nodes nodeset.Set) []int64 {
	for id := range nodes.All() {
		var sum float64
		for i := range crowds {
			k := &crowds[i]
			if at := k.domains[id]; at != cluster.NoDomain {
				if k.byNode {
					at = id
				}
				sum += float64(k.peers[at])*k.weight + k.slack
			}
		}
		raw[id] = roundPositive(sum)
	}
	return raw
}

// roundPositive equals math.Round, at a fraction of the cost, for zero and
// from 0.5 up. No crowding lies between: the least weight is ln 3.
func roundPositive(x float64) int64 { return int64(x + 0.5) }

// peersByDomain counts a soft constraint's pods, and the domains that the scored
// nodes span. With the hostname label each node is a domain, whatever its value.
func peersByDomain(c *rule.Cycle, k constraint, topology *cluster.Topology, labelled, scored nodeset.Set) (peers []int32, domains int) {
	peers = c.Int32s()
	if k.TopologyKey == corev1.LabelHostname {
		for id, count := range k.peers(c).All() {
			peers[id] = count
		}
		return peers, scored.Len()
	}

	// kube-scheduler takes a missing label for the empty value here.
	counted := k.counted(c, labelled)
	for id, count := range k.peers(c).All() {
		domain := topology.Domain[id]
		if domain == cluster.NoDomain {
			domain = topology.Blank
		}
		if domain != cluster.NoDomain && counted.Has(id) {
			peers[domain] += count
		}
	}
	for _, members := range topology.Members {
		if scored.Meets(members) {
			domains++
		}
	}
	blankSeen := topology.Blank != cluster.NoDomain && scored.Meets(topology.Members[topology.Blank])
	if !blankSeen && !c.Copy(scored).Subtract(topology.Nodes).Empty() {
		domains++
	}
	return peers, domains
}
