package engine

import (
	"context"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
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
// zero means all. With breakdown, each score lists its rules.
func (e *Engine) Score(ctx context.Context, q Query, limit int, breakdown bool) (Ranking, error) {
	return decide(ctx, e, q, func(c *cycle) Ranking {
		return Ranking{Scores: c.rank(limit, breakdown), Summary: c.summary()}
	})
}

func (c *cycle) rank(limit int, breakdown bool) []NodeScore {
	if c.Feasible.Empty() {
		return nil
	}
	sheet := c.score()
	best := sheet.best(c.Feasible, limit)
	scores := make([]NodeScore, len(best))
	for i, node := range best {
		scores[i] = NodeScore{Node: c.Cluster.Node(node.id).Name, Total: node.total}
		if breakdown {
			scores[i].Rules = map[string]int64{}
			for at, scorer := range c.profile.Scorers {
				if sheet.byRule[at].Given {
					scores[i].Rules[scorer.Name()] = scorer.Weight * sheet.byRule[at].Of(node.id)
				}
			}
		}
	}
	return scores
}

func (c *cycle) score() *scoreSheet {
	c.scoreErr = c.checkScoredSelectors()
	sheet := &scoreSheet{
		byRule:     make([]rule.Scores, len(c.profile.Scorers)),
		columns:    make([]weightedColumn, 0, len(c.profile.Scorers)),
		podHash:    cluster.Hash(c.Pod.String()),
		nameHashes: c.Cluster.NameHashes(),
	}
	for i, scorer := range c.profile.Scorers {
		if c.Cancelled() {
			break
		}
		scores := scorer.Score(&c.Cycle)
		sheet.byRule[i] = scores
		switch {
		case scores.ByNode == nil:
			sheet.common += scorer.Weight * int64(scores.Uniform)
		case scorer.Weight > 0:
			sheet.columns = append(sheet.columns, weightedColumn{scores: scores.ByNode, weight: scorer.Weight})
		default:
			// kube-scheduler allows a negative weight. Columns only add, so turn it over.
			reversed := c.Bytes()
			for id, score := range scores.ByNode {
				reversed[id] = rule.MaxScore - score
			}
			sheet.common += scorer.Weight * rule.MaxScore
			sheet.columns = append(sheet.columns, weightedColumn{scores: reversed, weight: -scorer.Weight})
		}
	}
	return sheet
}
