package volumeplan

import (
	"context"
	"math"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Result is how a pod's unbound PVCs fare on one node.
type Result uint8

// NoVolume and NoSpace are kube-scheduler's failures. Only an exact planner finds the later ones.
const (
	Fits Result = iota
	// NoVolume means that a PVC finds no volume and cannot have one made.
	NoVolume
	// NoSpace means that no CSIStorageCapacity admits a volume of a PVC's size.
	NoSpace
	// PinnedElsewhere means that the only volumes on offer name other nodes.
	PinnedElsewhere
	// CapacityTooSmall means that a PVC is within maximumVolumeSize but not within capacity.
	CapacityTooSmall
	// CapacityExceeded means that the PVCs fit the capacities one by one, but not together.
	CapacityExceeded
	// CapacityTaken means that PVCs which are being provisioned leave too little.
	CapacityTaken
	resultCount
)

// bindable reports whether every PVC has a volume or a provisioner, even if capacity is in doubt.
func (r Result) bindable() bool { return r != NoVolume && r != NoSpace && r != PinnedElsewhere }

// choice is where one PVC's volume comes from. With neither field, it is provisioned whatever the capacity.
type choice struct {
	volume   *object.Volume
	capacity *cluster.StorageCapacity
}

// solver serves PVCs on one node after another. It is valid until the cluster changes, or its context ends.
type solver struct {
	pvcs  []UnboundPVC
	exact bool
	// unusual says that a PVC is listed twice or has a pre-bound volume, either of which kube-scheduler may misjudge.
	unusual bool

	choices []choice // for the last node solved, by PVC
	matcher matcher
	packer  packer

	// Buffers that are kept from one node to the next.
	usage   map[string]usage
	drivers []object.DriverRef
}

func newSolver(ctx context.Context, pvcs []UnboundPVC, exact bool) *solver {
	return &solver{
		pvcs:    pvcs,
		exact:   exact,
		unusual: slices.ContainsFunc(pvcs, func(pvc UnboundPVC) bool { return pvc.repeat || len(pvc.preBound) > 0 }),
		choices: make([]choice, len(pvcs)),
		matcher: matcher{ctx: ctx, alone: len(pvcs) == 1},
	}
}

// outcome solves node. The list of drivers is valid until the next call.
func (s *solver) outcome(node *cluster.Node, curve *rule.Curve) outcome {
	solved := outcome{result: s.solve(node)}
	if solved.result.bindable() && curve != nil {
		solved.score = s.score(curve)
	}
	if solved.result.bindable() && s.exact {
		solved.drivers = s.chosenDrivers()
	}
	return solved
}

// solve judges node as kube-scheduler would and then, if exact, as the kubelet and the drivers will.
func (s *solver) solve(node *cluster.Node) Result {
	result := s.choose(node, false)
	if result != Fits || !s.exact {
		return result
	}
	namesNodes := func(segment *cluster.TopologySegment) bool { return segment.Match != cluster.MatchAlways }
	if (s.unusual || slices.ContainsFunc(node.Segments, namesNodes)) && s.choose(node, true) != Fits {
		return PinnedElsewhere
	}
	return s.packer.check(node, s.pvcs, s.choices)
}

// choose gives each PVC the smallest volume that suits it, and provisions the rest.
func (s *solver) choose(node *cluster.Node, exact bool) Result {
	for i := 0; i < len(s.pvcs) && s.pvcs[i].Selected; i++ {
		if s.pvcs[i].SelectedNode != node.Name {
			return NoVolume
		}
	}
	s.matcher.start(node, exact)
	var previous *UnboundPVC // the last one to be provisioned, from capacity
	var capacity *cluster.StorageCapacity
	for i := range s.pvcs {
		pvc := &s.pvcs[i]
		s.choices[i] = choice{}
		if pvc.repeat && exact {
			continue
		}
		if !pvc.Selected {
			s.choices[i].volume = s.matcher.take(pvc)
		}
		if s.choices[i].volume != nil {
			continue
		}
		sameClass := previous != nil && previous.provisioner == pvc.provisioner
		if !sameClass && (pvc.provisioner.driver.Name == "" || !pvc.provisioner.allowedTopologies.Matches(node.Node)) {
			return NoVolume
		}
		switch {
		case !pvc.needsCapacity:
			capacity = nil
		case sameClass && capacity != nil && previous.size <= pvc.size && pvc.size <= capacity.MaxVolumeSize:
			// The best capacity for a smaller PVC is still the best.
		default:
			capacity = findCapacity(pvc, node)
		}
		if pvc.needsCapacity && capacity == nil {
			return NoSpace
		}
		s.choices[i].capacity = capacity
		previous = pvc
	}
	return Fits
}

// findCapacity returns the largest capacity that admits pvc, where kube-scheduler takes any.
func findCapacity(pvc *UnboundPVC, node *cluster.Node) (best *cluster.StorageCapacity) {
	for _, segment := range node.Segments {
		if segment.Class != pvc.Class {
			continue
		}
		for i := range segment.Capacities {
			capacity := &segment.Capacities[i]
			if capacity.MaxVolumeSize >= pvc.size && (best == nil || capacity.Scored > best.Scored) {
				best = capacity
			}
		}
	}
	return best
}

// chosenDrivers lists the CSI drivers behind the last choices. A driver may come more than once.
func (s *solver) chosenDrivers() []object.DriverRef {
	s.drivers = s.drivers[:0]
	for i, chosen := range s.choices {
		driver := s.pvcs[i].provisioner.driver
		if chosen.volume != nil {
			driver = chosen.volume.Disk.Driver()
		}
		if driver.Name != "" && !s.pvcs[i].repeat {
			s.drivers = append(s.drivers, driver)
		}
	}
	return slices.Compact(s.drivers)
}

// usage is what the PVCs of one class request, and what they are offered.
type usage struct{ requested, offered int64 }

// score rates the last choices: the mean, over classes, of how full they leave the volumes or, if no PVC gets an
// existing one, the capacities.
func (s *solver) score(curve *rule.Curve) uint8 {
	if s.usage == nil {
		s.usage = map[string]usage{}
	}
	clear(s.usage)
	static := slices.ContainsFunc(s.choices, func(c choice) bool { return c.volume != nil })
	for i, chosen := range s.choices {
		pvc := &s.pvcs[i]
		switch {
		case chosen.volume != nil:
			class := chosen.volume.Spec.StorageClassName
			sum := s.usage[class]
			s.usage[class] = usage{sum.requested + pvc.size, sum.offered + chosen.volume.Size}
		case chosen.capacity != nil && !static:
			s.usage[pvc.scoredClass] = usage{s.usage[pvc.scoredClass].requested + pvc.size, chosen.capacity.Scored}
		}
	}
	if len(s.usage) == 0 {
		return 0
	}
	var total int64
	for _, sum := range s.usage {
		total += curve.At(sum.requested, sum.offered)
	}
	return uint8(math.Round(float64(total) / float64(len(s.usage))))
}
