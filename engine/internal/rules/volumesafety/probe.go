package volumesafety

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (r Rule) NewProbe(c *rule.Cycle) rule.Probe {
	// A disk that nobody holds bars no node, and a pod added to a node cannot bar that one.
	disks := disksInUse(c)
	if len(disks) == 0 {
		return nil
	}
	p := &probe{cluster: c.Cluster, disks: disks, reachable: c.NewStatuses(c.Cluster.Nodes())}
	p.users = map[object.DiskID]int32{}
	r.rejectUnreachable(c, &p.reachable)
	return p
}

type probe struct {
	cluster   *cluster.Cluster
	reachable rule.NodeStatuses
	disks     []object.DiskID

	node nodeset.ID
	// heldElsewhere lists those of disks that another node has attached.
	heldElsewhere []object.DiskID
	// users counts, for each single-node disk, the node's pods that keep it attached.
	users map[object.DiskID]int32
}

func (p *probe) Reset(node *cluster.Node) {
	p.node = node.ID
	p.heldElsewhere = p.heldElsewhere[:0]
	for _, disk := range p.disks {
		for id := range holders(p.cluster, disk).All() {
			if id != node.ID {
				p.heldElsewhere = append(p.heldElsewhere, disk)
				break
			}
		}
	}
	clear(p.users)
	for _, pod := range node.Pods {
		p.Update(pod, 1)
	}
}

func (p *probe) Update(pod *object.Pod, delta int32) {
	if pod.Terminating || !pod.HasVolumes() {
		return
	}
	for _, disk := range singleNodeDisks(p.cluster, pod) {
		p.users[disk] += delta
	}
}

func (p *probe) Status() rule.Status {
	if status := p.reachable.Of(p.node).Status; !status.Fits() {
		return status
	}
	for _, disk := range p.heldElsewhere {
		if p.users[disk] == 0 {
			return rule.NewStatus(rule.Unresolvable, attachedElsewhere)
		}
	}
	return rule.Status{}
}
