package parity

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

const (
	volumeSafety    = "VolumeSafety"
	serviceAffinity = "ServiceAffinity"

	// ownProfile has Berth's own rules on, so stock cannot judge it.
	ownProfile = "own"
	// otherScheduler is in no profile, so its pods' nominations count for nothing.
	otherScheduler = "other"
)

var (
	// Two profiles share each engine, so that nothing cached for one may serve the other.
	stockProfiles = []string{corev1.DefaultSchedulerName, "second"}

	filterRules = []string{
		names.NodeName,
		names.NodeUnschedulable,
		names.TaintToleration,
		names.NodeAffinity,
		names.NodePorts,
		names.NodeResourcesFit,
		names.VolumeRestrictions,
		names.NodeVolumeLimits,
		names.VolumeBinding,
		names.VolumeZone,
		names.PodTopologySpread,
		names.InterPodAffinity,
		names.NodeDeclaredFeatures,
	}
	scoreRules = []string{
		names.TaintToleration, names.NodeAffinity, names.NodeResourcesFit, names.VolumeBinding, names.PodTopologySpread,
		names.InterPodAffinity, names.NodeResourcesBalancedAllocation, names.ImageLocality,
	}
	diskLimitRules = []string{"EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"}
	everyFilter    = slices.Concat(filterRules, diskLimitRules, []string{volumeSafety, serviceAffinity})
)

func configuration(profiles ...configv1.KubeSchedulerProfile) *configv1.KubeSchedulerConfiguration {
	return &configv1.KubeSchedulerConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: configv1.SchemeGroupVersion.String(), Kind: "KubeSchedulerConfiguration"},
		Profiles: profiles,
	}
}

func (g *generator) configuration() *configv1.KubeSchedulerConfiguration {
	var profiles []configv1.KubeSchedulerProfile
	for _, name := range stockProfiles {
		profile := g.profile(name)
		profile.Plugins.MultiPoint.Disabled = append(profile.Plugins.MultiPoint.Disabled, plugins(volumeSafety)...)
		profiles = append(profiles, profile)
	}
	own := g.profile(ownProfile)
	own.Plugins.MultiPoint.Enabled = append(
		own.Plugins.MultiPoint.Enabled,
		append(plugins(diskLimitRules...), plugins(serviceAffinity)...)...)
	own.PluginConfig = append(own.PluginConfig, arguments(serviceAffinity, map[string][]string{
		"affinityLabels":               distinct(g.dice, 1, 2, corev1.LabelTopologyRegion, corev1.LabelTopologyZone),
		"antiAffinityLabelsPreference": distinct(g.dice, 1, 2, corev1.LabelTopologyZone, rackLabel),
	}))
	profiles = append(profiles, own)

	// Each filter also has a profile of its name, where no other hides what it says.
	for _, name := range everyFilter {
		alone := configv1.PluginSet{Disabled: plugins("*"), Enabled: plugins(name)}
		args := own.PluginConfig
		if name == volumeSafety {
			args = append(slices.Clip(args), arguments(name, map[string]bool{"strictCapacity": true}))
			alone.Enabled = plugins(names.VolumeBinding, name) // it judges only what VolumeBinding accepts
		}
		profiles = append(profiles, configv1.KubeSchedulerProfile{
			SchedulerName: &name,
			Plugins:       &configv1.Plugins{MultiPoint: alone},
			PluginConfig:  args,
		})
	}
	return configuration(profiles...)
}

func plugins(names ...string) []configv1.Plugin {
	var list []configv1.Plugin
	for _, name := range names {
		list = append(list, configv1.Plugin{Name: name})
	}
	return list
}

func (g *generator) weighted(list []configv1.Plugin) []configv1.Plugin {
	for i := range list {
		list[i].Weight = maybe[int32](g.dice, 0.8, 0, 1, 2, 7, 5000)
	}
	return list
}

