package stream

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/engine"
)

// The shim tells from a pod's spec which kinds its call must wait for. That must cover all that the engine reads.
func TestScopeCoversEveryVolumeThatTheEngineReads(t *testing.T) {
	read := 0
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		volume := corev1.Volume{Name: "data"}
		source := reflect.ValueOf(&volume.VolumeSource).Elem().FieldByIndex(field.Index)
		randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Fill(source.Addr().Interface())
		pod := &corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}}
		if !engine.NewPendingPod(pod).HasVolumes() {
			continue
		}
		read++
		if scopeOf(pod) != storageKinds {
			t.Errorf("A pod with a volume of type %s does not wait for storage", field.Name)
		}
	}
	if read < 2 {
		t.Errorf("The engine reads %d types of volume, want at least claims and ephemeral ones", read)
	}
}

func TestScopeCoversDevicesExactlyWhereTheEngineMayUseThem(t *testing.T) {
	names := []corev1.ResourceName{
		"cpu", "hugepages-2Mi", "kubernetes.io/native", "example.com/gpu",
		corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + "gpu"),
	}
	for _, name := range names {
		requests := corev1.ResourceList{name: resource.MustParse("1")}
		containers := []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
		for place, spec := range map[string]corev1.PodSpec{
			"a container":       {Containers: containers},
			"an init container": {InitContainers: containers},
			"the overhead":      {Overhead: requests},
			"a pod with claims": {Containers: containers, ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu"}}},
		} {
			pod := &corev1.Pod{Spec: spec}
			got := scopeOf(pod) == deviceKinds
			if want := engine.NewPendingPod(pod).MayUseDevices(); got != want {
				t.Errorf("With %s in %s, waiting for devices is %t, want %t", name, place, got, want)
			}
		}
	}
}
