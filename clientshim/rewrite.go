package clientshim

import (
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

var (
	// modelledFilters move into the standby.
	modelledFilters = []string{
		names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodePorts, names.NodeResourcesFit,
		names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone,
		names.PodTopologySpread, names.InterPodAffinity, names.NodeDeclaredFeatures,
	}
	// modelledScorers go on scoring where they are. kube-scheduler does not score
	// a lone node, so they run only in the standby's cycles, and there they add up
	// with other plugins and extenders exactly as they would without the shim.
	modelledScorers = []string{
		names.TaintToleration, names.NodeAffinity, names.NodeResourcesFit, names.PodTopologySpread, names.InterPodAffinity,
		names.NodeResourcesBalancedAllocation, names.ImageLocality,
	}
)

// profile is what the plugin needs to know of the profile that it replaced.
type profile struct {
	standby config.KubeSchedulerProfile
	own     ownRules
}

// rewrite changes the profiles of loaded.stock in place, and returns the rest by name.
func rewrite(loaded configuration, mode Mode) map[string]profile {
	profiles := map[string]profile{}
	for i := range loaded.stock.Profiles {
		outer := &loaded.stock.Profiles[i]
		profiles[outer.SchedulerName] = profile{standbyProfile(outer), loaded.own[i]}
		plugins := outer.Plugins
		if mode == Shadow {
			lead(config.Plugin{Name: Name}, &plugins.MultiPoint, &plugins.PreFilter, &plugins.PostFilter, &plugins.PreScore, &plugins.Reserve)
			continue
		}

		volumeScore, scored := weightOf(plugins, names.VolumeBinding)
		for _, set := range filterPoints(plugins) {
			set.Enabled = without(set.Enabled, modelledFilters...)
			for _, name := range modelledScorers {
				set.Disabled = append(set.Disabled, config.Plugin{Name: name})
			}
		}
		for _, set := range []*config.PluginSet{&plugins.MultiPoint, &plugins.PreScore, &plugins.Score} {
			set.Enabled = slices.DeleteFunc(set.Enabled, func(p config.Plugin) bool {
				return slices.Contains(modelledFilters, p.Name) && !slices.Contains(modelledScorers, p.Name)
			})
		}
		lead(config.Plugin{Name: Name}, append(filterPoints(plugins), &plugins.MultiPoint, &plugins.PostFilter)...)
		// The plugin scores in VolumeBinding's place.
		if scored {
			lead(config.Plugin{Name: Name, Weight: volumeScore}, &plugins.Score)
		} else {
			plugins.Score.Disabled = append(plugins.Score.Disabled, config.Plugin{Name: Name})
		}
	}
	return profiles
}

// filterPoints are the extension points that the standby takes over.
func filterPoints(p *config.Plugins) []*config.PluginSet {
	return []*config.PluginSet{&p.PreFilter, &p.Filter, &p.Reserve, &p.PreBind}
}

// standbyProfile keeps only the modelled filters of a profile. It shares their
// arguments with it, since kube-scheduler adds extenders' resources to them later.
func standbyProfile(from *config.KubeSchedulerProfile) config.KubeSchedulerProfile {
	only := func(set config.PluginSet) config.PluginSet {
		return config.PluginSet{
			Enabled:  slices.DeleteFunc(slices.Clone(set.Enabled), func(p config.Plugin) bool { return !slices.Contains(modelledFilters, p.Name) }),
			Disabled: slices.Clone(set.Disabled),
		}
	}
	none := config.PluginSet{Disabled: []config.Plugin{{Name: "*"}}}
	return config.KubeSchedulerProfile{
		SchedulerName: from.SchedulerName + "/standby",
		PluginConfig:  from.PluginConfig,
		Plugins: &config.Plugins{
			MultiPoint: only(from.Plugins.MultiPoint),
			PreFilter:  only(from.Plugins.PreFilter), Filter: only(from.Plugins.Filter),
			Reserve: only(from.Plugins.Reserve), PreBind: only(from.Plugins.PreBind),
			PreScore: none, Score: none,
			// A framework must have these two, though the standby never uses them.
			QueueSort: config.PluginSet{Enabled: []config.Plugin{{Name: names.PrioritySort}}},
			Bind:      config.PluginSet{Enabled: []config.Plugin{{Name: names.DefaultBinder}}},
		},
	}
}

// lead makes plugin the first at each of sets.
func lead(plugin config.Plugin, sets ...*config.PluginSet) {
	for _, set := range sets {
		set.Enabled = slices.Insert(set.Enabled, 0, plugin)
	}
}

func without(plugins []config.Plugin, names ...string) []config.Plugin {
	return slices.DeleteFunc(plugins, func(p config.Plugin) bool { return slices.Contains(names, p.Name) })
}

// weightOf returns the named plugin's weight, and whether it scores at all.
func weightOf(plugins *config.Plugins, name string) (int32, bool) {
	candidates := plugins.Score.Enabled
	if !slices.ContainsFunc(plugins.Score.Disabled, func(p config.Plugin) bool { return p.Name == name || p.Name == "*" }) {
		candidates = slices.Concat(candidates, plugins.MultiPoint.Enabled)
	}
	if at := slices.IndexFunc(candidates, func(p config.Plugin) bool { return p.Name == name }); at >= 0 {
		return candidates[at].Weight, true
	}
	return 0, false
}
