package engine

// PodSet describes pods in terms that a scheduler can check without the engine.
type PodSet uint8

// The pods that a rule can refuse.
const (
	PodsWithVolumes PodSet = iota + 1
	PodsWithInTreeDisks
	PodsInServices
)

// OwnRule is a filter that kube-scheduler lacks.
type OwnRule struct {
	Name string
	// Pods are the only ones that it can refuse.
	Pods PodSet
	// Required says that the profile asked for the rule, so that its pods must not be placed without it.
	Required bool
}

// OwnRules lists the profile's filters that kube-scheduler lacks.
func (p *Profile) OwnRules() []OwnRule {
	rules := make([]OwnRule, len(p.ownFilters))
	for i, filter := range p.ownFilters {
		entry, _ := registered(filter.Name())
		rules[i] = OwnRule{Name: entry.name, Pods: entry.own, Required: entry.optIn}
	}
	return rules
}

// IsOwnRule reports whether name is that of a rule that kube-scheduler lacks.
func IsOwnRule(name string) bool {
	entry, _ := registered(name)
	return entry.own != 0
}
