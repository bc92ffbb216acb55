package volumeplan

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Outcomes holds every node's result and score for one list of unbound PVCs. Pods with equal lists share it.
type Outcomes struct {
	// Nodes holds the nodes with each result.
	Nodes  [resultCount]nodeset.Set
	Scores []uint8
	// Drivers holds, for each CSI driver, the nodes on which a PVC would get one of its volumes.
	Drivers map[object.DriverRef]nodeset.Set

	cluster *cluster.Cluster
	planner *Planner
	pvcs    []UnboundPVC

	mu sync.Mutex
	// stale holds the nodes that are yet to be solved. A cycle that ends early leaves them to the next one.
	stale nodeset.Set
}

type outcomesKey struct {
	planner *Planner
	pvcs    string
}

// Outcomes returns how the cycle's unbound PVCs fare. It is nil if there are none, or if the cycle has ended.
func (p *Planner) Outcomes(c *rule.Cycle) *Outcomes {
	if len(c.Pod.PVCs) == 0 {
		return nil
	}
	pvcs := Of(c)
	if len(pvcs.Unbound) == 0 {
		return nil
	}
	if pvcs.outcomes != nil && pvcs.outcomes.serves(p) {
		return pvcs.outcomes
	}
	create := func() *Outcomes { return p.newOutcomes(c.Cluster, pvcs.Unbound) }
	var outcomes *Outcomes
	if dependOnNode(pvcs.Unbound) {
		outcomes = create()
		outcomes.CatchUp(0)
	} else {
		key := outcomesKey{p, describe(pvcs.Unbound)}
		outcomes = cluster.Derive(c.Cluster, key, c.Cluster.SupplyChanges.Now(), create)
	}
	if !outcomes.solveStale(c.Context) {
		return nil
	}
	pvcs.outcomes = outcomes
	return outcomes
}

func (p *Planner) newOutcomes(c *cluster.Cluster, pvcs []UnboundPVC) *Outcomes {
	o := &Outcomes{
		Scores:  make([]uint8, c.Capacity()),
		Drivers: map[object.DriverRef]nodeset.Set{},
		cluster: c,
		planner: p,
		pvcs:    pvcs,
		stale:   nodeset.New(c.Capacity()),
	}
	for result := range o.Nodes {
		o.Nodes[result] = nodeset.New(c.Capacity())
	}
	return o
}

// serves reports whether o has all that p would work out, so that VolumeSafety can read VolumeBinding's.
func (o *Outcomes) serves(p *Planner) bool {
	return o.planner.exact == p.exact && (p.curve == nil || p.curve == o.planner.curve)
}

// dependOnNode reports whether any PVC is tied to a node or a volume already, and so is like no other pod's.
func dependOnNode(pvcs []UnboundPVC) bool {
	return slices.ContainsFunc(pvcs, func(pvc UnboundPVC) bool { return pvc.Selected || len(pvc.preBound) > 0 })
}

// describe gives equal text for lists that fare the same on every node.
func describe(pvcs []UnboundPVC) string {
	var text strings.Builder
	for _, pvc := range pvcs {
		fmt.Fprintln(&text, pvc.Class, pvc.scoredClass, pvc.size, pvc.needsCapacity, pvc.repeat,
			pvc.traits.Modes, pvc.traits.Block, pvc.traits.AttributesClass, pvc.selectorText)
	}
	return text.String()
}

// Bytes implements cluster.View.
func (o *Outcomes) Bytes() int {
	sets := len(o.Nodes) + len(o.Drivers) + 1
	bytes := len(o.Scores) + sets*len(o.Scores)/8
	for i := range o.pvcs {
		// A PVC may outlive its record, and takes several times its encoded size.
		bytes += 1024 + 8*o.pvcs[i].Object.Size()
	}
	return bytes
}

// CatchUp implements cluster.View. It leaves the work to solveStale, which can be interrupted.
func (o *Outcomes) CatchUp(seen cluster.Revision) {
	for id := range o.cluster.SupplyChanges.Since(seen) {
		o.stale.Add(id)
	}
}

// outcome is one node's share of Outcomes.
type outcome struct {
	result  Result
	score   uint8
	drivers []object.DriverRef
}

// solveStale reports whether it finished before ctx ended.
func (o *Outcomes) solveStale(ctx context.Context) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stale.Empty() {
		return true
	}
	s := newSolver(ctx, o.pvcs, o.planner.exact)
	alike := newAlikeNodes(o.pvcs)
	for id := range o.stale.All() {
		if node := o.cluster.Node(id); node != nil {
			solved := alike.outcome(node, func() outcome { return s.outcome(node, o.planner.curve) })
			if ctx.Err() != nil {
				return false
			}
			o.record(id, solved)
		}
		o.stale.Remove(id)
	}
	return true
}

func (o *Outcomes) record(id nodeset.ID, solved outcome) {
	for result, nodes := range o.Nodes {
		nodes.Put(id, Result(result) == solved.result)
	}
	o.Scores[id] = solved.score
	for _, nodes := range o.Drivers {
		nodes.Remove(id)
	}
	for _, driver := range solved.drivers {
		if o.Drivers[driver] == nil {
			o.Drivers[driver] = nodeset.New(o.cluster.Capacity())
		}
		o.Drivers[driver].Add(id)
	}
}

// alikeNodes solves many PVCs once for all nodes that reach the same storage, such as those of one zone.
type alikeNodes struct {
	provisioners []*provisioner
	classes      map[string]bool
	outcomes     map[string]outcome
}

// newAlikeNodes returns nil if comparing nodes would be no use.
func newAlikeNodes(pvcs []UnboundPVC) *alikeNodes {
	const few = 4
	if len(pvcs) <= few || dependOnNode(pvcs) {
		return nil
	}
	alike := &alikeNodes{classes: map[string]bool{}, outcomes: map[string]outcome{}}
	for _, pvc := range pvcs {
		if !alike.classes[pvc.Class] {
			alike.classes[pvc.Class] = true
			alike.provisioners = append(alike.provisioners, pvc.provisioner)
		}
	}
	return alike
}

func (a *alikeNodes) outcome(node *cluster.Node, solve func() outcome) outcome {
	if a == nil {
		return solve()
	}
	var key []byte
	for _, provisioner := range a.provisioners {
		key = strconv.AppendBool(key, provisioner.allowedTopologies.Matches(node.Node))
	}
	for _, segment := range node.Segments {
		if a.classes[segment.Class] {
			key = binary.AppendUvarint(key, segment.ID)
		}
	}
	solved, known := a.outcomes[string(key)]
	if !known {
		solved = solve()
		solved.drivers = slices.Clone(solved.drivers)
		a.outcomes[string(key)] = solved
	}
	return solved
}
