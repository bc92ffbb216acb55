// Package feature says how one version of kube-scheduler, with its feature gates,
// behaves. It is the only part of the engine that compares version numbers.
package feature

import (
	"fmt"
	"sync"
)

// Features are the switches that rules read. Make them with New: the zero value
// only stands for "not set".
type Features struct {
	// Version is the minor version, such as "1.35". It is for people; rules read the switches.
	Version string
	Gates

	// The rest are differences in kube-scheduler's code, which no gate controls.

	// NodeNameFirst has NodeName narrow the nodes at PreFilter, and filter before NodeUnschedulable.
	NodeNameFirst bool
	// BalanceScoresChange has BalancedAllocation score what a pod adds to a node's balance, not the balance.
	BalanceScoresChange bool
	// ImageVolumesScore has ImageLocality add up the images of image volumes too.
	ImageVolumesScore bool
	// ImageVolumesRaiseThreshold has them count in its upper threshold, as containers do.
	ImageVolumesRaiseThreshold bool
	// PortworxAlwaysMigrated has NodeVolumeLimits count in-tree Portworx volumes whatever the CSINode says.
	PortworxAlwaysMigrated bool
	// DriversOptIn has VolumeLimitScaling apply only to drivers with preventPodSchedulingIfMissing.
	DriversOptIn bool
	// ResizeBySums counts a pod in a resize by the largest of its desired, allocated and
	// actual totals. Otherwise each container counts with the largest of its own three.
	ResizeBySums bool
	// NamespaceSelectorsTryNoLabels is a bug: an incoming pod's namespaceSelector that
	// matches a namespace without labels picks every namespace.
	NamespaceSelectorsTryNoLabels bool
	// NamesMissingFeatures has the message of NodeDeclaredFeatures list what a node lacks.
	NamesMissingFeatures bool
	// InfersHostNetworkUserNamespaces and InfersBindMountOptions say that NodeDeclaredFeatures knows these features.
	InfersHostNetworkUserNamespaces, InfersBindMountOptions bool
	// ScoresPrioritizedLists has DynamicResources prefer nodes that satisfy earlier subrequests.
	ScoresPrioritizedLists bool
}

// New returns the behaviour of a minor version, such as "1.35", with some gates set.
// An empty version is the newest. Gates that the engine does not read are ignored.
func New(version string, gates map[string]bool) (Features, error) {
	minor, err := supportedMinor(version)
	if err != nil {
		return Features{}, err
	}
	f := Features{
		Version:                         versionOf(minor),
		NodeNameFirst:                   minor >= 37,
		BalanceScoresChange:             minor >= 36,
		ImageVolumesScore:               minor >= 36,
		ImageVolumesRaiseThreshold:      minor >= 37,
		PortworxAlwaysMigrated:          minor >= 36,
		DriversOptIn:                    minor >= 36,
		ResizeBySums:                    minor >= 37,
		NamespaceSelectorsTryNoLabels:   minor < 37,
		NamesMissingFeatures:            minor < 36,
		InfersHostNetworkUserNamespaces: minor >= 36,
		InfersBindMountOptions:          minor >= 37,
		ScoresPrioritizedLists:          minor >= 35,
	}
	for _, g := range f.table() {
		value, set := gates[g.name]
		if !set {
			value = minor >= g.onFrom
		}
		if value && minor < g.since {
			return Features{}, fmt.Errorf("Kubernetes %s has no feature gate %s, which came in %s", //nolint:staticcheck // a name
				f.Version, g.name, versionOf(g.since))
		}
		*g.value = value
	}
	return f, nil
}

// Default returns the newest version's behaviour with its default gates.
var Default = sync.OnceValue(func() Features {
	f, _ := New(Newest, nil) // it fails only for another version, or a gate
	return f
})

// OrDefault returns f, or Default if f is not set.
func (f Features) OrDefault() Features {
	if f.Version == "" {
		return Default()
	}
	return f
}

// Accounting says how a pod's requests are added up. The zero value is Default's way.
type Accounting struct {
	// IgnoreStatus leaves out what the kubelet has allocated and actuated.
	IgnoreStatus bool
	// IgnorePodLevel leaves out spec.resources, and IgnorePodLevelStatus only its status.
	IgnorePodLevel, IgnorePodLevelStatus bool
	// ByContainer is the opposite of ResizeBySums.
	ByContainer bool
	// IgnoreDeviceClasses counts an extended resource against every node, even if a class backs it.
	IgnoreDeviceClasses bool
}

// Accounting returns the switches that bear on a pod's requests.
func (f *Features) Accounting() Accounting {
	return Accounting{
		IgnoreStatus:         !f.InPlacePodVerticalScaling,
		IgnorePodLevel:       !f.PodLevelResources,
		IgnorePodLevelStatus: !f.InPlacePodLevelResourcesVerticalScaling,
		ByContainer:          !f.ResizeBySums,
		IgnoreDeviceClasses:  !f.DRAExtendedResource,
	}
}
