package manifest_test

import (
	"slices"
	"testing"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

func TestFaultsOfDeviceKindsAreNamed(t *testing.T) {
	const pool = "driver: d, pool: {name: p, resourceSliceCount: 1}"
	for _, test := range []struct {
		kind         kinds.Kind
		fields, want string
	}{
		{kinds.ResourceSlice, "spec: {" + pool + "}", "spec"},
		{kinds.ResourceSlice, "spec: {driver: d, allNodes: true, pool: {name: p}}", "spec.pool.resourceSliceCount"},
		{
			kinds.ResourceSlice, "spec: {" + pool + ", allNodes: true, devices: [{name: a, attributes: {model: {}}}]}",
			"spec.devices[0].attributes[model]",
		},
		{
			kinds.ResourceSlice, "spec: {" + pool + ", allNodes: true, devices: [{name: a, capacity: " +
				"{memory: {value: 1, requestPolicy: {validRange: {min: 1, step: 0}}}}}]}",
			"spec.devices[0].capacity[memory].requestPolicy.validRange.step",
		},
		{kinds.ResourceClaim, "spec: {devices: {requests: [{name: a}]}}", "spec.devices.requests[0]"},
		{
			kinds.ResourceClaimTemplate, "spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: c, count: -1}}]}}}",
			"spec.spec.devices.requests[0].exactly.count",
		},
		{kinds.DeviceClass, "spec: {selectors: [{}]}", "spec.selectors[0].cel.expression"},
		{kinds.DeviceTaintRule, "spec: {taint: {key: k, effect: Noschedule}}", "spec.taint.effect"},
	} {
		_, _, err := manifest.Decode(object(t, test.kind, test.fields))
		if !slices.Equal(faultPaths(err), []string{test.want}) {
			t.Errorf("%s %s: got %v, want a fault at %s", test.kind, test.fields, err, test.want)
		}
	}
}
