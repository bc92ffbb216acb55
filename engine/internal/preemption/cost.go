package preemption

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// cost holds kube-scheduler's five keys for choosing a node, in order, and its name for ties.
type cost struct {
	violations      int32
	highestPriority int32
	// prioritySum adds up weights.
	prioritySum int64
	victims     int
	// startTime is that of the oldest victim of the highest priority. Later is cheaper.
	startTime int64
	nodeName  string
}

// weight is never negative, so that no further victim lowers a sum.
func weight(v Victim) int64 { return int64(v.Priority) - math.MinInt32 }

// costOf needs at least one victim.
func costOf(nodeName string, victims []Victim) cost {
	first := slices.MinFunc(victims, byImportance)
	c := cost{highestPriority: first.Priority, victims: len(victims), startTime: first.startTime, nodeName: nodeName}
	for _, victim := range victims {
		c.prioritySum += weight(victim)
		if victim.Violates != nil {
			c.violations++
		}
	}
	return c
}

func (c *cost) compare(other *cost) int {
	switch {
	case c.violations != other.violations:
		return cmp.Compare(c.violations, other.violations)
	case c.highestPriority != other.highestPriority:
		return cmp.Compare(c.highestPriority, other.highestPriority)
	case c.prioritySum != other.prioritySum:
		return cmp.Compare(c.prioritySum, other.prioritySum)
	case c.victims != other.victims:
		return cmp.Compare(c.victims, other.victims)
	case c.startTime != other.startTime:
		return cmp.Compare(other.startTime, c.startTime)
	}
	return strings.Compare(c.nodeName, other.nodeName)
}

func (c *cost) less(other *cost) bool { return c.compare(other) < 0 }
