package engine

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestADeviceClassWakesThePodsThatItMayServe(t *testing.T) {
	class := func(extendedResource string) Object {
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}}
		if extendedResource != "" {
			class.Spec.ExtendedResourceName = &extendedResource
		}
		return class
	}
	requesting := func(name corev1.ResourceName) corev1.PodSpec {
		limits := corev1.ResourceList{name: resource.MustParse("1")}
		return corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}}
	}
	const gpu = "example.com/gpu"
	for name, test := range map[string]struct {
		was, now Object
		spec     corev1.PodSpec
		want     bool
	}{
		"a new class backs the resource": {nil, class(gpu), requesting(gpu), true},
		"a class starts to back it":      {class(""), class(gpu), requesting(gpu), true},
		"a class stops backing it":       {class(gpu), nil, requesting(gpu), true},
		"the class's implicit resource":  {nil, class(""), requesting("deviceclass.resource.kubernetes.io/gpus"), true},
		"a pod with a claim":             {nil, class(""), corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{}}}, true},
		"another resource":               {nil, class(gpu), requesting("example.com/fpga"), false},
	} {
		pod := NewPendingPod(&corev1.Pod{Spec: test.spec})
		pods := []RejectedPod{{Pod: pod}, {Pod: pod, RejectedBy: []string{"NodeResourcesFit"}}}
		for i, wake := range must(New().ShouldRequeue(t.Context(), nil, test.was, test.now, pods)) {
			if wake.Requeue != test.want {
				t.Errorf("%s, rejected by %v: got %+v, want %t", name, pods[i].RejectedBy, wake, test.want)
			}
		}
	}
}
