package preemption

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/resources"
)

// maxInserts is up to how many nodes are quicker to insert than to sort with all the others.
const maxInserts = 256

// ranking is a view that orders nodes by their bounds, for one priority and one set of requests.
type ranking struct {
	requests object.Amounts

	mu sync.Mutex
	// current is set by refresh, after which nothing here changes until the cluster does.
	current bool
	// potential holds, by node, what estimates were made from.
	potential []*potentialVictims
	estimates []estimate
	// order lists the nodes where evictions can free enough, the lowest bound first.
	order []nodeset.ID
}

type rankingKey struct {
	priority int32
	requests string
}

// rankingFor returns a ranking that must not be read if the cycle is cancelled.
func rankingFor(c *rule.Cycle, requests object.Amounts) *ranking {
	key := rankingKey{c.Pod.Priority, requests.String()}
	view := cluster.Derive(c.Cluster, key, revision(c.Cluster), func() *ranking {
		nodes := c.Cluster.Capacity()
		return &ranking{requests: requests, potential: make([]*potentialVictims, nodes), estimates: make([]estimate, nodes)}
	})
	view.refresh(c)
	return view
}

// Bytes leaves out the potential victims, which the victimView counts.
func (r *ranking) Bytes() int {
	const perNode = 16 + int(unsafe.Sizeof(estimate{}))
	return 2*r.requests.Bytes() + perNode*len(r.estimates)
}

func (r *ranking) CatchUp(cluster.Revision) { r.current = false }

func (r *ranking) refresh(c *rule.Cycle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current {
		return
	}
	e := estimator{probe: resources.NewRoomProbe(c.Cluster, r.requests)}
	changed := c.Set()
	var promising []nodeset.ID
	for i, potential := range potentialVictimsByNode(c) {
		if potential == r.potential[i] {
			continue
		}
		if c.Cancelled() {
			break
		}
		id := nodeset.ID(i)
		changed.Add(id)
		r.potential[id] = potential
		if potential == nil {
			continue
		}
		var enough bool
		r.estimates[id], enough = e.estimate(c.Cluster.Node(id), potential)
		if enough {
			promising = append(promising, id)
		}
	}
	r.order = slices.DeleteFunc(r.order, changed.Has)
	r.insert(promising)
	r.current = !c.Cancelled()
}

func (r *ranking) insert(ids []nodeset.ID) {
	byBound := func(a, b nodeset.ID) int { return r.estimates[a].bound.compare(&r.estimates[b].bound) }
	if len(ids) > maxInserts {
		r.order = append(r.order, ids...)
		slices.SortFunc(r.order, byBound)
		return
	}
	for _, id := range ids {
		at, _ := slices.BinarySearchFunc(r.order, id, byBound)
		r.order = slices.Insert(r.order, at, id)
	}
}
