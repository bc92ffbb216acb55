package testbed

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUDriver names both the driver of GPUs and the class that selects its devices.
const GPUDriver = "gpu.example.com"

// GPUClass returns the class of all of GPUDriver's devices.
func GPUClass() *resourcev1.DeviceClass {
	selector := &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", GPUDriver)}
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: GPUDriver},
		Spec:       resourcev1.DeviceClassSpec{Selectors: []resourcev1.DeviceSelector{{CEL: selector}}},
	}
}

// GPUs returns a node's pool, which has its name, with the devices gpu-0, gpu-1 and so on.
func GPUs(node string, count int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   GPUDriver,
			NodeName: &node,
			Pool:     resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
		},
	}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return slice
}

// GPUTemplate returns a template, in the default namespace, of claims for count GPUs.
func GPUTemplate(name string, count int) *resourcev1.ResourceClaimTemplate {
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault}}
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{
		Name:    "gpu",
		Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: GPUDriver, Count: int64(count)},
	}}
	return template
}

// ClaimFrom has the pod use a ResourceClaim of its own, made from a template.
func ClaimFrom(pod *corev1.Pod, template string) {
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims,
		corev1.PodResourceClaim{Name: template, ResourceClaimTemplateName: &template})
}
