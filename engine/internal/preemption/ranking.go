package preemption

import (
	"sync"
	"unsafe"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/resources"
)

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
	order nodeOrder
}

type rankingKey struct {
	priority   int32
	accounting feature.Accounting
	requests   string
}

// rankingFor returns a ranking that must not be read if the cycle is cancelled.
func rankingFor(c *rule.Cycle, victims *victimView, requests object.Amounts) *ranking {
	key := rankingKey{c.Pod.Priority, c.Features.Accounting(), requests.String()}
	view := cluster.Derive(c.Cluster, key, revision(c.Cluster), func() *ranking {
		nodes := c.Cluster.Capacity()
		return &ranking{
			requests:  requests,
			potential: make([]*potentialVictims, nodes),
			estimates: make([]estimate, nodes),
		}
	})
	view.refresh(c, victims)
	return view
}

// Bytes leaves out the potential victims, which the victimView counts.
func (r *ranking) Bytes() int {
	const perNode = 16 + int(unsafe.Sizeof(estimate{}))
	return 2*r.requests.Bytes() + perNode*len(r.estimates)
}

func (r *ranking) CatchUp(cluster.Revision) { r.current = false }

func (r *ranking) refresh(c *rule.Cycle, victims *victimView) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current {
		return
	}
	e := estimator{probe: resources.NewRoomProbe(c, r.requests)}
	changed, promising := c.Set(), c.Set()
	for i, potential := range victims.byNode {
		if potential == r.potential[i] {
			continue
		}
		if c.Cancelled() {
			break
		}
		id := nodeset.ID(i)
		changed.Add(id)
		r.potential[id] = potential
		r.estimates[id] = estimate{}
		if potential != nil {
			r.estimates[id] = e.estimate(c.Cluster.Node(id), potential)
			promising.Put(id, r.estimates[id].shortages == nil)
		}
	}
	r.order.update(changed, promising, func(id nodeset.ID) *cost { return &r.estimates[id].bound })
	r.current = !c.Cancelled()
}
