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
	labelled := c.Cluster.Nodes()
	scored := c.Feasible
	if len(c.Pod.Spread) > 0 || !r.systemDefaults {
		labelled = withAllKeys(c, constraints)
		scored = c.Copy(scored).Intersect(labelled)
	}

	penalties := make([]penalty, len(constraints))
	alike := rule.Likeness{Special: c.Set()}
	for i, k := range constraints {
		if c.Cancelled() {
			return rule.Scores{}
		}
		topology := c.Cluster.Topology(k.TopologyKey)
		peers, domains := peersByDomain(c, k, topology, labelled, scored)
		penalties[i] = penalty{
			domains: topology.Domain,
			peers:   peers,
			byNode:  k.TopologyKey == corev1.LabelHostname,
			// A peer weighs more where there are more domains to choose from.
			perPeer: math.Log(float64(domains + 2)),
			base:    float64(k.MaxSkew - 1),
		}
		if penalties[i].byNode {
			alike.Special.Union(c.All().Subtract(topology.Nodes)).AddAll(k.peers(c).IDs())
		} else {
			alike.Within = append(alike.Within, topology)
		}
	}
	measure := func(nodes nodeset.Set) []int64 { return sumPenalties(c.Int64s(), penalties, nodes) }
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

// penalty is what one soft constraint adds to a node's raw score, where lower is better.
type penalty struct {
	domains, peers []int32
	// byNode says that peers is a column, not a list by domain.
	byNode        bool
	perPeer, base float64
}

func sumPenalties(raw []int64, penalties []penalty, nodes nodeset.Set) []int64 {
	for id := range nodes.All() {
		var sum float64
		for i := range penalties {
			k := &penalties[i]
			if at := k.domains[id]; at != cluster.NoDomain {
				if k.byNode {
					at = id
				}
				sum += float64(k.peers[at])*k.perPeer + k.base
			}
		}
		raw[id] = roundPositive(sum)
	}
	return raw
}

// roundPositive equals math.Round, at a fraction of the cost, for zero and
// from 0.5 up. No sum of penalties lies between: the least weight is ln 3.
func roundPositive(x float64) int64 { return int64(x + 0.5) }

// peersByDomain counts a soft constraint's pods, and the domains that the scored
// nodes span. With the hostname label each node is a domain, whatever its value.
func peersByDomain(
	c *rule.Cycle, k constraint, topology *cluster.Topology, labelled, scored nodeset.Set,
) (peers []int32, domains int) {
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
			domain = topology.EmptyValue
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
	blankSeen := topology.EmptyValue != cluster.NoDomain && scored.Meets(topology.Members[topology.EmptyValue])
	if !blankSeen && !c.Copy(scored).Subtract(topology.Nodes).Empty() {
		domains++
	}
	return peers, domains
}
