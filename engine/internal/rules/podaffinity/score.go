package podaffinity

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Score implements rule.Scorer. Each pod that a term matches, in either
// direction, adds the term's weight to its domain or takes it away.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	if r.ownTermsFirst && !hasTerm(c.Pod.Pod, cluster.PreferredAffinity, every) && !hasTerm(c.Pod.Pod, cluster.PreferredAntiAffinity, every) {
		return rule.Scores{}
	}
	var pulls pulls
	for _, term := range c.Pod.Terms {
		if term.Role == cluster.PreferredAffinity || term.Role == cluster.PreferredAntiAffinity {
			pulls.add(c, term.TopologyKey, r.weightOf(term), c.PodCounts(queryOf(term)))
		}
	}
	for held := range c.Cluster.TermsAbout(c.Pod.Pod) {
		pulls.add(c, held.TopologyKey, r.weightOf(held.Term), held.Holders)
	}
	if pulls.byNode == nil {
		return rule.Scores{}
	}

	return c.NormalizeAlike(c.Feasible, pulls.alike, pulls.sum, func(value, lowest, highest int64) int64 {
		if highest == lowest {
			return 0
		}
		return int64(rule.MaxScore * (float64(value-lowest) / float64(highest-lowest)))
	})
}

func (r *Rule) weightOf(term *cluster.Term) int64 {
	return int64([...]int32{
		cluster.RequiredAffinity: r.requiredWeight, cluster.RequiredAntiAffinity: 0, cluster.PreferredAffinity: term.Weight, cluster.PreferredAntiAffinity: -term.Weight,
	}[term.Role])
}

// pulls sums weights by node or, where nodes share domains, first by domain.
type pulls struct {
	byNode []int64
	// byDomain has a list for each of alike.Within, starting with a zero for NoDomain.
	byDomain [][]int64
	alike    rule.Likeness
}

func (p *pulls) add(c *rule.Cycle, key string, weight int64, pods nodeset.Counts) {
	if weight == 0 || len(pods.IDs()) == 0 {
		return
	}
	if p.byNode == nil {
		p.byNode, p.alike.Special = c.Int64s(), c.Set()
	}
	topology := c.Cluster.Topology(key)
	at := slices.Index(p.alike.Within, topology)
	if at < 0 && !topology.Solitary {
		at = len(p.byDomain)
		p.alike.Within, p.byDomain = append(p.alike.Within, topology), append(p.byDomain, make([]int64, 1+len(topology.Members)))
	}
	for id, count := range pods.All() {
		switch domain := topology.Domain[id]; {
		case domain == cluster.NoDomain:
		case at < 0:
			p.byNode[id] += weight * int64(count)
			p.alike.Special.Add(id)
		default:
			p.byDomain[at][domain-cluster.NoDomain] += weight * int64(count)
		}
	}
}

func (p *pulls) sum(nodes nodeset.Set) []int64 {
	for at, topology := range p.alike.Within {
		for id := range nodes.All() {
			p.byNode[id] += p.byDomain[at][topology.Domain[id]-cluster.NoDomain]
		}
	}
	return p.byNode
}
