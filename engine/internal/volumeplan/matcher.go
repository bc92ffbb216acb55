package volumeplan

import (
	"context"
	"sort"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
)

// matcher hands out the existing volumes that one node reaches.
type matcher struct {
	ctx context.Context
	// alone says that there is only one PVC, so that nothing it takes has to be noted.
	alone bool
	node  *cluster.Node
	exact bool

	taken map[*object.Volume]bool
	// cursors say where in a segment the last search by each filter stopped. What lies before is taken, unsuitable, or
	// too small for a PVC of that size.
	cursors map[search]cursor
	// found holds the results of searching large segments, which are the same for every node.
	found map[searchFrom]int
}

type search struct {
	filter  *volumeFilter
	segment *cluster.TopologySegment
}

type cursor struct {
	at   int
	size int64
}

type searchFrom struct {
	search
	from int
}

// start takes back all volumes, and turns to node.
func (m *matcher) start(node *cluster.Node, exact bool) {
	m.node = node
	m.exact = exact
	clear(m.taken)
	clear(m.cursors)
}

// take returns the volume for pvc, or nil. Later calls do not get the same one.
func (m *matcher) take(pvc *UnboundPVC) *object.Volume {
	if m.taken == nil && !m.alone {
		m.taken = map[*object.Volume]bool{}
		m.cursors = map[search]cursor{}
	}
	volume := m.find(pvc)
	if volume != nil && !m.alone {
		m.taken[volume] = true
	}
	return volume
}

func (m *matcher) find(pvc *UnboundPVC) (best *object.Volume) {
	for _, volume := range pvc.preBound {
		if !pvc.acceptsPreBound(volume) || m.taken[volume] {
			continue
		}
		// A PVC with a pre-bound volume takes no other.
		if volume.Affinity.Selector(m.exact).Matches(m.node.Node) {
			return volume
		}
		return nil
	}
	unseen := cluster.MatchExactOnly
	if m.exact {
		unseen = cluster.MatchLabelsOnly
	}
	for _, segment := range m.node.Segments {
		if len(segment.Volumes) == 0 || segment.Class != pvc.Class || segment.Match == unseen {
			continue
		}
		volume := m.smallestIn(segment, pvc)
		if volume != nil && (best == nil || cluster.CompareVolumes(volume, best) < 0) {
			best = volume
		}
	}
	return best
}

// smallestIn returns the first of segment's volumes that suits pvc and is not taken.
func (m *matcher) smallestIn(segment *cluster.TopologySegment, pvc *UnboundPVC) *object.Volume {
	volumes := segment.Volumes
	key := search{pvc.volumeFilter, segment}
	at := sort.Search(len(volumes), func(i int) bool { return volumes[i].Size >= pvc.size })
	if last := m.cursors[key]; last.size <= pvc.size {
		at = max(at, last.at)
	}
	at = m.nextMatch(key, at)
	for at < len(volumes) && m.taken[volumes[at]] {
		at++
		if at < len(volumes) && !m.taken[volumes[at]] {
			at = m.nextMatch(key, at)
		}
	}
	if !m.alone {
		m.cursors[key] = cursor{at, pvc.size}
	}
	if at == len(volumes) {
		return nil
	}
	return volumes[at]
}

// nextMatch returns the first position, not before from, of a volume that the filter matches, or else the end.
func (m *matcher) nextMatch(key search, from int) int {
	const short = 8
	volumes := key.segment.Volumes
	at := from
	for ; at < min(from+short, len(volumes)); at++ {
		if key.filter.matches(volumes[at]) {
			return at
		}
	}
	if at == len(volumes) || m.ctx.Err() != nil {
		return len(volumes)
	}
	if known, ok := m.found[searchFrom{key, from}]; ok {
		return known
	}
	for at < len(volumes) && !key.filter.matches(volumes[at]) {
		at++
	}
	if m.found == nil {
		m.found = map[searchFrom]int{}
	}
	m.found[searchFrom{key, from}] = at
	return at
}
