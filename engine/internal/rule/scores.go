package rule

import (
	"errors"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// MaxScore is the best that one rule can give, before its weight.
const MaxScore = 100

// Scores is one rule's rating of the feasible nodes. The zero value means that
// the rule has nothing to say about this pod.
type Scores struct {
	// ByNode is a column, of which only the feasible nodes' entries count,
	// though no entry may be above MaxScore.
	// If it is nil, every node has the score Uniform.
	ByNode  []uint8
	Uniform uint8
	// Given is false only in the zero value.
	Given bool
}

// Uniform gives every node the same score.
func Uniform(score uint8) Scores { return Scores{Uniform: score, Given: true} }

// ByNode gives each node its entry in column.
func ByNode(column []uint8) Scores { return Scores{ByNode: column, Given: true} }

// Of returns one node's score.
func (s Scores) Of(id nodeset.ID) int64 {
	if s.ByNode == nil {
		return int64(s.Uniform)
	}
	return int64(s.ByNode[id])
}

// Curve holds the score for each whole percentage of utilization.
type Curve [101]int64

// NewCurve joins the points of a configured shape with straight lines.
func NewCurve(shape []configv1.UtilizationShapePoint) (*Curve, error) {
	const highestPoint = 10
	if len(shape) == 0 {
		return nil, errors.New("shape: needs at least one point")
	}
	var curve Curve
	// Each point draws the line from the one before, and holds its score up to 100.
	fromX, fromY := int64(-1), int64(0)
	for i, point := range shape {
		x := int64(point.Utilization)
		y := int64(point.Score) * (MaxScore / highestPoint)
		if x <= fromX || x > 100 || y < 0 || y > MaxScore {
			return nil, errors.New("shape: utilization must rise within 0 to 100, and score lie within 0 to 10")
		}
		if i == 0 {
			fromY = y
		}
		for at := fromX + 1; at <= 100; at++ {
			curve[at] = fromY + (y-fromY)*(min(at, x)-fromX)/(x-fromX)
		}
		fromX, fromY = x, y
	}
	return &curve, nil
}

// At returns the score of using that much of capacity.
func (c *Curve) At(used, capacity int64) int64 {
	if capacity <= 0 || used > capacity {
		return c[100]
	}
	return c[min(max(used*100/capacity, 0), 100)]
}
