package clientshim

import (
	"encoding/json"
	"fmt"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/berth-sched/berth/internal/schedulerconfig"
)

// configuration is one file as each side needs it.
type configuration struct {
	// stock is without Berth's own rules, defaulted and validated.
	stock *config.KubeSchedulerConfiguration
	// written holds the profiles with those rules, defaulted.
	written []config.KubeSchedulerProfile
	// own says which of those rules filter, in the order of the profiles.
	own []ownRules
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
	// An extender's address and keys are none of the service's business.
	shared := configv1.KubeSchedulerConfiguration{TypeMeta: written.TypeMeta, Profiles: written.Profiles}
	for _, e := range written.Extenders {
		shared.Extenders = append(shared.Extenders,
			configv1.Extender{FilterVerb: e.FilterVerb, PrioritizeVerb: e.PrioritizeVerb, ManagedResources: e.ManagedResources})
	}
	if loaded.forService, err = json.Marshal(shared); err != nil {
		return loaded, err
	}

	whole, err := withDefaults(written)
	if err != nil {
		return loaded, err
	}
	loaded.written = whole.Profiles
	for i, profile := range whole.Profiles {
		if slices.Contains(profile.Plugins.Names(), Name) || slices.ContainsFunc(profile.Plugins.MultiPoint.Enabled, func(p config.Plugin) bool { return p.Name == Name }) {
			return loaded, fmt.Errorf("profile %q names the plugin %s, which adds itself: take it out", profile.SchedulerName, Name)
		}
		loaded.own = append(loaded.own, takeOwnRules(&written.Profiles[i]))
	}
	if loaded.stock, err = withDefaults(written); err != nil {
		return loaded, err
	}
	if invalid := validation.ValidateKubeSchedulerConfiguration(loaded.stock); invalid != nil {
		return loaded, invalid
	}
	return loaded, nil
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
