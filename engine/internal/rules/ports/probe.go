package ports

import (
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// NewProbe implements rule.Prober.
func (Rule) NewProbe(c *rule.Cycle) rule.Probe {
	if len(c.Pod.Ports) == 0 {
		return nil
	}
	return &probe{pod: c.Pod.Pod}
}

type probe struct {
	pod *object.Pod
	// conflicts counts the node's pods that hold one of pod's ports.
	conflicts int32
}

func (p *probe) Reset(node *cluster.Node) {
	p.conflicts = 0
	for _, pod := range node.Pods {
		p.Update(pod, 1)
	}
}

func (p *probe) Update(pod *object.Pod, delta int32) {
	if clash(pod, p.pod) {
		p.conflicts += delta
	}
}

func (p *probe) Status() rule.Status {
	if p.conflicts > 0 {
		return portsTaken
	}
	return rule.Status{}
}
