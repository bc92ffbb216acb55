package cluster

import "github.com/berth-sched/berth/engine/internal/object"

// StartTime returns when a placed pod started, in Unix seconds, if it has.
func (c *Cluster) StartTime(pod *object.Pod) (seconds int64, started bool) {
	seconds, started = c.startTimes[pod]
	return seconds, started
}

func (c *Cluster) noteStart(was, now object.Record) {
	delete(c.startTimes, was.Pod())
	if now.Exists() && now.StartTime() != 0 {
		c.startTimes[now.Pod()] = now.StartTime()
	}
	if was.StartTime() == now.StartTime() || !now.Exists() {
		return
	}
	if node := c.nodesByName[now.Pod().NodeName]; node != nil {
		c.StartChanges.touch(node.ID)
	}
}
