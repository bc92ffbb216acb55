package profile

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/disklimits"
	"github.com/berth-sched/berth/engine/internal/rules/dynamicresources"
	"github.com/berth-sched/berth/engine/internal/rules/features"
	"github.com/berth-sched/berth/engine/internal/rules/images"
	"github.com/berth-sched/berth/engine/internal/rules/nodeaffinity"
	"github.com/berth-sched/berth/engine/internal/rules/nodename"
	"github.com/berth-sched/berth/engine/internal/rules/podaffinity"
	"github.com/berth-sched/berth/engine/internal/rules/ports"
	"github.com/berth-sched/berth/engine/internal/rules/resources"
	"github.com/berth-sched/berth/engine/internal/rules/serviceaffinity"
	"github.com/berth-sched/berth/engine/internal/rules/spread"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/engine/internal/rules/volumebinding"
	"github.com/berth-sched/berth/engine/internal/rules/volumelimits"
	"github.com/berth-sched/berth/engine/internal/rules/volumerestrictions"
	"github.com/berth-sched/berth/engine/internal/rules/volumesafety"
	"github.com/berth-sched/berth/engine/internal/rules/volumezone"
)

// Traits are what the engine and the shim need to know about a rule.
type Traits struct {
	// Weight is the default weight of a rule that scores. Zero means one.
	Weight int32
	// OwnPods is set for a rule that kube-scheduler lacks, and says which pods it can reject.
	OwnPods PodSet
	// OptIn marks a rule that is off by default.
	OptIn bool
	// Last marks a filter that runs after all others, so that it hides none of their messages.
	Last bool
}

// Own reports whether kube-scheduler lacks the rule.
func (t Traits) Own() bool { return t.OwnPods != 0 }

// PodSet describes pods in terms that a scheduler can check without the engine.
type PodSet uint8

// The pods that a rule can reject.
const (
	PodsWithVolumes PodSet = iota + 1
	PodsWithInTreeDisks
	PodsInServices
)

// TraitsOf returns the traits of the named rule, or none if there is no such rule.
func TraitsOf(name string) Traits {
	entry, _ := lookup(name)
	return entry.traits
}

type registration struct {
	name   string
	create func(rule.Config) (rule.Rule, error)
	traits Traits
}

// registry lists every rule, in kube-scheduler's default order.
var registry = []registration{
	{"NodeName", plain(nodename.Rule{}), Traits{}},
	{"NodeUnschedulable", plain(taints.Cordon{}), Traits{}},
	{"TaintToleration", plain(taints.Rule{}), Traits{Weight: 3}},
	{"NodeAffinity", nodeaffinity.New, Traits{Weight: 2}},
	{"NodePorts", plain(ports.Rule{}), Traits{}},
	{"NodeResourcesFit", resources.NewFit, Traits{}},
	{"VolumeRestrictions", plain(volumerestrictions.Rule{}), Traits{}},
	{"NodeVolumeLimits", volumelimits.New, Traits{}},
	{"VolumeBinding", volumebinding.New, Traits{}},
	{"VolumeZone", plain(volumezone.Rule{}), Traits{}},
	{"PodTopologySpread", spread.New, Traits{Weight: 2}},
	{"InterPodAffinity", podaffinity.New, Traits{Weight: 2}},
	{"DynamicResources", dynamicresources.New, Traits{Weight: 2}},
	{"NodeResourcesBalancedAllocation", resources.NewBalance, Traits{}},
	{"ImageLocality", plain(images.Rule{}), Traits{}},
	{"NodeDeclaredFeatures", features.New, Traits{}},
	{"VolumeSafety", volumesafety.New, Traits{OwnPods: PodsWithVolumes, Last: true}},
	{"ServiceAffinity", serviceaffinity.New, Traits{OwnPods: PodsInServices, OptIn: true}},
	{"EBSLimits", disklimits.EBS.New, Traits{OwnPods: PodsWithInTreeDisks, OptIn: true}},
	{"GCEPDLimits", disklimits.GCEPD.New, Traits{OwnPods: PodsWithInTreeDisks, OptIn: true}},
	{"AzureDiskLimits", disklimits.AzureDisk.New, Traits{OwnPods: PodsWithInTreeDisks, OptIn: true}},
	{"CinderLimits", disklimits.Cinder.New, Traits{OwnPods: PodsWithInTreeDisks, OptIn: true}},
}

// defaultsOf lists the rules that are on by default, in order.
func defaultsOf(f *feature.Features) []registration {
	defaults := slices.DeleteFunc(slices.Clone(registry), func(r registration) bool {
		return r.traits.OptIn || r.name == "NodeDeclaredFeatures" && !f.NodeDeclaredFeatures ||
			r.name == "DynamicResources" && !f.DynamicResourceAllocation
	})
	if !f.NodeNameFirst {
		slices.Reverse(defaults[:2]) // NodeUnschedulable, then NodeName
	}
	return defaults
}

// otherStockPlugins are the kube-scheduler plugins that take no part in the
// decisions that the engine models.
var otherStockPlugins = []string{
	"SchedulingGates", "PrioritySort", "DefaultPreemption", "DefaultBinder",
	"GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling",
}

func plain(r rule.Rule) func(rule.Config) (rule.Rule, error) {
	return func(rule.Config) (rule.Rule, error) { return r, nil }
}

func lookup(name string) (registration, bool) {
	for _, r := range registry {
		if r.name == name {
			return r, true
		}
	}
	return registration{}, false
}
