package volumeplan

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// packer checks that the claims to provision on a node fit its pools together.
// It keeps its buffers from one node to the next.
type packer struct {
	claims []*Want // largest first
	bins   []bin
	steps  int
}

type bin struct {
	class   string
	largest int64
	room    int64
}

// maxSteps bounds the search, which is exponential at worst. Real pods need a
// handful of steps; past the bound, the claims count as not fitting.
const maxSteps = 4096

func (p *packer) check(node *cluster.Node, wants []Want, choices []choice) Verdict {
	p.claims = p.claims[:0]
	var own []cluster.Key // already among the promises, and so to count only once
	for i := range slices.Backward(wants) {
		if want := &wants[i]; choices[i].pool != nil && !want.repeat {
			p.claims = append(p.claims, want)
			if want.Selected {
				own = append(own, kinds.KeyOf(want.Claim))
			}
		}
	}
	if len(p.claims) == 0 {
		return Fits
	}

	p.fill(node, func(segment *cluster.TopologySegment, pool int) int64 {
		if own != nil {
			return segment.RoomWithout(own)[pool]
		}
		return segment.Room[pool]
	})
	if p.packs(p.claims) {
		return Fits
	}
	p.fill(node, func(segment *cluster.TopologySegment, pool int) int64 { return segment.Capacities[pool].Capacity })
	for i := range p.claims {
		if !p.packs(p.claims[i : i+1]) {
			return PoolTooSmall
		}
	}
	if !p.packs(p.claims) {
		return ClaimsExceedPools
	}
	return SpacePromised
}

func (p *packer) fill(node *cluster.Node, room func(segment *cluster.TopologySegment, pool int) int64) {
	p.bins = p.bins[:0]
	for _, segment := range node.Segments {
		for i, pool := range segment.Capacities {
			p.bins = append(p.bins, bin{segment.Class, pool.Largest, room(segment, i)})
		}
	}
}

func (p *packer) packs(claims []*Want) bool {
	p.steps = 0
	return p.search(claims)
}

func (p *packer) search(claims []*Want) bool {
	if len(claims) == 0 {
		return true
	}
	want := claims[0]
	for i := range p.bins {
		b := &p.bins[i]
		// A bin just like an earlier one leads to the same dead end.
		if b.class != want.Class || min(b.largest, b.room) < want.Size || slices.Contains(p.bins[:i], *b) {
			continue
		}
		if p.steps++; p.steps > maxSteps {
			return false
		}
		b.room -= want.Size
		fits := p.search(claims[1:])
		b.room += want.Size
		if fits {
			return true
		}
	}
	return false
}
