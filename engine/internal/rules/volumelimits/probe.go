package volumelimits

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (Rule) NewProbe(c *rule.Cycle) rule.Probe {
	if !c.Pod.HasVolumes() || HasMissingClaim(c) {
		return nil
	}
	disks := c.Cluster.DistinctDisks(nil, csiDisk, c.Pod.Pod)
	p := &probe{installed: c.NewStatuses(c.Cluster.Nodes())}
	for _, driver := range driversOf(disks) {
		rejectWithoutDriver(c, &p.installed, driver)
		for _, d := range demandsOn(c, driver, disks) {
			if !d.Limited.Empty() {
				p.drivers = append(p.drivers, d.NewProbe(c, d.disks))
			}
		}
	}
	if len(p.drivers) == 0 {
		return nil
	}
	return p
}

type probe struct {
	// installed rejects the nodes that lack one of the pod's drivers.
	installed rule.NodeStatuses
	drivers   []*SlotProbe
	node      nodeset.ID
}

func (p *probe) Reset(node *cluster.Node) {
	p.node = node.ID
	for _, driver := range p.drivers {
		driver.Reset(node)
	}
}

func (p *probe) Update(pod *object.Pod, delta int32) {
	for _, driver := range p.drivers {
		driver.Update(pod, delta)
	}
}

func (p *probe) Status() rule.Status {
	status := p.installed.Of(p.node).Status
	for _, driver := range p.drivers {
		if status.Fits() {
			status = driver.Status()
		}
	}
	return status
}

// SlotProbe is the rule.Probe of one driver's attach limit.
type SlotProbe struct {
	slots   Slots
	cluster *cluster.Cluster
	// wanted holds the pod's disks of the driver.
	wanted []object.DiskID

	node nodeset.ID
	// mounts counts how often the node's pods mount each of the driver's disks. It holds no zero.
	mounts   map[object.DiskID]int32
	attached []object.DiskID
}

// NewProbe returns the probe for a pod with disks.
func (s Slots) NewProbe(c *rule.Cycle, disks []object.DiskID) *SlotProbe {
	return &SlotProbe{slots: s, cluster: c.Cluster, wanted: s.ofDriver(disks), mounts: map[object.DiskID]int32{}}
}

// Reset implements rule.Probe.
func (p *SlotProbe) Reset(node *cluster.Node) {
	p.node = node.ID
	clear(p.mounts)
	for _, pod := range node.Pods {
		p.Update(pod, 1)
	}
	if p.slots.CountAttached {
		p.attached = p.slots.ofDriver(attachedDisks(p.cluster, node))
	}
}

// Update implements rule.Probe.
func (p *SlotProbe) Update(pod *object.Pod, delta int32) {
	if !pod.HasVolumes() || !p.slots.Limited.Has(p.node) {
		return
	}
	for disk := range p.cluster.DisksOf(pod) {
		id := p.slots.Identify(pod, disk)
		if id.Driver != p.slots.Driver {
			continue
		}
		p.mounts[id] += delta
		if p.mounts[id] == 0 {
			delete(p.mounts, id)
		}
	}
}

// Status implements rule.Probe.
func (p *SlotProbe) Status() rule.Status {
	if !p.slots.Limited.Has(p.node) {
		return rule.Status{}
	}
	if held, needed := p.count(); p.slots.exceeded(p.node, held, needed) {
		return limitExceeded
	}
	return rule.Status{}
}

// count says how many slots the node has in use, and how many more the pod needs.
func (p *SlotProbe) count() (held, needed int32) {
	unmounted := func(disks []object.DiskID) (count int32) {
		for _, disk := range disks {
			if p.mounts[disk] == 0 {
				count++
			}
		}
		return count
	}
	return int32(len(p.mounts)) + unmounted(p.attached), unmounted(p.wanted)
}
