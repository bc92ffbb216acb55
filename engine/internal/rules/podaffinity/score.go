package podaffinity

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Score implements rule.Scorer. Each pod that a term matches, in either
// direction, adds the term's weight to its domain or takes it away.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	if r.ignoreExistingTerms && !slices.ContainsFunc(c.Pod.Terms, isPreferred) {
		return rule.Scores{}
	}
	var sums weightSums
	for _, term := range c.Pod.Terms {
		if isPreferred(term) && !c.Cancelled() {
			sums.add(c, term.TopologyKey, r.weightOf(term), c.Cluster.PodCounts(queryOf(term)))
		}
	}
	for held := range c.Cluster.TermsMatching(c.Pod.Pod) {
		if c.Cancelled() {
			return rule.Scores{}
		}
		sums.add(c, held.TopologyKey, r.weightOf(held.Term), held.Holders)
	}
	if sums.byNode == nil {
		return rule.Scores{}
	}

	return c.NormalizeAlike(c.Feasible, sums.alike, sums.total, func(value, lowest, highest int64) int64 {
		if highest == lowest {
			return 0
		}
		return int64(rule.MaxScore * (float64(value-lowest) / float64(highest-lowest)))
	})
}

func isPreferred(term *object.Term) bool {
	return term.Role == object.PreferredAffinity || term.Role == object.PreferredAntiAffinity
}

func (r *Rule) weightOf(term *object.Term) int64 {
	switch term.Role {
	case object.RequiredAffinity:
		return int64(r.hardAffinityWeight)
	case object.PreferredAffinity:
		return int64(term.Weight)
	case object.PreferredAntiAffinity:
		return -int64(term.Weight)
	default:
		return 0
	}
}

// weightSums adds up terms' weights by node or, where nodes share domains, first by domain.
type weightSums struct {
	byNode []int64
	// byDomain has a list for each of alike.Within, starting with a zero for NoDomain.
	byDomain [][]int64
	alike    rule.Likeness
}

func (w *weightSums) add(c *rule.Cycle, key string, weight int64, pods nodeset.Counts) {
	if weight == 0 || len(pods.IDs()) == 0 {
		return
	}
	if w.byNode == nil {
		w.byNode = c.Int64s()
		w.alike.Special = c.Set()
	}
	topology := c.Cluster.Topology(key)
	at := slices.Index(w.alike.Within, topology)
	if at < 0 && !topology.OneNodePerDomain {
		at = len(w.byDomain)
		w.alike.Within = append(w.alike.Within, topology)
		w.byDomain = append(w.byDomain, make([]int64, 1+len(topology.Members)))
	}
	for id, count := range pods.All() {
		switch domain := topology.Domain[id]; {
		case domain == cluster.NoDomain:
		case at < 0:
			w.byNode[id] += weight * int64(count)
			w.alike.Special.Add(id)
		default:
			w.byDomain[at][domain-cluster.NoDomain] += weight * int64(count)
		}
	}
}

// total returns a column with the whole sum of each of nodes.
func (w *weightSums) total(nodes nodeset.Set) []int64 {
	for at, topology := range w.alike.Within {
		for id := range nodes.All() {
			w.byNode[id] += w.byDomain[at][topology.Domain[id]-cluster.NoDomain]
		}
	}
	return w.byNode
}
