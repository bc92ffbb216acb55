package feature

import "math"

// Gates are the feature gates that bear on kube-scheduler's answers, by their own names.
type Gates struct {
	InPlacePodLevelResourcesVerticalScaling      bool
	InPlacePodVerticalScaling                    bool
	InPlacePodVerticalScalingSchedulerPreemption bool
	MatchLabelKeysInPodTopologySpread            bool
	NodeDeclaredFeatures                         bool
	NodeInclusionPolicyInPodTopologySpread       bool
	PodLevelResources                            bool
	StorageCapacityScoring                       bool
	TaintTolerationComparisonOperators           bool
	VolumeAttributesClass                        bool
	VolumeLimitScaling                           bool

	CompositePodGroup               bool
	GenericWorkload                 bool
	PodGroupPreemptionPolicy        bool
	TopologyAwareWorkloadScheduling bool

	DynamicResourceAllocation    bool
	DRAAdminAccess               bool
	DRAConsumableCapacity        bool
	DRADerivedAttributes         bool
	DRADeviceBindingConditions   bool
	DRADeviceCompatibilityGroups bool
	DRADeviceTaintRules          bool
	DRADeviceTaints              bool
	DRAExtendedResource          bool
	DRAFractionalCapacityRange   bool
	DRAListTypeAttributes        bool
	DRANodeAllocatableResources  bool
	DRAOptionalNodeOperations    bool
	DRAPartitionableDevices      bool
	DRAPrioritizedList           bool
	DRAResourceClaimDeviceStatus bool
	DRASchedulerFilterTimeout    bool
	DRAWorkloadResourceClaims    bool
}

// gate is a field of Gates, with its history in minor versions.
type gate struct {
	name  string
	value *bool
	// since is when the gate came, and onFrom when it became on by default.
	since, onFrom uint
}

const never = math.MaxUint

func (g *Gates) table() []gate {
	return []gate{
		{"InPlacePodLevelResourcesVerticalScaling", &g.InPlacePodLevelResourcesVerticalScaling, 35, 36},
		{"InPlacePodVerticalScaling", &g.InPlacePodVerticalScaling, 27, 33},
		{"InPlacePodVerticalScalingSchedulerPreemption", &g.InPlacePodVerticalScalingSchedulerPreemption, 37, never},
		{"MatchLabelKeysInPodTopologySpread", &g.MatchLabelKeysInPodTopologySpread, 25, 27},
		{"NodeDeclaredFeatures", &g.NodeDeclaredFeatures, 35, 36},
		{"NodeInclusionPolicyInPodTopologySpread", &g.NodeInclusionPolicyInPodTopologySpread, 25, 26},
		{"PodLevelResources", &g.PodLevelResources, 32, 34},
		{"StorageCapacityScoring", &g.StorageCapacityScoring, 33, 37},
		{"TaintTolerationComparisonOperators", &g.TaintTolerationComparisonOperators, 35, never},
		{"VolumeAttributesClass", &g.VolumeAttributesClass, 29, 34},
		{"VolumeLimitScaling", &g.VolumeLimitScaling, 35, 37},

		{"CompositePodGroup", &g.CompositePodGroup, 37, never},
		{"GenericWorkload", &g.GenericWorkload, 35, never},
		{"PodGroupPreemptionPolicy", &g.PodGroupPreemptionPolicy, 37, never},
		{"TopologyAwareWorkloadScheduling", &g.TopologyAwareWorkloadScheduling, 36, never},

		{"DynamicResourceAllocation", &g.DynamicResourceAllocation, 26, 34},
		{"DRAAdminAccess", &g.DRAAdminAccess, 32, 34},
		{"DRAConsumableCapacity", &g.DRAConsumableCapacity, 34, 36},
		{"DRADerivedAttributes", &g.DRADerivedAttributes, 37, never},
		{"DRADeviceBindingConditions", &g.DRADeviceBindingConditions, 34, 36},
		{"DRADeviceCompatibilityGroups", &g.DRADeviceCompatibilityGroups, 37, never},
		{"DRADeviceTaintRules", &g.DRADeviceTaintRules, 35, 37},
		{"DRADeviceTaints", &g.DRADeviceTaints, 33, 36},
		{"DRAExtendedResource", &g.DRAExtendedResource, 34, 36},
		{"DRAFractionalCapacityRange", &g.DRAFractionalCapacityRange, 37, never},
		{"DRAListTypeAttributes", &g.DRAListTypeAttributes, 36, never},
		{"DRANodeAllocatableResources", &g.DRANodeAllocatableResources, 36, never},
		{"DRAOptionalNodeOperations", &g.DRAOptionalNodeOperations, 37, never},
		{"DRAPartitionableDevices", &g.DRAPartitionableDevices, 33, 36},
		{"DRAPrioritizedList", &g.DRAPrioritizedList, 33, 34},
		{"DRAResourceClaimDeviceStatus", &g.DRAResourceClaimDeviceStatus, 32, 33},
		{"DRASchedulerFilterTimeout", &g.DRASchedulerFilterTimeout, 34, 34},
		{"DRAWorkloadResourceClaims", &g.DRAWorkloadResourceClaims, 36, never},
	}
}

// GateNames lists the fields of Gates.
func GateNames() []string {
	var names []string
	for _, g := range new(Gates).table() {
		names = append(names, g.name)
	}
	return names
}

// Values returns every gate's value by its name.
func (g Gates) Values() map[string]bool {
	values := map[string]bool{}
	for _, gate := range g.table() {
		values[gate.name] = *gate.value
	}
	return values
}
