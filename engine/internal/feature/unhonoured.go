package feature

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// unhonoured lists the settings of gates that no rule follows.
var unhonoured = []struct {
	gate    string
	applies func(*Gates) bool
	affects func(*corev1.Pod) bool
}{
	{
		// Any pod may have to fit beside one whose claims hold CPU or memory.
		gate:    "DRANodeAllocatableResources",
		applies: func(g *Gates) bool { return g.DRANodeAllocatableResources },
		affects: everyPod,
	},
	{
		gate:    "InPlacePodVerticalScalingSchedulerPreemption",
		applies: func(g *Gates) bool { return g.InPlacePodVerticalScalingSchedulerPreemption },
		affects: resourcehelper.IsPodResizeDeferred,
	},
	{
		gate:    "DRAWorkloadResourceClaims",
		applies: func(g *Gates) bool { return g.DRAWorkloadResourceClaims },
		affects: func(pod *corev1.Pod) bool { return pod.Spec.SchedulingGroup != nil && len(pod.Spec.ResourceClaims) > 0 },
	},
	{
		// It is locked in every version that the engine matches, and off only where an older one is emulated.
		gate:    "NodeInclusionPolicyInPodTopologySpread",
		applies: func(g *Gates) bool { return !g.NodeInclusionPolicyInPodTopologySpread },
		affects: everyPod,
	},
	{
		gate:    "VolumeAttributesClass",
		applies: func(g *Gates) bool { return !g.VolumeAttributesClass },
		affects: hasPVCs,
	},
	{"DRADerivedAttributes", func(g *Gates) bool { return g.DRADerivedAttributes }, hasResourceClaims},
	{"DRADeviceCompatibilityGroups", func(g *Gates) bool { return g.DRADeviceCompatibilityGroups }, hasResourceClaims},
	{"DRAListTypeAttributes", func(g *Gates) bool { return g.DRAListTypeAttributes }, hasResourceClaims},
	{"DRAOptionalNodeOperations", func(g *Gates) bool { return g.DRAOptionalNodeOperations }, hasResourceClaims},
}

func everyPod(*corev1.Pod) bool { return true }

func hasResourceClaims(pod *corev1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }

func hasPVCs(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil
	})
}

// Unhonoured names the gates whose values keep the engine from answering for some pods.
func (g *Gates) Unhonoured() []string {
	var names []string
	for _, u := range unhonoured {
		if u.applies(g) {
			names = append(names, u.gate)
		}
	}
	return names
}

// UnhonouredFor names a gate whose value keeps the engine from answering for pod, or returns "".
func (g *Gates) UnhonouredFor(pod *corev1.Pod) string {
	for _, u := range unhonoured {
		if u.applies(g) && u.affects(pod) {
			return u.gate
		}
	}
	return ""
}
