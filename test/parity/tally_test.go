package parity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// tally counts what a run came across, so that a generator which stops reaching a rule fails the test.
type tally map[string]int

const (
	clustersTried    = "clusters"
	over64Nodes      = "clusters of more than 64 nodes"
	over128Nodes     = "clusters of more than 128 nodes"
	eventsApplied    = "events"
	podsCompared     = "pods compared with stock"
	podsRefused      = "pods that fit nowhere"
	podsRebuilt      = "pods compared with a rebuilt engine"
	podsAssumed      = "pods assumed"
	volumesHeld      = "claims held for assumed pods"
	verdictsCompared = "verdicts compared"
	scoresCompared   = "scores compared"
	plansCompared    = "volume plans compared"
	stockErrors      = "refusals where stock fails"
	stockPanics      = "VolumeBinding scores not compared, as stock panicked"

	scoredBy  = "scored by "
	refusedBy = "refused by "

	driverMissing = "CSI driver is not installed on the node"
	notOwner      = "was not created for pod"
)

// refusals has a telling part of every message that these rules can give for valid objects.
var refusals = map[string][]string{
	names.NodeName:          {"didn't match the requested node name", "didn't satisfy plugin(s) [NodeName]"},
	names.NodeUnschedulable: {"were unschedulable"},
	names.TaintToleration:   {"untolerated taint"},
	names.NodeAffinity: {
		"Pod's node affinity/selector",
		"scheduler-enforced node affinity",
		"terms conflict",
		"didn't satisfy plugin(s) [NodeAffinity]",
		"simultaneously",
	},
	names.NodePorts: {"free ports"},
	names.NodeResourcesFit: {
		"Too many pods", "Insufficient cpu", "Insufficient memory", "Insufficient ephemeral-storage",
		"Insufficient " + string(gpu), "Insufficient " + string(hugePages),
	},
	names.VolumeRestrictions: {"no available disk", "ReadWriteOncePod", "not found"},
	names.NodeVolumeLimits:   {"exceed max volume count", driverMissing, "looking up PVC"},
	names.VolumeBinding: {
		"didn't find available persistent volumes",
		"PersistentVolume's node affinity",
		"enough free storage",
		"bound to non-existent pv(s)",
		"unbound immediate",
		"waiting for ephemeral volume controller",
		"bound to non-existent persistentvolume",
		"is being deleted",
		"not found",
		notOwner,
	},
	names.VolumeZone: {
		"no available volume zone", "had no pv name and storageClass name", "PersistentVolume had no name",
		`persistentvolume "`, `storageclass.storage.k8s.io "`,
	},
	names.PodTopologySpread: {"topology spread constraints", "missing required label"},
	names.InterPodAffinity: {
		"match pod affinity rules",
		"match pod anti-affinity rules",
		"existing pods anti-affinity rules",
	},
	names.NodeDeclaredFeatures: {"required features"},
	names.DynamicResources:     deviceRefusals,

	volumeSafety: {
		"node(s) didn't match the node name in a PersistentVolume's node affinity",
		"node(s) had a storage pool with less capacity than the claim",
		"node(s) did not have enough free storage for all of the pod's claims together",
		"node(s) had their free storage promised to other claims",
		"node(s) could not attach a volume that is in use on another node",
	},
}

func (t tally) add(what string) { t[what]++ }

func (t tally) addRefusal(v verdict) {
	for _, message := range refusals[v.rule] {
		if strings.Contains(v.reasons, message) {
			t.add(refusal(v.rule, message))
		}
	}
}

func refusal(rule, message string) string { return refusedBy + rule + ": " + message }

func (t tally) String() string {
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "\n%9d  %s", t[what], what)
	}
	return text.String()
}

func (t tally) lacks(required []string) []string {
	return slices.DeleteFunc(slices.Clone(required), func(what string) bool { return t[what] > 0 })
}

func each(prefix string, endings ...string) []string {
	var whats []string
	for _, ending := range endings {
		whats = append(whats, prefix+ending)
	}
	return whats
}
