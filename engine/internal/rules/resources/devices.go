package resources

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// An extended resource that a DeviceClass backs is left to DynamicResources on nodes that have none of it.

// leftToDevices is the load of such a node: there is room for any request.
var leftToDevices = cluster.Load{Allocatable: math.MaxInt64 / 2}

// column is a requested resource's loads, as the filter sees them.
type column struct {
	loads  *cluster.Resource
	backed bool
}

func (c column) At(id nodeset.ID) cluster.Load {
	load := c.loads.At(id)
	if c.backed && load.Allocatable <= 0 {
		return leftToDevices
	}
	return load
}

func columnsOf(c *cluster.Cluster, accounting feature.Accounting, amounts object.Amounts) []column {
	columns := make([]column, len(amounts))
	for i, amount := range amounts {
		columns[i] = column{c.ResourceUnder(accounting, amount.Name), isBacked(c, accounting, amount.Name)}
	}
	return columns
}

func isBacked(c *cluster.Cluster, accounting feature.Accounting, name corev1.ResourceName) bool {
	return !accounting.IgnoreDeviceClasses && c.BackingClass(name) != nil
}

// roomFor returns how much of a resource a node with allocatable has when it is empty.
func (f *Fit) roomFor(c *cluster.Cluster, name corev1.ResourceName, allocatable object.Amounts) int64 {
	room := allocatable.Of(name)
	if room <= 0 && isBacked(c, f.accounting, name) {
		return leftToDevices.Allocatable
	}
	return room
}

// scoreWithDevices scores without a view, if a class backs any of loads. It reports whether one does.
func scoreWithDevices(c *rule.Cycle, r rater, loads []load) (_ rule.Scores, backed bool) {
	accounting := c.Features.Accounting()
	hasClass := func(l load) bool { return isBacked(c.Cluster, accounting, l.name) }
	if !slices.ContainsFunc(loads, hasClass) {
		return rule.Scores{}, false
	}
	loads = slices.Clone(loads)
	for i, l := range loads {
		loads[i].Resource = c.Cluster.ResourceUnder(accounting, l.name)
		if hasClass(l) {
			loads[i].Resource = loadsWithDevices(c, l.name, c.Cluster.BackingClass(l.name))
		}
	}
	scores := c.Bytes()
	for id := range c.Feasible.All() {
		scores[id] = rate(r, loads, id)
	}
	return rule.ByNode(scores), true
}

type totalsKey string

// totals counts each node's devices of one class.
type totals struct {
	*rule.SupplyView[devices.Totals]
	byNode []devices.Totals
}

func (t *totals) Bytes() int { return t.SupplyView.Bytes() + 8*len(t.byNode) }

// loadsWithDevices returns a resource's loads on the feasible nodes, with the class's devices where a node has none of it.
func loadsWithDevices(c *rule.Cycle, name corev1.ResourceName, class *resourcev1.DeviceClass) *cluster.Resource {
	view := cluster.Derive(c.Cluster, totalsKey(class.Name), c.Cluster.DeviceChanges.Now(), func() *totals {
		t := &totals{byNode: make([]devices.Totals, c.Cluster.Capacity())}
		store := func(id nodeset.ID, counted devices.Totals) { t.byNode[id] = counted }
		t.SupplyView = rule.NewSupplyView(c.Cluster, devices.TotalsOf(class), store)
		return t
	})
	own := c.Cluster.ResourceUnder(c.Features.Accounting(), name)
	loads := &cluster.Resource{}
	view.Read(c, c.Feasible, func() {
		for id := range c.Feasible.All() {
			load := own.At(id)
			if counted := view.byNode[id]; load.Allocatable == 0 {
				allocated := int64(counted.Allocated)
				load = cluster.Load{Allocatable: int64(counted.Devices), Requested: allocated, NonZeroRequested: allocated}
			}
			loads.Set(id, load)
		}
	})
	return loads
}
