package rule

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
)

// Prober is a filter whose answer for a node depends on other pods.
type Prober interface {
	Filter
	// NewProbe does the work that all nodes share. It returns nil if no pod's
	// coming or going can change what Filter says of c.Pod.
	NewProbe(c *Cycle) Probe
}

// Probe judges one node at a time with pods added and removed, as a filter with
// PreFilterExtensions does in kube-scheduler. It never changes the cluster.
type Probe interface {
	// Reset turns to node, with the pods that it really has.
	Reset(node *cluster.Node)
	// Update adds pod to the node if delta is 1, and removes it if delta is -1.
	// Only a pod that is there may be removed.
	Update(pod *object.Pod, delta int32)
	// Status is what Filter would say of the node. Its reasons last until the next call.
	Status() Status
}

// Narrower is a Probe that counts pods beyond the node at hand, and so rejects many nodes that no removal can save.
type Narrower interface {
	Probe
	// Narrow takes out of nodes some that the probe rejects whichever of their own pods are removed.
	Narrow(nodes nodeset.Set)
}

// DryRun runs a list of filters on one node at a time, with pods added and
// removed. After the first node, a trial costs in proportion to the pods that it moves.
type DryRun struct {
	cycle   *Cycle
	filters []Filter
	// probes has an entry for each filter, which is nil if other pods do not matter to it.
	probes []Probe
	// fixed holds the answers of the filters without a probe.
	fixed NodeStatuses

	node *cluster.Node
	// rejection is the node's entry in fixed. Only the first reached filters come before it.
	rejection Rejection
	reached   int
}

// NewDryRun prepares to try filters on any of nodes.
func (c *Cycle) NewDryRun(filters []Filter, nodes nodeset.Set) *DryRun {
	d := &DryRun{cycle: c, filters: filters, probes: make([]Probe, len(filters)), fixed: c.NewStatuses(nodes)}
	for i, filter := range filters {
		if d.fixed.Open.Empty() || c.Cancelled() {
			break
		}
		if prober, ok := filter.(Prober); ok {
			d.probes[i] = prober.NewProbe(c)
		}
		if d.probes[i] == nil {
			d.fixed.Rule = filter.Name()
			filter.Filter(c, &d.fixed)
		}
	}
	return d
}

// Promising lends a set of the nodes that may fit once some of their pods are removed. No other node can.
func (d *DryRun) Promising() nodeset.Set {
	nodes := d.cycle.Copy(d.fixed.Open)
	for _, probe := range d.probes {
		if narrower, ok := probe.(Narrower); ok {
			narrower.Narrow(nodes)
		}
	}
	return nodes
}

// Probed lists the filters to which other pods matter, in order.
func (d *DryRun) Probed() []Filter {
	var probed []Filter
	for i, probe := range d.probes {
		if probe != nil {
			probed = append(probed, d.filters[i])
		}
	}
	return probed
}

// Reset turns to node, with the pods that it really has.
func (d *DryRun) Reset(node *cluster.Node) {
	d.node = node
	d.rejection = d.fixed.Of(node.ID)
	d.reached = len(d.filters)
	if !d.rejection.Fits() {
		d.reached = slices.IndexFunc(d.filters, func(f Filter) bool { return f.Name() == d.rejection.Rule })
	}
	for _, probe := range d.probes[:d.reached] {
		if probe != nil {
			probe.Reset(node)
		}
	}
}

// AddPod counts pod as running on the node.
func (d *DryRun) AddPod(pod *object.Pod) { d.update(1, pod) }

// RemovePod takes off the node one of its pods, or one that was added.
func (d *DryRun) RemovePod(pod *object.Pod) { d.update(-1, pod) }

func (d *DryRun) update(delta int32, pods ...*object.Pod) {
	for _, probe := range d.probes[:d.reached] {
		if probe == nil {
			continue
		}
		for _, pod := range pods {
			probe.Update(pod, delta)
		}
	}
}

// Status returns the first filter that rejects the node, with its status. The
// reasons last until the next call.
//
// A node with nominees must pass twice: with them, so that they keep their
// room, and without them, since they may never come.
func (d *DryRun) Status() (rule string, status Status) {
	if nominees := d.cycle.NomineesOf(d.node); len(nominees) > 0 {
		d.update(1, nominees...)
		rule, status = d.firstRejection()
		d.update(-1, nominees...)
		if !status.Fits() {
			return rule, status
		}
	}
	return d.firstRejection()
}

func (d *DryRun) firstRejection() (rule string, status Status) {
	for i, probe := range d.probes[:d.reached] {
		if probe == nil {
			continue
		}
		if status := probe.Status(); !status.Fits() {
			return d.filters[i].Name(), status
		}
	}
	return d.rejection.Rule, d.rejection.Status
}

// ResetWithNominees turns probe to node, and adds the node's nominees.
func (c *Cycle) ResetWithNominees(probe Probe, node *cluster.Node) {
	probe.Reset(node)
	for _, pod := range c.NomineesOf(node) {
		probe.Update(pod, 1)
	}
}
