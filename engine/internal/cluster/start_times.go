package cluster

import (
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// StartTime returns when a placed pod started, in Unix seconds, if it has.
func (c *Cluster) StartTime(pod *object.Pod) (seconds int64, started bool) {
	record := c.Lookup(kinds.Pod, pod.Key)
	return record.StartTime(), record.Pod() == pod && record.StartTime() != 0
}

func (c *Cluster) noteStart(was, now object.Record) {
	if was.StartTime() == now.StartTime() || !now.Exists() {
		return
	}
	if node := c.nodesByName[now.Pod().NodeName]; node != nil {
		c.StartChanges.touch(node.ID)
	}
}
