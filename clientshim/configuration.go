package clientshim

import (
	"encoding/json"
	"fmt"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/schedulerconfig"
)

// configuration is one file as each side needs it.
type configuration struct {
	// stock is without Berth's own rules, with the plugin, defaulted and validated.
	stock *config.KubeSchedulerConfiguration
	// written holds the profiles with those rules, defaulted.
	written []config.KubeSchedulerProfile
	// rules holds the profiles as the engine reads them, by scheduler name.
	rules map[string]*engine.Profile
	// features follow from the process's gates, which the defaults above depend on too.
	features engine.Features
	// forService holds the profiles as they were written, as JSON.
	forService []byte
}

func loadConfiguration(file []byte) (loaded configuration, err error) {
	written, err := parseConfiguration(file)
	if err != nil {
		return loaded, err
	}
	if len(written.Profiles) == 0 {
		written.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	// An extender's address and keys are none of the service's business. Nor is its part in
	// preemption: kube-scheduler calls it only if there are victims, which the service can tell.
	shared := configv1.KubeSchedulerConfiguration{TypeMeta: written.TypeMeta, Profiles: written.Profiles}
	for _, e := range written.Extenders {
		shared.Extenders = append(shared.Extenders, configv1.Extender{
			FilterVerb: e.FilterVerb, PrioritizeVerb: e.PrioritizeVerb, ManagedResources: e.ManagedResources,
		})
	}
	loaded.forService, err = json.Marshal(shared)
	if err != nil {
		return loaded, err
	}

	whole, err := withDefaults(written)
	if err != nil {
		return loaded, err
	}
	loaded.written = whole.Profiles
	stock := written.DeepCopy()
	for i, profile := range whole.Profiles {
		if slices.Contains(configuredPlugins(profile), Name) {
			return loaded, fmt.Errorf("profile %q names the plugin %s, which adds itself: take it out",
				profile.SchedulerName, Name)
		}
		stock.Profiles[i] = withoutOwnRules(stock.Profiles[i])
	}
	loaded.stock, err = withDefaults(stock)
	if err != nil {
		return loaded, err
	}
	if invalid := validation.ValidateKubeSchedulerConfiguration(loaded.stock); invalid != nil {
		return loaded, invalid
	}
	for _, profile := range loaded.stock.Profiles {
		// Plugins that are enabled at single points run after the common ones.
		p := profile.Plugins
		for _, point := range []*config.PluginSet{&p.PreFilter, &p.Filter, &p.Reserve, &p.PreBind} {
			point.Enabled = append(point.Enabled, config.Plugin{Name: Name})
		}
	}
	loaded.features, err = schedulerFeatures()
	if err != nil {
		return loaded, err
	}
	loaded.rules, err = engine.NewProfiles(written, engine.ProfileOptions{Features: loaded.features})
	return loaded, err
}

// withoutOwnRules takes out the rules whose names kube-scheduler would refuse.
func withoutOwnRules(profile configv1.KubeSchedulerProfile) configv1.KubeSchedulerProfile {
	isOwn := func(p configv1.Plugin) bool { return engine.IsOwnRule(p.Name) }
	if p := profile.Plugins; p != nil {
		for _, point := range []*configv1.PluginSet{&p.MultiPoint, &p.PreFilter, &p.Filter, &p.PreScore, &p.Score} {
			point.Enabled = slices.DeleteFunc(point.Enabled, isOwn)
			point.Disabled = slices.DeleteFunc(point.Disabled, isOwn)
		}
	}
	profile.PluginConfig = slices.DeleteFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool {
		return engine.IsOwnRule(c.Name)
	})
	return profile
}

// configuredPlugins lists the plugins that profile enables at any point, multiPoint included.
func configuredPlugins(profile config.KubeSchedulerProfile) []string {
	return append(profile.Plugins.Names(), namesOf(profile.Plugins.MultiPoint)...)
}

// namesOf lists the plugins that are enabled at any of points.
func namesOf(points ...config.PluginSet) (names []string) {
	for _, point := range points {
		for _, plugin := range point.Enabled {
			names = append(names, plugin.Name)
		}
	}
	return names
}

// withDefaults goes through kube-scheduler's decoder, which also reads plugins' arguments.
func withDefaults(written *configv1.KubeSchedulerConfiguration) (*config.KubeSchedulerConfiguration, error) {
	data, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	decoded := &config.KubeSchedulerConfiguration{}
	_, _, err = scheme.Codecs.UniversalDecoder().Decode(data, nil, decoded)
	decoded.APIVersion = written.APIVersion
	return decoded, err
}

func parseConfiguration(file []byte) (*configv1.KubeSchedulerConfiguration, error) {
	if file != nil {
		return schedulerconfig.Decode(file)
	}
	defaults := &configv1.KubeSchedulerConfiguration{}
	defaults.SetGroupVersionKind(schedulerconfig.Kind)
	return defaults, nil
}
