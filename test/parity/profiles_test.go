package parity

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine"
)

// Stock's merging of plugin lists cannot be imported by the engine, which has its own.
func TestProfilesMergeAsStocksDo(t *testing.T) {
	const configurations = 600
	accepted := 0
	for seed := range uint64(configurations) {
		cfg := newGenerator(seed, nil).mergeableConfiguration()
		valid, err := compareProfiles(t.Context(), cfg)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, must(yaml.Marshal(cfg)))
		}
		if valid {
			accepted++
		}
	}
	if accepted < configurations/2 || accepted == configurations {
		t.Errorf("stock accepted %d of %d configurations; want most, but not all", accepted, configurations)
	}
}

func compareProfiles(ctx context.Context, cfg *configv1.KubeSchedulerConfiguration) (valid bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stock, stockErr := newOracle(ctx, cfg)
	profiles, err := engine.NewProfiles(cfg, engine.ProfileOptions{})
	if err != nil && repeatsInMultiPoint(cfg) {
		// Stock lets this pass if no extension point happens to take both entries.
		return false, nil
	}
	if (stockErr == nil) != (err == nil) {
		return false, fmt.Errorf("stock's error is %q and Berth's is %q", fmt.Sprint(stockErr), fmt.Sprint(err))
	}
	if stockErr != nil {
		return false, nil
	}

	type merged struct {
		PreFilters, Filters []string
		Weights             map[string]int64
	}
	listed := stock.profiles[corev1.DefaultSchedulerName].ListPlugins()
	want := merged{
		PreFilters: among(listed.PreFilter, decidingPreFilters),
		Filters:    among(listed.Filter, append(slices.Clone(filterRules), names.DynamicResources)),
		Weights:    map[string]int64{},
	}
	for _, plugin := range listed.Score.Enabled {
		want.Weights[plugin.Name] = int64(plugin.Weight)
	}
	profile := profiles[corev1.DefaultSchedulerName]
	stocks := func(rules []string) []string {
		return slices.DeleteFunc(slices.Clone(rules), func(name string) bool { return name == volumeSafety })
	}
	got := merged{stocks(profile.PreFilters()), stocks(profile.Filters()), profile.Weights()}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return true, fmt.Errorf("the profiles differ (-stock +Berth):\n%s", diff)
	}
	return true, nil
}

func repeatsInMultiPoint(cfg *configv1.KubeSchedulerConfiguration) bool {
	enabled := cfg.Profiles[0].Plugins.MultiPoint.Enabled
	seen := sets.New[string]()
	for _, plugin := range enabled {
		seen.Insert(plugin.Name)
	}
	return seen.Len() < len(enabled)
}

// decidingPreFilters can refuse a pod or narrow its nodes. Stock's others only prepare their Filter.
var decidingPreFilters = []string{
	names.NodeName,
	names.NodeAffinity,
	names.VolumeRestrictions,
	names.VolumeBinding,
	names.VolumeZone,
	names.DynamicResources,
}

func among(set config.PluginSet, wanted []string) []string {
	var rules []string
	for _, plugin := range set.Enabled {
		if slices.Contains(wanted, plugin.Name) {
			rules = append(rules, plugin.Name)
		}
	}
	return rules
}

// mergeableConfiguration need not be able to schedule, and now and then is invalid.
func (g *generator) mergeableConfiguration() *configv1.KubeSchedulerConfiguration {
	everyRule := append(slices.Clone(filterRules), names.NodeResourcesBalancedAllocation, names.ImageLocality)
	draw := func(rules []string) (set configv1.PluginSet) {
		if g.chance(0.5) {
			set.Enabled = g.weighted(plugins(distinct(g.dice, 1, 4, rules...)...))
		}
		if g.chance(0.04) {
			set.Enabled = append(set.Enabled, plugins(pick(g.dice, everyRule...))...)
		}
		if g.chance(0.4) {
			set.Disabled = plugins(distinct(g.dice, 1, 3, append(slices.Clone(everyRule), "*", "*")...)...)
		}
		return set
	}
	set := &configv1.Plugins{
		MultiPoint: draw(everyRule),
		PreFilter:  draw(filterRules),
		Filter:     draw(filterRules),
		Score:      draw(scoreRules),
	}
	set.QueueSort.Enabled = plugins(names.PrioritySort)
	set.Bind.Enabled = plugins(names.DefaultBinder)
	return configuration(configv1.KubeSchedulerProfile{Plugins: set, PluginConfig: g.pluginConfig()})
}
