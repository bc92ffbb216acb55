package podaffinity

import (
	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/nodeset"
	"github.com/berth-sched/berth/engine/rule"
)

// Score implements rule.Scorer. Each pod that a term matches, in either
// direction, adds the term's weight to its domain or takes it away.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	if r.ownTermsFirst && !hasTerm(c.Pod.Pod, cluster.Prefers, every) && !hasTerm(c.Pod.Pod, cluster.Avoids, every) {
		return rule.Scores{}
	}
	var pulls pulls
	for _, term := range c.Pod.Terms {
		if term.Role == cluster.Prefers || term.Role == cluster.Avoids {
			pulls.add(c, term.TopologyKey, r.weightOf(term), c.Cluster.Tally(queryOf(term)))
		}
	}
	for held := range c.Cluster.TermsAbout(c.Pod.Pod) {
		pulls.add(c, held.TopologyKey, r.weightOf(held.Term), held.Holders)
	}
	if len(pulls) == 0 {
		return rule.Scores{}
	}

	raw := c.Int64s()
	for _, p := range pulls {
		domains := p.topology.Domain
		for _, id := range c.FeasibleIDs {
			if domain := domains[id]; domain != cluster.NoDomain {
				raw[id] += p.byDomain[domain]
			}
		}
	}
	return c.Normalize(c.FeasibleIDs, raw, func(value, lowest, highest int64) int64 {
		if highest == lowest {
			return 0
		}
		return int64(rule.MaxScore * (float64(value-lowest) / float64(highest-lowest)))
	})
}

func (r *Rule) weightOf(term *cluster.Term) int64 {
	return int64([...]int32{
		cluster.Requires: r.requiredWeight, cluster.Forbids: 0, cluster.Prefers: term.Weight, cluster.Avoids: -term.Weight,
	}[term.Role])
}

// pulls sums weights by domain, with one entry for each topology key.
type pulls []pull

type pull struct {
	key      string
	topology *cluster.Topology
	byDomain []int64
}

func (p *pulls) add(c *rule.Cycle, key string, weight int64, pods nodeset.Counts) {
	if weight == 0 || len(pods.IDs()) == 0 {
		return
	}
	at := 0
	for at < len(*p) && (*p)[at].key != key {
		at++
	}
	if at == len(*p) {
		*p = append(*p, pull{key, c.Cluster.Topology(key), c.Int64s()})
	}
	domains, byDomain := (*p)[at].topology.Domain, (*p)[at].byDomain
	for id, count := range pods.All() {
		if domain := domains[id]; domain != cluster.NoDomain {
			byDomain[domain] += weight * int64(count)
		}
	}
}
