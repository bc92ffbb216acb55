package engine

import "github.com/berth-sched/berth/engine/internal/feature"

// The minor versions of kube-scheduler whose answers the engine can give. By default it gives the newest's.
const (
	OldestKubernetesVersion = feature.Oldest
	KubernetesVersion       = feature.Newest
)

// Features are the behaviour of one version of kube-scheduler with its feature gates.
// They belong to a [Profile]. The zero value stands for the defaults of [KubernetesVersion].
type Features = feature.Features

// NewFeatures returns the behaviour of a minor version, such as "1.35", with some gates set.
// An empty version is [KubernetesVersion]. Gates other than [FeatureGates] are ignored.
func NewFeatures(version string, gates map[string]bool) (Features, error) {
	return feature.New(version, gates)
}

// FeatureGates names the gates that bear on kube-scheduler's answers.
func FeatureGates() []string { return feature.GateNames() }

// KubernetesVersions lists the versions that [NewFeatures] accepts, the oldest first.
func KubernetesVersions() []string { return feature.Versions() }

// NearestVersion takes a version such as "1.35" or "v1.35.2-eks-4f2d". It returns the
// nearest of [KubernetesVersions], and whether that is the version's own.
func NearestVersion(version string) (nearest string, exact bool, err error) {
	return feature.Nearest(version)
}
