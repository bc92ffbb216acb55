package engine

import (
	"fmt"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// checkFilteredSelectors fails if a filter of the profile reads a selector of
// the pod that cannot be parsed.
func (c *cycle) checkFilteredSelectors() error {
	for _, broken := range c.Pod.SelectorErrors {
		for _, filter := range c.profile.Filters {
			if !broken.ScoreOnly && reads(filter, broken) {
				return unparsable(filter, broken)
			}
		}
	}
	return nil
}

// checkScoredSelectors does the same for scorers. kube-scheduler does not score
// a single node, and so places the pod there.
func (c *cycle) checkScoredSelectors() error {
	for _, broken := range c.Pod.SelectorErrors {
		for _, scorer := range c.profile.Scorers {
			if reads(scorer.Scorer, broken) && c.Feasible.Len() > 1 {
				return unparsable(scorer, broken)
			}
		}
	}
	return nil
}

func reads(r rule.Rule, broken *object.SelectorError) bool {
	reader, ok := r.(rule.SelectorReader)
	return ok && reader.SelectorField() == broken.Field
}

// unparsable wraps ErrNotModelled, so that a scheduler leaves the pod to its own
// plugins, which report the fault as users know it.
func unparsable(r rule.Rule, broken *object.SelectorError) error {
	return fmt.Errorf("a selector that %s cannot parse is %w: %w", r.Name(), ErrNotModelled, broken)
}
