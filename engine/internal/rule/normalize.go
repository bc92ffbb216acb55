package rule

import (
	"math"
	"math/bits"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Scale turns a raw value into a score, given the lowest and highest values.
type Scale func(value, lowest, highest int64) int64

// ShareOfHighest is the usual scale: the highest value scores MaxScore.
func ShareOfHighest(value, _, highest int64) int64 {
	if highest == 0 {
		return 0
	}
	return MaxScore * value / highest
}

// Normalize turns the raw values of some or all feasible nodes into scores.
// Other nodes' scores mean nothing.
func (c *Cycle) Normalize(nodes nodeset.Set, raw []int64, scale Scale) Scores {
	return c.normalize(nodes, nodes, raw, scale, func(scores []uint8, cache *scaleCache) {
		for id, value := range raw[:len(scores)] {
			scores[id] = cache.of(value)
		}
	})
}

// Likeness says which nodes are sure to have equal raw values: those that are
// not Special, and that neither Levels nor a topology of Within tells apart.
type Likeness struct {
	Within  []*cluster.Topology
	Special nodeset.Set
	// Levels may be nil.
	Levels *nodeset.Levels
}

// NormalizeAlike is Normalize for a rule that counts pods by domain. Of
// thousands of nodes in a few zones it has only a sample measured: the special
// nodes, and one more of each zone and level.
func (c *Cycle) NormalizeAlike(
	nodes nodeset.Set, alike Likeness, measure func(sample nodeset.Set) []int64, scale Scale,
) Scores {
	if len(alike.Within) > 1 {
		return c.Normalize(nodes, measure(nodes), scale)
	}
	ordinary := c.Copy(nodes).Subtract(alike.Special)
	topology := c.Cluster.NoTopology()
	if len(alike.Within) == 1 {
		topology = alike.Within[0]
	}
	levels := []nodeset.Set{ordinary}
	if alike.Levels != nil {
		levels = alike.Levels.Sets
	}
	// For each level, representatives has one node for NoDomain, then one for each domain.
	perLevel := 1 + len(topology.Members)
	if len(levels) > 1 && len(levels)*perLevel > len(topology.Domain) {
		return c.Normalize(nodes, measure(nodes), scale)
	}
	representatives := make([]nodeset.ID, len(levels)*perLevel)
	sample := c.Copy(nodes).Intersect(alike.Special)
	choose := func(at int, id nodeset.ID, found bool) {
		if found {
			representatives[at] = id
			sample.Add(id)
		}
	}
	for level, members := range levels {
		onLevel := c.Copy(ordinary).Intersect(members)
		for domain, members := range topology.Members {
			id, found := onLevel.FirstOf(members)
			choose(level*perLevel+1+domain, id, found)
		}
		id, found := onLevel.Subtract(topology.Nodes).First()
		choose(level*perLevel, id, found)
		c.ReturnSets(1)
	}

	raw := measure(sample)
	return c.normalize(nodes, sample, raw, scale, func(scores []uint8, cache *scaleCache) {
		byClass := make([]uint8, len(representatives))
		for at, id := range representatives {
			byClass[at] = cache.of(raw[id])
		}
		fillByClass(scores, byClass, topology.Domain, alike.Levels, perLevel)
		for id := range sample.All() {
			scores[id] = cache.of(raw[id])
		}
	})
}

func fillByClass(scores, byClass []uint8, domains []int32, levels *nodeset.Levels, perLevel int) {
	domains = domains[:len(scores)]
	if levels == nil {
		for id, domain := range domains {
			scores[id] = byClass[domain-cluster.NoDomain]
		}
		return
	}
	column := levels.Column[:len(scores)]
	for id, domain := range domains {
		scores[id] = byClass[int(column[id])*perLevel+int(domain-cluster.NoDomain)]
	}
}

// normalize calls fill to write the scores of nodes, unless all are equal. Every
// raw value of nodes occurs among sample.
func (c *Cycle) normalize(nodes, sample nodeset.Set, raw []int64, scale Scale, fill func([]uint8, *scaleCache)) Scores {
	lowest, highest := extremes(sample, raw)
	if lowest > highest {
		return Uniform(0)
	}
	if lowest == highest && nodes.Len() == c.Feasible.Len() {
		return Uniform(uint8(scale(lowest, lowest, highest)))
	}
	cache := &c.scales
	cache.reset(func(value int64) uint8 { return uint8(scale(min(max(value, lowest), highest), lowest, highest)) })
	scores := c.Bytes()
	fill(scores, cache)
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

// scaleCache remembers recent results of a scale. Thousands of nodes share a few raw
// values, and a lookup is quicker than a division.
type scaleCache struct {
	scale  func(int64) uint8
	values [256]int64
	scores [256]uint8
}

func (c *scaleCache) reset(scale func(int64) uint8) {
	*c = scaleCache{scale: scale}
	ofZero := scale(0)
	for slot := range c.scores {
		c.scores[slot] = ofZero
	}
}

func (c *scaleCache) of(value int64) uint8 {
	slot := uint64(value) * 0x9e3779b97f4a7c15 >> 56
	if c.values[slot] != value {
		c.values[slot] = value
		c.scores[slot] = c.scale(value)
	}
	return c.scores[slot]
}
