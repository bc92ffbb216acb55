package clientshim

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/utils/ptr"
	sigsjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// The rules that kube-scheduler lacks.
const (
	volumeSafety    = "VolumeSafety"
	serviceAffinity = "ServiceAffinity"
)

var (
	diskLimits   = []string{"EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"}
	ownRuleNames = append([]string{volumeSafety, serviceAffinity}, diskLimits...)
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
	written, kind := &configv1.KubeSchedulerConfiguration{}, configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration")
	if file == nil {
		written.SetGroupVersionKind(kind)
		return written, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, err
	}
	strict, err := sigsjson.UnmarshalStrict(data, written)
	if err == nil && written.GroupVersionKind() != kind {
		err = errors.New("want apiVersion " + kind.GroupVersion().String() + " and kind " + kind.Kind)
	}
	return written, errors.Join(append(strict, err)...)
}

// ownRules says which of the rules that kube-scheduler lacks filter in a profile.
type ownRules struct{ volumeSafety, serviceAffinity, diskLimits bool }

// takeOwnRules removes Berth's own rules from a profile, since kube-scheduler
// would refuse their names.
func takeOwnRules(profile *configv1.KubeSchedulerProfile) ownRules {
	plugins := ptr.Deref(profile.Plugins, configv1.Plugins{})
	lists := func(list []configv1.Plugin, names ...string) bool {
		return slices.ContainsFunc(list, func(p configv1.Plugin) bool { return slices.Contains(names, p.Name) })
	}
	filters := func(name string) bool {
		common := lists(plugins.MultiPoint.Enabled, name) || name == volumeSafety && !lists(plugins.MultiPoint.Disabled, name, "*")
		return lists(plugins.Filter.Enabled, name) || common && !lists(plugins.Filter.Disabled, name, "*")
	}
	own := ownRules{filters(volumeSafety), filters(serviceAffinity), slices.ContainsFunc(diskLimits, filters)}

	isOwn := func(p configv1.Plugin) bool { return slices.Contains(ownRuleNames, p.Name) }
	if p := profile.Plugins; p != nil {
		for _, set := range []*configv1.PluginSet{&p.MultiPoint, &p.PreFilter, &p.Filter, &p.PreScore, &p.Score} {
			set.Enabled, set.Disabled = slices.DeleteFunc(set.Enabled, isOwn), slices.DeleteFunc(set.Disabled, isOwn)
		}
	}
	profile.PluginConfig = slices.DeleteFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool { return slices.Contains(ownRuleNames, c.Name) })
	return own
}
