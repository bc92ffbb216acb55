package dynamicresources

import (
	"fmt"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// outcomesKey has the claims' specs and not their names, so that a workload's pods share a view.
// A change to any class drops all views.
type outcomesKey struct {
	features devices.Features
	specs    string
}

// outcomes holds the allocator's answer to one demand on each node.
type outcomes struct {
	*rule.SupplyView[devices.Outcome]
	demand   *devices.Demand
	keyBytes int

	fits, invalidPool nodeset.Set
	failures          map[nodeset.ID]error
	scores            []int32
}

func (r *Rule) outcomesOf(c *rule.Cycle, g *group) *outcomes {
	if g.outcomes != nil {
		return g.outcomes
	}
	var specs []byte
	for i := range g.specs {
		spec, _ := g.specs[i].Marshal() // generated code, which cannot fail
		specs = append(fmt.Appendf(specs, "%d:", len(spec)), spec...)
	}
	key := outcomesKey{r.features, string(specs)}
	g.outcomes = cluster.Derive(c.Cluster, key, c.Cluster.DeviceChanges.Now(), func() *outcomes {
		capacity := c.Cluster.Capacity()
		o := &outcomes{
			demand:      devices.NewDemand(g.specs, c.Cluster.DeviceClass, r.features),
			keyBytes:    len(specs),
			fits:        nodeset.New(capacity),
			invalidPool: nodeset.New(capacity),
			failures:    map[nodeset.ID]error{},
			scores:      make([]int32, capacity),
		}
		o.SupplyView = rule.NewSupplyView(c.Cluster, o.demand.Solve, o.store)
		return o
	})
	return g.outcomes
}

func (o *outcomes) Bytes() int {
	return o.SupplyView.Bytes() + o.demand.Bytes() + 2*o.keyBytes + 5*len(o.scores)
}

func (o *outcomes) store(id nodeset.ID, outcome devices.Outcome) {
	o.fits.Put(id, outcome.Fits)
	o.invalidPool.Put(id, outcome.InvalidPool)
	o.scores[id] = int32(outcome.Score)
	delete(o.failures, id)
	if outcome.Failure != nil {
		o.failures[id] = outcome.Failure
	}
}

// reject rejects those of nodes that do not fit. It uses nodes up.
func (o *outcomes) reject(c *rule.Cycle, statuses *rule.NodeStatuses, nodes nodeset.Set) {
	for id, failure := range o.failures {
		if nodes.Has(id) {
			c.Fail(statuses, id, failure)
		}
	}
	nodes.Subtract(o.fits)
	statuses.Reject(c.Copy(nodes).Intersect(o.invalidPool), rule.Unresolvable, reasonInvalidPool)
	statuses.Reject(nodes, rule.Unresolvable, reasonCannotAllocate)
}
