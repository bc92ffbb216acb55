package engine

import (
	"sync"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/engine/internal/profile"
)

// Profile is one scheduler name's rules, weights and arguments. It is immutable.
// Wherever a call takes one, nil means [DefaultProfile].
type Profile struct {
	// Name is the profile's schedulerName.
	Name string

	rules *profile.Profile
}

// ProfileOptions are the settings that a configuration file has no place for.
type ProfileOptions struct {
	// MaxPDVolumes is the value of KUBE_MAX_PD_VOLS, or zero.
	MaxPDVolumes int
	// Features say which version of kube-scheduler, with which gates, the profiles match.
	Features Features
	// Clock tells whether a device's binding conditions have timed out. Without one they never do.
	Clock clock.PassiveClock
}

// NewProfiles builds the profiles of a configuration as its author wrote it,
// by scheduler name. Nil stands for kube-scheduler's defaults.
func NewProfiles(config *configv1.KubeSchedulerConfiguration, options ProfileOptions) (map[string]*Profile, error) {
	built, err := profile.FromConfig(config, profile.Options(options))
	if err != nil {
		return nil, err
	}
	profiles := make(map[string]*Profile, len(built))
	for _, p := range built {
		profiles[p.Name] = &Profile{Name: p.Name, rules: p}
	}
	return profiles, nil
}

// DefaultProfile returns the profile of a kube-scheduler without a configuration file.
func DefaultProfile() *Profile { return &Profile{Name: defaultRules().Name, rules: defaultRules()} }

var defaultRules = sync.OnceValue(func() *profile.Profile {
	profiles, err := profile.FromConfig(nil, profile.Options{})
	if err != nil {
		panic(err) // the defaults have no arguments that could be wrong
	}
	return profiles[0]
})

// orDefault returns the profile's rules, or the default ones for a nil or zero Profile.
func (p *Profile) orDefault() *profile.Profile {
	if p == nil || p.rules == nil {
		return defaultRules()
	}
	return p.rules
}

// Features returns the behaviour that the profile matches, which the caller must not change.
func (p *Profile) Features() *Features { return &p.orDefault().Features }

// PreFilters names the rules that can reject a pod without looking at nodes, in order.
func (p *Profile) PreFilters() []string { return profile.Names(p.orDefault().PreFilters) }

// Filters names the rules that reject nodes, in order.
func (p *Profile) Filters() []string { return profile.Names(p.orDefault().Filters) }

// Weights maps each rule that scores to its weight.
func (p *Profile) Weights() map[string]int64 {
	weights := map[string]int64{}
	for _, scorer := range p.orDefault().Scorers {
		weights[scorer.Name()] = scorer.Weight
	}
	return weights
}

// Foreign names the third-party plugins that may filter or score in this
// profile. The engine's answers leave them out.
func (p *Profile) Foreign() []string { return p.orDefault().Foreign }
