package volumeplan

import (
	"math"
	"slices"
	"sort"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Verdict is how a pod's unbound claims fare on one node.
type Verdict uint8

// The first two failures are kube-scheduler's. The rest are placements that it
// would make although the pod could never start.
const (
	Fits Verdict = iota
	// NoVolume means that a claim finds no volume and cannot have one made.
	NoVolume
	// NoSpace means that no pool admits a volume of a claim's size.
	NoSpace
	// PinnedElsewhere means that the only volumes on offer name other nodes.
	PinnedElsewhere
	// PoolTooSmall means that a claim is within maximumVolumeSize but not capacity.
	PoolTooSmall
	// ClaimsExceedPools means that the claims fit the pools one by one, but not together.
	ClaimsExceedPools
	// SpacePromised means that claims being provisioned leave too little.
	SpacePromised
	statuses
)

// choice is where one claim's volume comes from. With neither field, it is
// provisioned without regard to pools.
type choice struct {
	volume *cluster.Volume
	pool   *cluster.StorageCapacity
}

// solver serves wants on one node after another. It is valid until the cluster changes.
type solver struct {
	wants []Want
	// careful adds VolumeSafety's checks.
	careful bool

	choices []choice // for the last node solved, by want
	// exact is set while volumes' node affinity is read in full.
	exact      bool
	shortlists map[shortlistKey][]*cluster.Volume
	packer     packer
}

func newSolver(wants []Want, careful bool) *solver {
	return &solver{wants: wants, careful: careful, choices: make([]choice, len(wants)), shortlists: map[shortlistKey][]*cluster.Volume{}}
}

// solve judges node as kube-scheduler would and then, if careful, as the
// kubelet and the drivers will.
func (s *solver) solve(node *cluster.Node) Verdict {
	s.exact = false
	if verdict := s.choose(node); verdict != Fits || !s.careful {
		return verdict
	}
	if s.exact = true; s.readingsDiffer(node) && s.choose(node) != Fits {
		return PinnedElsewhere
	}
	return s.packer.check(node, s.wants, s.choices)
}

func (s *solver) readingsDiffer(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Segments, func(segment *cluster.TopologySegment) bool { return segment.Reading != cluster.EitherReading }) ||
		slices.ContainsFunc(s.wants, func(w Want) bool { return w.repeat || len(w.Reserved) > 0 })
}

// choose gives each claim the smallest volume that suits it, and provisions the rest.
func (s *solver) choose(node *cluster.Node) Verdict {
	clear(s.choices)
	for i := range s.wants {
		switch want := &s.wants[i]; {
		case want.Selected && want.SelectedNode != node.Name:
			return NoVolume
		case !want.Selected && (!want.repeat || !s.exact):
			s.choices[i].volume = s.findVolume(i, node)
		}
	}
	for i := range s.wants {
		want := &s.wants[i]
		if s.choices[i].volume != nil || want.repeat && s.exact {
			continue
		}
		if !want.Provisions || !want.Topology.Matches(node.Node) {
			return NoVolume
		}
		if want.Metered {
			if s.choices[i].pool = findPool(want, node); s.choices[i].pool == nil {
				return NoSpace
			}
		}
	}
	return Fits
}

func (s *solver) taken(volume *cluster.Volume) bool {
	return slices.ContainsFunc(s.choices, func(c choice) bool { return c.volume == volume })
}

func (s *solver) findVolume(i int, node *cluster.Node) (best *cluster.Volume) {
	want := &s.wants[i]
	for _, volume := range want.Reserved {
		if want.holds(volume) && !s.taken(volume) {
			// A claim with a volume set aside takes no other.
			if s.exact && volume.Reach.Exact.Matches(node.Node) || !s.exact && volume.Reach.ByLabels.Matches(node.Node) {
				return volume
			}
			return nil
		}
	}
	unseen := cluster.ExactOnly
	if s.exact {
		unseen = cluster.ByLabelsOnly
	}
	for _, segment := range node.Segments {
		if segment.Class != want.Class || segment.Reading == unseen {
			continue
		}
		for _, volume := range s.shortlist(i, segment) {
			if want.Accepts(volume) && !s.taken(volume) {
				if best == nil || cluster.CompareVolumes(volume, best) < 0 {
					best = volume
				}
				break
			}
		}
	}
	return best
}

type shortlistKey struct {
	want    int
	segment *cluster.TopologySegment
}

// shortlist returns the site's volumes that want i could end up with, in order.
// A large site is searched once, not once for each of its nodes.
func (s *solver) shortlist(i int, segment *cluster.TopologySegment) []*cluster.Volume {
	const small = 8
	if len(segment.Volumes) <= small {
		return segment.Volumes
	}
	key, want := shortlistKey{i, segment}, &s.wants[i]
	list, known := s.shortlists[key]
	if !known {
		first := sort.Search(len(segment.Volumes), func(at int) bool { return segment.Volumes[at].Size >= want.Size })
		for _, volume := range segment.Volumes[first:] {
			if len(list) > i {
				break // earlier wants can take at most i of them
			}
			if want.Accepts(volume) {
				list = append(list, volume)
			}
		}
		s.shortlists[key] = list
	}
	return list
}

// findPool returns the largest pool that admits the claim, where kube-scheduler takes any.
func findPool(want *Want, node *cluster.Node) (best *cluster.StorageCapacity) {
	for _, segment := range node.Segments {
		if segment.Class != want.Class {
			continue
		}
		for i := range segment.Capacities {
			if pool := &segment.Capacities[i]; pool.Largest >= want.Size && (best == nil || pool.Scored > best.Scored) {
				best = pool
			}
		}
	}
	return best
}

// score rates the last choices: the mean, over classes, of how full they leave
// the volumes or, if no claim gets an existing one, the pools.
func (s *solver) score(curve *rule.Curve) uint8 {
	type use struct {
		class              string
		requested, offered int64
	}
	uses := make([]use, 0, 4)
	useOf := func(class string) *use {
		at := slices.IndexFunc(uses, func(u use) bool { return u.class == class })
		if at < 0 {
			at, uses = len(uses), append(uses, use{class: class})
		}
		return &uses[at]
	}
	static := slices.ContainsFunc(s.choices, func(c choice) bool { return c.volume != nil })
	for i, c := range s.choices {
		switch {
		case c.volume != nil:
			u := useOf(c.volume.Spec.StorageClassName)
			u.requested, u.offered = u.requested+s.wants[i].Size, u.offered+c.volume.Size
		case c.pool != nil && !static:
			u := useOf(s.wants[i].scoredClass)
			u.requested, u.offered = u.requested+s.wants[i].Size, c.pool.Scored
		}
	}
	if len(uses) == 0 {
		return 0
	}
	var sum int64
	for _, u := range uses {
		sum += curve.At(u.requested, u.offered)
	}
	return uint8(math.Round(float64(sum) / float64(len(uses))))
}
