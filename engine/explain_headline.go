package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/prose"
)

func (x *Explanation) headline() string {
	switch {
	case x.Nodes == 0:
		return "there are no nodes to choose from"
	case x.Feasible > 0 && len(x.Waits) > 0:
		return x.Waits[0].Text
	case x.Feasible == 1:
		return "only " + x.Best[0].Node + " can take the pod"
	case x.Feasible > 1:
		return x.Best[0].Node + " scores best"
	}

	nearest := x.Misses[0]
	if whole := ofWholePod(nearest.Findings); len(whole) > 0 {
		return whole[0].Text
	}
	faults := nearest.faults()
	switch pin := x.Pin; {
	case pin == nil && x.Nodes == 1:
		return nearest.Node + " " + faults
	case pin == nil:
		return fmt.Sprintf("the nearest miss, %s, %s", nearest.Node, faults)
	case !slices.Contains(pin.Nodes, nearest.Node):
		return pin.String()
	case len(pin.Nodes) == 1:
		return fmt.Sprintf("%s, which %s", pin, faults)
	default:
		return fmt.Sprintf("%s; the nearest miss, %s, %s", pin, nearest.Node, faults)
	}
}

func (p *Pin) String() string { return p.By + " pins the pod to " + prose.List(p.Nodes) }
