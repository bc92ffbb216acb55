package clientshim

import (
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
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
