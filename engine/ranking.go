package engine

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// scoreSheet holds the scores of one cycle, and finds the best nodes in them.
type scoreSheet struct {
	byRule []rule.Scores
	// common is what every node gets, and columns what tells them apart.
	common  int64
	columns []weightedColumn

	// These break ties.
	podHash    uint64
	nameHashes []uint64
}

type weightedColumn struct {
	scores []uint8
	weight int64
	// coarse is the weight in units of the cutoff's scale, rounded up.
	coarse uint64
}

func (s *scoreSheet) total(id nodeset.ID) int64 {
	total := s.common
	for i := range s.columns {
		total += s.columns[i].weight * int64(s.columns[i].scores[id])
	}
	return total
}

// tieBreak breaks ties. It mixes both hashes, so each pod orders the nodes anew.
func (s *scoreSheet) tieBreak(id nodeset.ID) uint64 {
	mixed := (s.podHash ^ s.nameHashes[id]) * 0x9e3779b97f4a7c15
	return (mixed ^ mixed>>32) * 0xd6e8feb86659fd93
}

type ranked struct {
	id       nodeset.ID
	total    int64
	tieBreak uint64
}

func bestFirst(a, b ranked) int {
	if a.total != b.total {
		return cmp.Compare(b.total, a.total)
	}
	return cmp.Compare(b.tieBreak, a.tieBreak)
}

// best returns the first limit of nodes in rank order; zero means all.
func (s *scoreSheet) best(nodes nodeset.Set, limit int) []ranked {
	if count := nodes.Len(); limit <= 0 || limit > count {
		limit = count
	}
	cutoff := s.newCutoff()
	// top holds the nodes that may yet win. Whenever it is full, the worse half
	// goes, and the last that stays is the threshold that later nodes must reach.
	top := make([]ranked, 0, 2*limit)
	threshold := ranked{total: s.common}
	trim := func() {
		slices.SortFunc(top, bestFirst)
		top = top[:min(limit, len(top))]
	}
	// The set has a bit for each node. The outer loop takes it a byte at a time: the eight nodes from
	// first on. The inner one visits those of them that pass the cutoff.
	for i, word := range nodes {
		for first := i * 64; word != 0; first, word = first+8, word>>8 {
			if uint8(word) == 0 {
				continue
			}
			passing := uint8(word) & cutoff.passes(first)
			for id := nodeset.ID(first); passing != 0; id, passing = id+1, passing>>1 {
				if passing&1 == 0 {
					continue
				}
				node := ranked{id, s.total(id), s.tieBreak(id)}
				if node.total < threshold.total || node.total == threshold.total && node.tieBreak < threshold.tieBreak {
					continue
				}
				top = append(top, node)
				if len(top) == cap(top) {
					trim()
					threshold = top[limit-1]
					cutoff.raise(threshold.total - s.common)
				}
			}
		}
	}
	trim()
	return top
}

// cutoff rules out nodes that cannot reach a total, eight at a time, by adding up
// their scores side by side in 16-bit lanes. Large weights are scaled down and
// rounded up, so it may pass a node needlessly but never drops one.
type cutoff struct {
	columns []weightedColumn
	scale   int64
	// offset, in each lane, carries a sum that reaches the threshold into the lane's top bit.
	offset uint64
}

const (
	everyLane = 0x0001_0001_0001_0001
	laneTop   = 0x8000
	// Scores of 100 at this much weight in all, plus the rounding, fit below laneTop.
	maxCoarseWeight = 256
)

func (s *scoreSheet) newCutoff() cutoff {
	var weights int64
	for _, column := range s.columns {
		weights += column.weight
	}
	scale := 1 + weights/maxCoarseWeight
	for i := range s.columns {
		s.columns[i].coarse = uint64((s.columns[i].weight + scale - 1) / scale)
	}
	return cutoff{s.columns, scale, laneTop * everyLane}
}

// raise sets the total that nodes must reach.
func (s *cutoff) raise(threshold int64) { s.offset = uint64(laneTop-threshold/s.scale) * everyLane }

// passes has a bit set for each of the eight nodes from first on that may reach the threshold.
func (s *cutoff) passes(first int) uint8 {
	const lowBytes = 0xff * everyLane
	even, odd := s.offset, s.offset
	for i := range s.columns {
		scores := binary.LittleEndian.Uint64(s.columns[i].scores[first:])
		weight := s.columns[i].coarse
		even += (scores & lowBytes) * weight
		odd += ((scores >> 8) & lowBytes) * weight
	}
	// Lane k now has nodes 2k and 2k+1 in its two low bits. Gather those pairs.
	pairs := even>>15&everyLane | odd>>14&(2*everyLane)
	return uint8(pairs | pairs>>14 | pairs>>28 | pairs>>42)
}
