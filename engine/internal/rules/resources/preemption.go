package resources

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// RoomProbe is the probe of NodeResourcesFit, with what preemption needs to rule nodes out early.
type RoomProbe interface {
	rule.Probe
	// FewestToRemove says how many of pods must leave the node, at the least, for the requests to fit.
	FewestToRemove(pods []*object.Pod) int
}

// NewRoomProbe returns a probe for requests. It lasts until the cluster changes.
func NewRoomProbe(c *rule.Cycle, requests object.Amounts) RoomProbe {
	return newProbe(c, requests)
}

func (p *probe) FewestToRemove(pods []*object.Pod) int {
	fewest := 0
	usages := make([]int64, 0, 128)
	for _, d := range p.demands {
		missing := d.missing()
		if missing <= 0 {
			continue
		}
		usages = usages[:0]
		for _, pod := range pods {
			usages = append(usages, p.usageOf(pod).Of(d.name))
		}
		slices.Sort(usages)
		removed := 0
		for ; missing > 0 && removed < len(usages); removed++ {
			missing -= usages[len(usages)-1-removed]
		}
		fewest = max(fewest, removed)
	}
	return fewest
}
