package engine

import (
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/disklimits"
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

type registration struct {
	name   string
	create func(rule.Config) (rule.Rule, error)
	// weight is the default weight of a rule that scores; zero means one.
	weight int32
	// own is set for a rule that kube-scheduler lacks, and says which pods it can refuse.
	own PodSet
	// optIn marks rules that are off by default.
	optIn bool
}

const volumeSafety = "VolumeSafety"

// registry lists every rule, in kube-scheduler's default order.
var registry = []registration{
	{name: "NodeName", create: plain(nodename.Rule{})},
	{name: "NodeUnschedulable", create: plain(taints.Cordon{})},
	{name: "TaintToleration", create: plain(taints.Rule{}), weight: 3},
	{name: "NodeAffinity", create: nodeaffinity.New, weight: 2},
	{name: "NodePorts", create: plain(ports.Rule{})},
	{name: "NodeResourcesFit", create: resources.NewFit},
	{name: "VolumeRestrictions", create: plain(volumerestrictions.Rule{})},
	{name: "NodeVolumeLimits", create: plain(volumelimits.Rule{})},
	{name: "VolumeBinding", create: volumebinding.New},
	{name: "VolumeZone", create: plain(volumezone.Rule{})},
	{name: "PodTopologySpread", create: spread.New, weight: 2},
	{name: "InterPodAffinity", create: podaffinity.New, weight: 2},
	{name: "NodeResourcesBalancedAllocation", create: resources.NewBalance},
	{name: "ImageLocality", create: plain(images.Rule{})},
	{name: "NodeDeclaredFeatures", create: plain(features.Rule{})},
	{name: volumeSafety, create: volumesafety.New, own: PodsWithVolumes},
	{name: "ServiceAffinity", create: serviceaffinity.New, own: PodsInServices, optIn: true},
	{name: "EBSLimits", create: disklimits.EBS.New, own: PodsWithInTreeDisks, optIn: true},
	{name: "GCEPDLimits", create: disklimits.GCEPD.New, own: PodsWithInTreeDisks, optIn: true},
	{name: "AzureDiskLimits", create: disklimits.AzureDisk.New, own: PodsWithInTreeDisks, optIn: true},
	{name: "CinderLimits", create: disklimits.Cinder.New, own: PodsWithInTreeDisks, optIn: true},
}

// otherStockPlugins are the kube-scheduler plugins that take no part in the
// decisions that the engine models.
var otherStockPlugins = []string{
	"SchedulingGates", "PrioritySort", "DefaultPreemption", "DefaultBinder", "DynamicResources",
	"GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling",
}

func plain(r rule.Rule) func(rule.Config) (rule.Rule, error) {
	return func(rule.Config) (rule.Rule, error) { return r, nil }
}

func registered(name string) (registration, bool) {
	for _, r := range registry {
		if r.name == name {
			return r, true
		}
	}
	return registration{}, false
}
