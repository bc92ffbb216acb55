package stream

import (
	"cmp"
	"maps"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// featuresOf returns the behaviour of a scheduler's standby, which the service must agree with. That is this
// release's code whatever the cluster runs: an emulated version only gives the gates their defaults.
func featuresOf(hello *berthv1.Hello) (engine.Features, error) {
	version, _, err := engine.NearestVersion(cmp.Or(hello.GetEmulatedVersion(), engine.KubernetesVersion))
	if err != nil {
		return engine.Features{}, rpc.Invalid("hello.emulated_version", "%v", err)
	}
	defaults, err := engine.NewFeatures(version, nil)
	if err != nil {
		return engine.Features{}, err
	}
	gates := defaults.Values()
	maps.Copy(gates, hello.GetFeatureGates())
	return engine.NewFeatures(engine.KubernetesVersion, gates)
}
