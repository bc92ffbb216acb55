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
		counts, levels := k.peerLevels(c)
		byNode := k.TopologyKey == corev1.LabelHostname
		var peers []int32
		var domains int
		if byNode {
			// Each node is a domain, whatever its value.
			peers = peersByNode(c, counts, levels)
			domains = scored.Len()
		} else {
			peers = peersByDomain(c, counts, levels, topology, k.counted(c, labelled))
			domains = domainsAmong(c, topology, scored)
		}
		penalties[i] = penalty{
			domains: topology.Domain,
			peers:   peers,
			byNode:  byNode,
			// A peer weighs more where there are more domains to choose from.
			perPeer: math.Log(float64(domains + 2)),
			base:    float64(k.MaxSkew - 1),
		}
		if !byNode {
			alike.Within = append(alike.Within, topology)
			continue
		}
		alike.Special.Union(c.All().Subtract(topology.Nodes))
		if levels != nil && alike.Levels == nil {
			alike.Levels = levels
		} else {
			alike.Special.AddAll(counts.IDs())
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

// peersByNode returns a column, which the caller must not change.
func peersByNode(c *rule.Cycle, counts nodeset.Counts, levels *nodeset.Levels) []int32 {
	if levels != nil {
		return levels.Column
	}
	peers := c.Int32s()
	for id, count := range counts.All() {
		peers[id] = count
	}
	return peers
}

// peersByDomain counts the pods on the counted nodes. kube-scheduler takes a missing label for the empty value here.
func peersByDomain(
	c *rule.Cycle, counts nodeset.Counts, levels *nodeset.Levels, topology *cluster.Topology, counted nodeset.Set,
) []int32 {
	peers := c.Int32s()
	// With few domains, it is quicker to count each level's nodes a word at a time.
	if levels != nil && len(levels.Sets)*len(topology.Members) <= len(counts.IDs()) {
		for level := 1; level < len(levels.Sets); level++ {
			nodes := c.Copy(counted).Intersect(levels.Sets[level])
			for domain, members := range topology.Members {
				peers[domain] += int32(level * nodes.CountOf(members))
			}
			if topology.EmptyValue != cluster.NoDomain {
				peers[topology.EmptyValue] += int32(level * nodes.Subtract(topology.Nodes).Len())
			}
			c.ReturnSets(1)
		}
		return peers
	}
	for id, count := range counts.All() {
		domain := topology.Domain[id]
		if domain == cluster.NoDomain {
			domain = topology.EmptyValue
		}
		if domain != cluster.NoDomain && counted.Has(id) {
			peers[domain] += count
		}
	}
	return peers
}

// domainsAmong counts the domains that the scored nodes span.
func domainsAmong(c *rule.Cycle, topology *cluster.Topology, scored nodeset.Set) (domains int) {
	for _, members := range topology.Members {
		if scored.Meets(members) {
			domains++
		}
	}
	blankSeen := topology.EmptyValue != cluster.NoDomain && scored.Meets(topology.Members[topology.EmptyValue])
	if !blankSeen && !c.Copy(scored).Subtract(topology.Nodes).Empty() {
		domains++
	}
	return domains
}
