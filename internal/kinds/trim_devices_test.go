package kinds

import (
	"bytes"
	"testing"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestOpaqueDriverDataIsDropped(t *testing.T) {
	secret := runtime.RawExtension{Raw: []byte(`{"password": "secret"}`)}
	config := resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{Parameters: secret}}
	spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{
		Config: []resourcev1.DeviceClaimConfiguration{{DeviceConfiguration: config}},
	}}
	status := resourcev1.ResourceClaimStatus{
		Allocation: &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{
			Config: []resourcev1.DeviceAllocationConfiguration{{DeviceConfiguration: config}},
		}},
		Devices: []resourcev1.AllocatedDeviceStatus{
			{Data: &secret, NetworkData: &resourcev1.NetworkDeviceData{InterfaceName: "secret"}},
		},
	}
	for _, object := range []Object{
		&resourcev1.ResourceClaim{Spec: spec, Status: status},
		&resourcev1.ResourceClaimTemplate{Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec}},
		&resourcev1.DeviceClass{Spec: resourcev1.DeviceClassSpec{
			Config: []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: config}},
		}},
	} {
		if trimmed := Marshal(Trim(object)); bytes.Contains(trimmed, []byte("secret")) {
			t.Errorf("a trimmed %T holds %q", object, trimmed)
		}
	}
}
