package rule

import (
	"errors"
	"math"
	"math/bits"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/nodeset"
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

// Normalize turns the raw values of some or all feasible nodes into scores,
// given the lowest and highest among them. Other nodes' scores mean nothing.
func (c *Cycle) Normalize(nodes nodeset.Set, raw []int64, scale func(value, lowest, highest int64) int64) Scores {
	lowest, highest := extremes(nodes, raw)
	if lowest > highest {
		return Uniform(0)
	}
	if lowest == highest && nodes.Len() == c.Feasible.Len() {
		return Uniform(uint8(scale(lowest, lowest, highest)))
	}
	known := scaleCache{scale: func(value int64) uint8 { return uint8(scale(min(max(value, lowest), highest), lowest, highest)) }}
	for slot, score := 0, known.scale(0); slot < len(known.scores); slot++ {
		known.scores[slot] = score
	}
	scores := c.Bytes()
	known.apply(scores, raw)
	return ByNode(scores)
}

func extremes(nodes nodeset.Set, raw []int64) (lowest, highest int64) {
	lowest, highest = math.MaxInt64, math.MinInt64
	for i, word := range nodes {
		block := raw[i*64:][:64]
		// Most nodes pass most filters, and a plain loop is several times quicker.
		if word == math.MaxUint64 && lowest <= highest {
			for _, value := range block {
				if uint64(value-lowest) > uint64(highest-lowest) {
					lowest, highest = min(lowest, value), max(highest, value)
				}
			}
			continue
		}
		for ; word != 0; word &= word - 1 {
			value := block[bits.TrailingZeros64(word)]
			lowest, highest = min(lowest, value), max(highest, value)
		}
	}
	return lowest, highest
}

// scaleCache divides once for each raw value, of which thousands of nodes share a few.
type scaleCache struct {
	scale  func(int64) uint8
	values [256]int64
	scores [256]uint8
}

func (c *scaleCache) apply(scores []uint8, raw []int64) {
	scores = scores[:len(raw)]
	for i, value := range raw {
		slot := uint64(value) * 0x9e3779b97f4a7c15 >> 56
		if c.values[slot] != value {
			c.values[slot], c.scores[slot] = value, c.scale(value)
		}
		scores[i] = c.scores[slot]
	}
}

// ShareOfHighest is the usual scale: the highest value scores MaxScore.
func ShareOfHighest(value, _, highest int64) int64 {
	if highest == 0 {
		return 0
	}
	return MaxScore * value / highest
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
	fromX, fromY := int64(-1), int64(0)
	for i, point := range shape {
		x, y := int64(point.Utilization), int64(point.Score)*(MaxScore/highestPoint)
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
