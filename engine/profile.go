package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// Profile is one scheduler name's rules, weights and arguments. It is immutable.
type Profile struct {
	Name string

	preFilters []rule.PreFilter
	filters    []rule.Filter
	ownFilters []rule.Filter
	scorers    []weightedScorer
	rules      map[string]rule.Rule
	foreign    []string
	// siblings are the configuration's scheduler names. Only their pods'
	// nominations count, as in kube-scheduler.
	siblings  []string
	extenders []configv1.Extender
}

type weightedScorer struct {
	rule.Scorer
	weight int64
}

// ProfileOptions are the settings that a configuration file has no place for.
type ProfileOptions struct {
	// MaxPDVolumes is the value of KUBE_MAX_PD_VOLS, or zero.
	MaxPDVolumes int
}

// NewProfiles builds the profiles of a configuration as its author wrote it,
// by scheduler name. Nil stands for kube-scheduler's defaults.
func NewProfiles(config *configv1.KubeSchedulerConfiguration, options ProfileOptions) (map[string]*Profile, error) {
	if config == nil {
		config = &configv1.KubeSchedulerConfiguration{}
	}
	specs := config.Profiles
	if len(specs) == 0 {
		specs = []configv1.KubeSchedulerProfile{{}}
	}
	profiles, names := map[string]*Profile{}, make([]string, len(specs))
	for i, spec := range specs {
		names[i] = ptr.Deref(spec.SchedulerName, "")
		if len(specs) == 1 {
			names[i] = cmp.Or(names[i], corev1.DefaultSchedulerName)
		}
		if names[i] == "" || profiles[names[i]] != nil {
			return nil, fmt.Errorf("profiles[%d].schedulerName: each profile needs a name of its own", i)
		}
		p := &Profile{Name: names[i], rules: map[string]rule.Rule{}, siblings: names, extenders: config.Extenders}
		if err := p.configure(spec, options); err != nil {
			return nil, fmt.Errorf("profile %q: %w", p.Name, err)
		}
		profiles[p.Name] = p
	}
	return profiles, nil
}

func (p *Profile) configure(spec configv1.KubeSchedulerProfile, options ProfileOptions) error {
	plugins := ptr.Deref(spec.Plugins, configv1.Plugins{})
	for point, set := range map[string]configv1.PluginSet{"multiPoint": plugins.MultiPoint, "preFilter": plugins.PreFilter, "filter": plugins.Filter, "score": plugins.Score} {
		for i, plugin := range set.Enabled {
			if slices.ContainsFunc(set.Enabled[:i], named(plugin.Name)) {
				return fmt.Errorf("plugins.%s: %s is enabled twice", point, plugin.Name)
			}
		}
	}
	common := withDefaults(plugins.MultiPoint)
	filters := enabledAt(plugins.Filter, common)
	config := rule.Config{
		MaxPDVolumes: options.MaxPDVolumes,
		Filters:      func(name string) bool { return slices.ContainsFunc(filters, named(name)) },
	}
	for _, extender := range p.extenders {
		for _, resource := range extender.ManagedResources {
			if resource.IgnoredByScheduler {
				config.ExtenderResources = append(config.ExtenderResources, resource.Name)
			}
		}
	}

	preFilters, scorers := enabledAt(plugins.PreFilter, common), enabledAt(plugins.Score, common)
	for _, plugin := range slices.Concat(preFilters, filters, scorers) {
		if err := p.create(plugin.Name, spec.PluginConfig, config); err != nil {
			return fmt.Errorf("arguments of %s: %w", plugin.Name, err)
		}
	}
	for _, plugin := range preFilters {
		if r, ok := p.rules[plugin.Name].(rule.PreFilter); ok {
			p.preFilters = append(p.preFilters, r)
		}
	}
	// VolumeSafety speaks last, so that it hides none of kube-scheduler's messages.
	if at := slices.IndexFunc(filters, named(volumeSafety)); at >= 0 {
		filters = append(slices.Delete(filters, at, at+1), configv1.Plugin{Name: volumeSafety})
	}
	for _, plugin := range filters {
		if r, ok := p.rules[plugin.Name].(rule.Filter); ok {
			p.filters = append(p.filters, r)
			if entry, _ := registered(plugin.Name); entry.own != 0 {
				p.ownFilters = append(p.ownFilters, r)
			}
		}
	}
	for _, plugin := range scorers {
		if r, ok := p.rules[plugin.Name].(rule.Scorer); ok {
			p.scorers = append(p.scorers, weightedScorer{r, int64(cmp.Or(ptr.Deref(plugin.Weight, 0), 1))})
		}
	}
	return errors.Join(
		checkEnabled[rule.Filter](p, "preFilter", plugins.PreFilter), // in kube-scheduler every filter has one
		checkEnabled[rule.Filter](p, "filter", plugins.Filter),
		checkEnabled[rule.Scorer](p, "score", plugins.Score),
	)
}

func (p *Profile) create(name string, args []configv1.PluginConfig, config rule.Config) (err error) {
	entry, known := registered(name)
	switch {
	case p.rules[name] != nil, slices.Contains(otherStockPlugins, name), slices.Contains(p.foreign, name):
	case !known:
		p.foreign = append(p.foreign, name)
	default:
		for _, a := range args {
			if a.Name == name {
				config.Args = a.Args.Raw
			}
		}
		p.rules[name], err = entry.create(config)
	}
	return err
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

// PreFilters names the rules that can refuse a whole pod, in order.
func (p *Profile) PreFilters() []string { return namesOf(p.preFilters) }

// Filters names the rules that refuse nodes, in order.
func (p *Profile) Filters() []string { return namesOf(p.filters) }

// Weights maps each rule that scores to its weight.
func (p *Profile) Weights() map[string]int64 {
	weights := map[string]int64{}
	for _, s := range p.scorers {
		weights[s.Name()] = s.weight
	}
	return weights
}

// Foreign names the third-party plugins that may filter or score in this
// profile. The engine's answers leave them out.
func (p *Profile) Foreign() []string { return p.foreign }

func namesOf[T rule.Rule](rules []T) []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.Name()
	}
	return names
}
