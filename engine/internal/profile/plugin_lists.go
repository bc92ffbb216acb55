package profile

import (
	"fmt"
	"slices"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/feature"
)

func named(name string) func(configv1.Plugin) bool {
	return func(plugin configv1.Plugin) bool { return plugin.Name == name }
}

func disables(set configv1.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Disabled, func(plugin configv1.Plugin) bool {
		return plugin.Name == name || plugin.Name == "*"
	})
}

// withDefaults merges a multiPoint list into the default one. A default plugin
// that is enabled again keeps its place; other plugins follow the defaults.
func withDefaults(set configv1.PluginSet, features *feature.Features) []configv1.Plugin {
	var merged []configv1.Plugin
	for _, r := range defaultsOf(features) {
		if !disables(set, r.name) {
			merged = append(merged, configv1.Plugin{Name: r.name, Weight: &r.traits.Weight})
		}
	}
	for _, plugin := range set.Enabled {
		if at := slices.IndexFunc(merged, named(plugin.Name)); at >= 0 {
			merged[at] = plugin
		} else {
			merged = append(merged, plugin)
		}
	}
	return merged
}

// enabledAt orders one extension point: its own entries that override common
// ones, the remaining common ones, then its other entries.
func enabledAt(set configv1.PluginSet, common []configv1.Plugin) []configv1.Plugin {
	common = slices.DeleteFunc(slices.Clone(common), func(plugin configv1.Plugin) bool {
		return disables(set, plugin.Name)
	})
	var overrides, extras []configv1.Plugin
	for _, plugin := range set.Enabled {
		if at := slices.IndexFunc(common, named(plugin.Name)); at >= 0 {
			overrides = append(overrides, plugin)
			common = slices.Delete(common, at, at+1)
		} else {
			extras = append(extras, plugin)
		}
	}
	return slices.Concat(overrides, common, extras)
}

// preempts reports whether DefaultPreemption runs at postFilter.
func preempts(plugins configv1.Plugins) bool {
	const name = "DefaultPreemption"
	enables := func(set configv1.PluginSet) bool { return slices.ContainsFunc(set.Enabled, named(name)) }
	common := enables(plugins.MultiPoint) || !disables(plugins.MultiPoint, name)
	return enables(plugins.PostFilter) || common && !disables(plugins.PostFilter, name)
}

// inRunningOrder moves the filters that must run last to the end.
func inRunningOrder(filters []configv1.Plugin) []configv1.Plugin {
	var first, last []configv1.Plugin
	for _, plugin := range filters {
		if TraitsOf(plugin.Name).Last {
			last = append(last, plugin)
		} else {
			first = append(first, plugin)
		}
	}
	return append(first, last...)
}

func checkUnique(point string, set configv1.PluginSet) error {
	for i, plugin := range set.Enabled {
		if slices.ContainsFunc(set.Enabled[:i], named(plugin.Name)) {
			return fmt.Errorf("plugins.%s: %s is enabled twice", point, plugin.Name)
		}
	}
	return nil
}
