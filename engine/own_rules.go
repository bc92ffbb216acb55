package engine

import (
	"github.com/berth-sched/berth/engine/internal/profile"
)

// PodSet describes pods in terms that a scheduler can check without the engine.
type PodSet = profile.PodSet

// The pods that a rule can reject.
const (
	PodsWithVolumes     = profile.PodsWithVolumes
	PodsWithInTreeDisks = profile.PodsWithInTreeDisks
	PodsInServices      = profile.PodsInServices
)

// OwnRule is a filter that kube-scheduler lacks.
type OwnRule struct {
	Name string
	// Pods are the only ones that it can reject.
	Pods PodSet
	// Required says that the profile asked for the rule, so that its pods must not be placed without it.
	Required bool
}

// OwnRules lists the profile's filters that kube-scheduler lacks.
func (p *Profile) OwnRules() []OwnRule {
	filters := p.orDefault().OwnFilters
	rules := make([]OwnRule, len(filters))
	for i, filter := range filters {
		traits := profile.TraitsOf(filter.Name())
		rules[i] = OwnRule{Name: filter.Name(), Pods: traits.OwnPods, Required: traits.OptIn}
	}
	return rules
}

// IsOwnRule reports whether name is that of a rule that kube-scheduler lacks.
func IsOwnRule(name string) bool { return profile.TraitsOf(name).Own() }
