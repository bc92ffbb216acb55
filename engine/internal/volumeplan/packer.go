package volumeplan

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// packer checks that the PVCs to provision on a node fit its capacities together.
// It keeps its buffers from one node to the next.
type packer struct {
	pvcs []*UnboundPVC // by class, the largest first
	bins []bin
	// steps is what is left of the search's budget.
	steps int
	// remaining holds the results of Remaining for segments with several capacities, for which it is costly.
	remaining map[*cluster.TopologySegment][]int64
}

type bin struct{ maxVolumeSize, free int64 }

func (b bin) holds(size int64) bool { return size <= b.maxVolumeSize && size <= b.free }

// maxSteps bounds the search, which is exponential at worst. Real pods need a handful of steps.
// Giving up proves nothing, so the PVCs then count as fitting.
const maxSteps = 4096

// check returns Fits, or the most basic of the ways in which capacity is short.
func (p *packer) check(node *cluster.Node, pvcs []UnboundPVC, choices []choice) Result {
	p.pvcs = p.pvcs[:0]
	var own sets.Set[cluster.Key] // being provisioned already, and so to count only once
	for i := range slices.Backward(pvcs) {
		pvc := &pvcs[i]
		if choices[i].capacity == nil || pvc.repeat {
			continue
		}
		p.pvcs = append(p.pvcs, pvc)
		if pvc.Selected {
			if own == nil {
				own = sets.New[cluster.Key]()
			}
			own.Insert(kinds.KeyOf(pvc.Object))
		}
	}
	slices.SortFunc(p.pvcs, func(a, b *UnboundPVC) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(b.size, a.size))
	})

	worst := Fits
	for rest := p.pvcs; len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Class == rest[0].Class {
			count++
		}
		result := p.checkClass(node, rest[:count], own)
		if result != Fits && (worst == Fits || result < worst) {
			worst = result
		}
		rest = rest[count:]
	}
	return worst
}

func (p *packer) checkClass(node *cluster.Node, pvcs []*UnboundPVC, own sets.Set[cluster.Key]) Result {
	class := pvcs[0].Class
	p.fill(node, class, func(segment *cluster.TopologySegment, i int) int64 {
		if len(segment.Capacities) == 1 {
			return segment.Capacities[0].Total - segment.ProvisioningWithout(own)
		}
		if p.remaining == nil {
			p.remaining = map[*cluster.TopologySegment][]int64{}
		}
		// own is the same on every node that gets this far, since selected PVCs allow only one.
		if p.remaining[segment] == nil {
			p.remaining[segment] = segment.Remaining(own)
		}
		return p.remaining[segment][i]
	})
	if p.mayFit(pvcs) {
		return Fits
	}
	p.fill(node, class, func(segment *cluster.TopologySegment, i int) int64 { return segment.Capacities[i].Total })
	switch {
	case !p.mayFit(pvcs[:1]):
		return CapacityTooSmall
	case !p.mayFit(pvcs):
		return CapacityExceeded
	default:
		return CapacityTaken
	}
}

// fill makes a bin of each of node's capacities of class.
func (p *packer) fill(node *cluster.Node, class string, free func(segment *cluster.TopologySegment, i int) int64) {
	p.bins = p.bins[:0]
	for _, segment := range node.Segments {
		if segment.Class != class {
			continue
		}
		for i, capacity := range segment.Capacities {
			p.bins = append(p.bins, bin{capacity.MaxVolumeSize, free(segment, i)})
		}
	}
}

// mayFit is false only if pvcs are proven not to fit the bins.
func (p *packer) mayFit(pvcs []*UnboundPVC) bool {
	var needed, free int64
	for _, pvc := range pvcs {
		needed = addSizes(needed, pvc.size)
	}
	for _, b := range p.bins {
		free = addSizes(free, max(b.free, 0))
	}
	p.steps = maxSteps + len(p.bins)
	return needed <= free && p.search(pvcs)
}

func (p *packer) search(pvcs []*UnboundPVC) bool {
	if len(pvcs) == 0 {
		return true
	}
	size := pvcs[0].size
	var failed bin // a bin just like the last that failed leads to the same dead end
	for i := range p.bins {
		if p.steps == 0 {
			return true
		}
		p.steps--
		b := &p.bins[i]
		if !b.holds(size) || size > 0 && *b == failed {
			continue
		}
		b.free -= size
		fits := p.search(pvcs[1:])
		b.free += size
		if fits {
			return true
		}
		failed = *b
	}
	return false
}

// addSizes adds sizes that are not negative, without overflow.
func addSizes(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