func (g *generator) profile(name string) configv1.KubeSchedulerProfile {
	set := &configv1.Plugins{}
	if g.chance(0.3) {
		set.MultiPoint.Enabled = g.weighted(plugins(distinct(g.dice, 1, 3, scoreRules...)...))
	}
	switch {
	case g.uses("broken storage", 0.15):
		// Only without these does VolumeZone get to judge a broken claim.
		set.MultiPoint.Disabled = plugins(distinct(g.dice, 1, 2, names.VolumeBinding, names.VolumeRestrictions)...)
	case g.chance(0.2):
		set.MultiPoint.Disabled = plugins(distinct(g.dice, 1, 3, filterRules...)...)
	case g.chance(0.3):
		set.Filter.Enabled = plugins(distinct(g.dice, 1, 4, filterRules...)...)
		set.Score.Enabled = g.weighted(plugins(distinct(g.dice, 0, 2, scoreRules...)...))
	}
	if g.chance(0.1) {
		set.Filter.Disabled = plugins(pick(g.dice, filterRules...))
		set.Score.Disabled = plugins(pick(g.dice, scoreRules...))
	}
	if g.chance(0.15) {
		// The other filters fail in stock without their PreFilter.
		set.PreFilter.Disabled = plugins(
			distinct(g.dice, 1, 4, names.NodeName, names.NodeAffinity, names.VolumeZone, names.NodeVolumeLimits)...)
	}
	return configv1.KubeSchedulerProfile{SchedulerName: &name, Plugins: set, PluginConfig: g.pluginConfig()}
}

func (g *generator) pluginConfig() []configv1.PluginConfig {
	var list []configv1.PluginConfig
	if g.chance(0.6) {
		list = append(list, arguments(names.NodeResourcesFit, g.fitArgs()))
	}
	if g.chance(0.3) {
		args := configv1.NodeResourcesBalancedAllocationArgs{Resources: g.scoredResources(1)}
		g.balancesGPU = g.balancesGPU || slices.Contains(args.Resources, configv1.ResourceSpec{Name: string(gpu), Weight: 1})
		list = append(list, arguments(names.NodeResourcesBalancedAllocation, args))
	}
	if g.chance(0.15) {
		list = append(list, arguments(names.NodeAffinity, configv1.NodeAffinityArgs{AddedAffinity: g.nodeAffinity()}))
	}
	if g.chance(0.4) {
		list = append(list, arguments(names.InterPodAffinity, configv1.InterPodAffinityArgs{
			HardPodAffinityWeight:              maybe[int32](g.dice, 0.7, 0, 5, 100),
			IgnorePreferredTermsOfExistingPods: g.chance(0.4),
		}))
	}
	if g.chance(0.35) {
		args := configv1.PodTopologySpreadArgs{DefaultingType: configv1.ListDefaulting}
		if g.chance(0.9) {
			args.DefaultConstraints = g.spreadConstraints()
		}
		list = append(list, arguments(names.PodTopologySpread, args))
	}
	if g.chance(0.3) {
		list = append(list, arguments(names.VolumeBinding, configv1.VolumeBindingArgs{Shape: g.shape()}))
	}
	return list
}

func (g *generator) fitArgs() configv1.NodeResourcesFitArgs {
	args := configv1.NodeResourcesFitArgs{ScoringStrategy: &configv1.ScoringStrategy{
		Type:      pick(g.dice, configv1.LeastAllocated, configv1.MostAllocated, configv1.RequestedToCapacityRatio),
		Resources: g.scoredResources(0, 1, 3, 100),
	}}
	if args.ScoringStrategy.Type == configv1.RequestedToCapacityRatio {
		args.ScoringStrategy.RequestedToCapacityRatio = &configv1.RequestedToCapacityRatioParam{Shape: g.shape()}
	}
	if g.chance(0.3) {
		args.IgnoredResources = distinct(g.dice, 0, 2, string(gpu), string(hugePages), "cpu")
		args.IgnoredResourceGroups = distinct(g.dice, 0, 1, "vendor.test", "example.com")
	}
	return args
}

func (g *generator) scoredResources(weights ...int64) []configv1.ResourceSpec {
	var specs []configv1.ResourceSpec
	for _, name := range distinct(g.dice, 0, 5, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods, gpu, hugePages) {
		specs = append(specs, configv1.ResourceSpec{Name: string(name), Weight: pick(g.dice, weights...)})
	}
	return specs
}

func (g *generator) shape() []configv1.UtilizationShapePoint {
	var shape []configv1.UtilizationShapePoint
	for at := pick[int32](g.dice, 0, 0, 15); at <= 100; at += pick[int32](g.dice, 7, 35, 50, 100) {
		shape = append(shape, configv1.UtilizationShapePoint{Utilization: at, Score: g.Int32N(11)})
	}
	return shape
}

func arguments[Args any](plugin string, args Args) configv1.PluginConfig {
	return configv1.PluginConfig{Name: plugin, Args: runtime.RawExtension{Raw: must(json.Marshal(args))}}
}

// must is for calls that only a fault in the test itself can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
