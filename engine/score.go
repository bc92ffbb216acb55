package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-sched/berth/engine/cluster"
	"github.com/berth-sched/berth/engine/nodeset"
	"github.com/berth-sched/berth/engine/rule"
)

// Ranking lists feasible nodes, best first.
type Ranking struct {
	Scores  []NodeScore
	Summary string
}

// NodeScore is one node's total, and on request each rule's weighted share.
type NodeScore struct {
	Node  string
	Total int64
	Rules map[string]int64
}

// Score filters, scores every feasible node and returns the best limit of them;
// zero means all.
func (e *Engine) Score(q Query, limit int, breakdown bool) (Ranking, error) {
	return decide(e, q, func(c *cycle) Ranking { return Ranking{c.rank(limit, breakdown), c.summary()} })
}

func (c *cycle) rank(limit int, breakdown bool) []NodeScore {
	if c.Feasible.Empty() {
		return nil
	}
	sheet := c.score()
	ids := sheet.best(c.FeasibleIDs, limit)
	scores := make([]NodeScore, len(ids))
	for i, id := range ids {
		scores[i] = NodeScore{Node: c.Cluster.Node(id).Name, Total: sheet.common + sheet.totals[id]}
		if breakdown {
			scores[i].Rules = map[string]int64{}
			for at, scorer := range c.profile.scorers {
				if sheet.byRule[at].Given {
					scores[i].Rules[scorer.Name()] = scorer.weight * sheet.byRule[at].Of(id)
				}
			}
		}
	}
	return scores
}

// scoreSheet holds the scores of one cycle. A node's total is common + totals[id].
type scoreSheet struct {
	byRule []rule.Scores
	common int64
	totals []int64

	podHash    uint64
	nameHashes []uint64
}

func (c *cycle) score() scoreSheet {
	c.FeasibleIDs = c.List(c.Feasible)
	sheet := scoreSheet{
		byRule: make([]rule.Scores, len(c.profile.scorers)), totals: c.Int64s(),
		podHash: cluster.Hash(c.Pod.String()), nameHashes: c.Cluster.NameHashes(),
	}
	for i, scorer := range c.profile.scorers {
		scores := scorer.Score(&c.Cycle)
		sheet.byRule[i] = scores
		if scores.ByNode == nil {
			sheet.common += scorer.weight * int64(scores.Uniform)
			continue
		}
		totals, weight := sheet.totals[:len(scores.ByNode)], scorer.weight
		for id, score := range scores.ByNode {
			totals[id] += weight * int64(score)
		}
	}
	return sheet
}

// luck breaks ties. It mixes both hashes, so each pod orders the nodes anew.
func (s *scoreSheet) luck(id nodeset.ID) uint64 {
	mixed := (s.podHash ^ s.nameHashes[id]) * 0x9e3779b97f4a7c15
	return (mixed ^ mixed>>32) * 0xd6e8feb86659fd93
}

func (s *scoreSheet) winner(ids []nodeset.ID) (winner nodeset.ID) {
	highest, luckiest := int64(math.MinInt64), uint64(0)
	for _, id := range ids {
		if total := s.totals[id]; total >= highest {
			if luck := s.luck(id); total > highest || luck > luckiest {
				winner, highest, luckiest = id, total, luck
			}
		}
	}
	return winner
}

// best returns the first limit of ids in rank order; zero means all.
func (s *scoreSheet) best(ids []nodeset.ID, limit int) []nodeset.ID {
	if limit == 1 {
		return []nodeset.ID{s.winner(ids)}
	}
	order := func(a, b nodeset.ID) int {
		if s.totals[a] != s.totals[b] {
			return cmp.Compare(s.totals[b], s.totals[a])
		}
		return cmp.Compare(s.luck(b), s.luck(a))
	}
	if limit <= 0 || limit > len(ids)/4 {
		ids = slices.SortedFunc(slices.Values(ids), order)
		return ids[:min(cmp.Or(max(limit, 0), len(ids)), len(ids))]
	}
	top := make([]nodeset.ID, 0, limit+1)
	for _, id := range ids {
		if len(top) < limit || order(id, top[limit-1]) < 0 {
			at, _ := slices.BinarySearchFunc(top, id, order)
			top = slices.Insert(top, at, id)[:min(len(top)+1, limit)]
		}
	}
	return top
}
