package profile

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// Without returns a copy of the profile in which the named rules neither filter nor score.
func (p *Profile) Without(names []string) *Profile {
	reduced := *p
	reduced.PreFilters = except(p.PreFilters, names)
	reduced.Filters = except(p.Filters, names)
	reduced.OwnFilters = except(p.OwnFilters, names)
	reduced.Scorers = except(p.Scorers, names)
	return &reduced
}

// LeavesOut reports whether the named rule is enabled and yet does not filter, as after Without.
func (p *Profile) LeavesOut(name string) bool {
	return p.Rule(name) != nil && !slices.Contains(Names(p.Filters), name)
}

func except[T rule.Rule](rules []T, names []string) []T {
	return slices.DeleteFunc(slices.Clone(rules), func(r T) bool { return slices.Contains(names, r.Name()) })
}
