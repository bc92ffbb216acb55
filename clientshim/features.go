package clientshim

import (
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"

	"github.com/berth-sched/berth/engine"
)

// schedulerFeatures returns how this process schedules. Under --emulated-version
// that is still this release's code, with an older one's gates.
func schedulerFeatures() (engine.Features, error) {
	gates := map[string]bool{}
	for _, name := range engine.FeatureGates() {
		gates[name] = utilfeature.DefaultFeatureGate.Enabled(featuregate.Feature(name))
	}
	return engine.NewFeatures(engine.KubernetesVersion, gates)
}
