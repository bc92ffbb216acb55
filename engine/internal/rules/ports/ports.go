// Package ports keeps two pods from opening the same host port on a node.
package ports

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Rule is NodePorts.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "NodePorts" }

var portsTaken = rule.NewStatus(rule.Unschedulable, "node(s) didn't have free ports for the requested pod ports")

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if len(c.Pod.Ports) == 0 {
		return
	}
	taken := c.Set()
	for _, port := range c.Pod.Ports {
		if port.IP == object.AnyIP {
			taken.AddAll(c.Cluster.PortUsers(port.Port))
		} else {
			taken.AddAll(c.Cluster.HostPortUsers(port))
			taken.AddAll(c.Cluster.HostPortUsers(object.HostPort{Port: port.Port, IP: object.AnyIP}))
		}
	}
	statuses.Reject(taken, portsTaken.Code, portsTaken.Reasons...)
}

func clash(a, b *object.Pod) bool {
	for _, x := range a.Ports {
		for _, y := range b.Ports {
			if x.Port == y.Port && (x.IP == y.IP || x.IP == object.AnyIP || y.IP == object.AnyIP) {
				return true
			}
		}
	}
	return false
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	if gone := e.Departed(); gone != nil && len(gone.Ports) > 0 {
		return rule.When("a pod that held one of the pod's host ports left", func(pod *object.PendingPod) bool {
			return clash(pod.Pod, gone)
		})
	}
	return rule.NodeAdded(e)
}
