// Package profile turns a scheduler's configuration into lists of rules. It
// holds the registry, which is the one place that knows every rule.
package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// Profile is one scheduler name's rules, in the order in which they run. It is immutable.
type Profile struct {
	Name       string
	Features   feature.Features
	PreFilters []rule.PreFilter
	Filters    []rule.Filter
	// OwnFilters are those of Filters that kube-scheduler lacks.
	OwnFilters []rule.Filter
	Scorers    []Scorer
	// Preempts says that DefaultPreemption is enabled.
	Preempts bool
	// Foreign names the third-party plugins that may filter or score.
	Foreign []string

	// SchedulerNames and Extenders are those of the whole configuration.
	SchedulerNames []string
	Extenders      []configv1.Extender

	rules map[string]rule.Rule
}

// Scorer is a rule that scores, with its weight.
type Scorer struct {
	rule.Scorer
	Weight int64
}

// Options are the settings that a configuration file has no place for.
type Options struct {
	// MaxPDVolumes is the value of KUBE_MAX_PD_VOLS, or zero.
	MaxPDVolumes int
	Features     feature.Features
	// Clock tells whether a device's binding conditions have timed out. Without one they never do.
	Clock clock.PassiveClock
}

// Rule returns the named rule, or nil if the profile does not enable it.
func (p *Profile) Rule(name string) rule.Rule { return p.rules[name] }

// Rejecters names the rules that can reject a node: the filters, then the other pre-filters.
func (p *Profile) Rejecters() []string {
	names := Names(p.Filters)
	for _, preFilter := range p.PreFilters {
		if !slices.Contains(names, preFilter.Name()) {
			names = append(names, preFilter.Name())
		}
	}
	return names
}

// Names returns the name of each of rules.
func Names[T rule.Rule](rules []T) []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.Name()
	}
	return names
}

// FromConfig builds the profiles of a configuration as its author wrote it. Nil
// stands for kube-scheduler's defaults.
func FromConfig(config *configv1.KubeSchedulerConfiguration, options Options) ([]*Profile, error) {
	if config == nil {
		config = &configv1.KubeSchedulerConfiguration{}
	}
	specs := config.Profiles
	if len(specs) == 0 {
		specs = []configv1.KubeSchedulerProfile{{}}
	}
	profiles := make([]*Profile, len(specs))
	names := make([]string, len(specs))
	for i, spec := range specs {
		name := ptr.Deref(spec.SchedulerName, "")
		if len(specs) == 1 {
			name = cmp.Or(name, corev1.DefaultSchedulerName)
		}
		if name == "" || slices.Contains(names, name) {
			return nil, fmt.Errorf("profiles[%d].schedulerName: each profile needs a name of its own", i)
		}
		names[i] = name
		profiles[i] = &Profile{
			Name:           name,
			Features:       options.Features.OrDefault(),
			SchedulerNames: names,
			Extenders:      config.Extenders,
			rules:          map[string]rule.Rule{},
		}
		if err := profiles[i].configure(spec, options); err != nil {
			return nil, fmt.Errorf("profile %q: %w", name, err)
		}
	}
	return profiles, nil
}

func (p *Profile) configure(spec configv1.KubeSchedulerProfile, options Options) error {
	plugins := ptr.Deref(spec.Plugins, configv1.Plugins{})
	err := cmp.Or(
		checkUnique("multiPoint", plugins.MultiPoint),
		checkUnique("preFilter", plugins.PreFilter),
		checkUnique("filter", plugins.Filter),
		checkUnique("score", plugins.Score),
	)
	if err != nil {
		return err
	}
	common := withDefaults(plugins.MultiPoint, &p.Features)
	preFilters := enabledAt(plugins.PreFilter, common)
	filters := inRunningOrder(enabledAt(plugins.Filter, common))
	scorers := enabledAt(plugins.Score, common)
	p.Preempts = preempts(plugins)

	config := rule.Config{
		MaxPDVolumes:      options.MaxPDVolumes,
		Features:          &p.Features,
		Clock:             options.Clock,
		Filters:           func(name string) bool { return slices.ContainsFunc(filters, named(name)) },
		ExtenderResources: leftToExtenders(p.Extenders),
	}
	for _, plugin := range slices.Concat(preFilters, filters, scorers) {
		config.Args = argsOf(plugin.Name, spec.PluginConfig)
		if err := p.create(plugin.Name, config); err != nil {
			return fmt.Errorf("arguments of %s: %w", plugin.Name, err)
		}
	}

	p.PreFilters = implementing[rule.PreFilter](p, preFilters)
	p.Filters = implementing[rule.Filter](p, filters)
	for _, filter := range p.Filters {
		if TraitsOf(filter.Name()).Own() {
			p.OwnFilters = append(p.OwnFilters, filter)
		}
	}
	for _, plugin := range scorers {
		if scorer, ok := p.rules[plugin.Name].(rule.Scorer); ok {
			weight := cmp.Or(ptr.Deref(plugin.Weight, 0), 1)
			p.Scorers = append(p.Scorers, Scorer{scorer, int64(weight)})
		}
	}
	return errors.Join(
		checkEnabled[rule.Filter](p, "preFilter", plugins.PreFilter), // in kube-scheduler every filter has one
		checkEnabled[rule.Filter](p, "filter", plugins.Filter),
		checkEnabled[rule.Scorer](p, "score", plugins.Score),
	)
}

// create makes the named rule, or notes a foreign plugin, once.
func (p *Profile) create(name string, config rule.Config) (err error) {
	if p.rules[name] != nil || slices.Contains(p.Foreign, name) || slices.Contains(otherStockPlugins, name) {
		return nil
	}
	entry, known := lookup(name)
	if !known {
		p.Foreign = append(p.Foreign, name)
		return nil
	}
	p.rules[name], err = entry.create(config)
	return err
}

// implementing returns the rules among plugins that are a T.
func implementing[T rule.Rule](p *Profile, plugins []configv1.Plugin) []T {
	var rules []T
	for _, plugin := range plugins {
		if r, ok := p.rules[plugin.Name].(T); ok {
			rules = append(rules, r)
		}
	}
	return rules
}

// checkEnabled fails if a rule is enabled at a point where it does nothing.
func checkEnabled[T rule.Rule](p *Profile, point string, set configv1.PluginSet) error {
	for _, plugin := range set.Enabled {
		if _, ok := p.rules[plugin.Name].(T); !ok && p.rules[plugin.Name] != nil {
			return fmt.Errorf("plugins.%s: %s is not a %s plugin", point, plugin.Name, point)
		}
	}
	return nil
}

func argsOf(name string, configs []configv1.PluginConfig) (args []byte) {
	for _, config := range configs {
		if config.Name == name {
			args = config.Args.Raw
		}
	}
	return args
}

func leftToExtenders(extenders []configv1.Extender) (resources []string) {
	for _, extender := range extenders {
		for _, resource := range extender.ManagedResources {
			if resource.IgnoredByScheduler {
				resources = append(resources, resource.Name)
			}
		}
	}
	return resources
}
