package object

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAReplicaEqualsThePodParsedAfresh(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-a", UID: "a", Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{"pool": "general"},
			Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")},
			}}},
			Volumes: []corev1.Volume{
				{Name: "scratch", VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}},
			},
		},
	}
	sibling := pod.DeepCopy()
	sibling.Name = "web-b"
	sibling.UID = "b"

	first := NewPendingPod(pod)
	if got, want := first.Replica("web-b", "b"), NewPendingPod(sibling); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got.Pod, want.Pod)
	}
	if !reflect.DeepEqual(first, NewPendingPod(pod)) {
		t.Error("the first pod changed")
	}
}
