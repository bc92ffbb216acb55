package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/profile"
)

// checkFilteredSelectors fails if a filter of the profile reads a selector of
// the pod that cannot be parsed.
func (c *cycle) checkFilteredSelectors() error {
	for _, broken := range c.Pod.SelectorErrors {
		if !broken.ScoreOnly && slices.Contains(profile.Names(c.profile.Filters), broken.Plugin) {
			return unparsable(broken)
		}
	}
	return nil
}

// checkScoredSelectors does the same for scorers. kube-scheduler does not score
// a single node, and so places the pod there.
func (c *cycle) checkScoredSelectors() error {
	for _, broken := range c.Pod.SelectorErrors {
		scores := slices.Contains(profile.Names(c.profile.Scorers), broken.Plugin)
		if scores && c.Feasible.Len() > 1 {
			return unparsable(broken)
		}
	}
	return nil
}

// unparsable wraps ErrNotModelled, so that a scheduler leaves the pod to its own
// plugins, which report the fault as users know it.
func unparsable(broken *cluster.SelectorError) error {
	return fmt.Errorf("a selector that %s cannot parse is %w: %w", broken.Plugin, ErrNotModelled, broken)
}
