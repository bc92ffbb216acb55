package object

import (
	"context"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

func replica(app, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeName: "node-of-" + name, Containers: []corev1.Container{{Name: "main", Image: app}}},
	}
}

func TestReplicasShareATemplateAndKeepTheirIdentity(t *testing.T) {
	first := replica("web", "web-1")
	second := replica("web", "web-2")
	second.CreationTimestamp = metav1.Unix(1_700_000_000, 0)
	other := replica("cache", "cache-1")

	var pods []*Pod
	for _, want := range []*corev1.Pod{first, second, other} {
		pod := NewRecord(want).Pod()
		pods = append(pods, pod)
		if diff := cmp.Diff(want, pod.decode()); diff != "" {
			t.Errorf("%s came back changed:\n%s", want.Name, diff)
		}
	}
	if pods[0].template != pods[1].template || pods[0].template == pods[2].template {
		t.Error("want one template for each app")
	}
}

func TestAnUpdateKeepsThePodOnlyIfNothingChanged(t *testing.T) {
	old := NewRecord(replica("web", "web-1"))
	if NewRecord(replica("web", "web-1")).Replacing(old).Pod() != old.Pod() {
		t.Error("an equal pod replaced the old one")
	}
	for field, change := range map[string]func(*corev1.Pod){
		"uid":               func(p *corev1.Pod) { p.UID = "new" },
		"creationTimestamp": func(p *corev1.Pod) { p.CreationTimestamp = metav1.Unix(1, 0) },
		"nodeName":          func(p *corev1.Pod) { p.Spec.NodeName = "" },
		"labels":            func(p *corev1.Pod) { p.Labels["tier"] = "front" },
	} {
		pod := replica("web", "web-1")
		change(pod)
		if NewRecord(pod).Replacing(old).Pod() == old.Pod() {
			t.Errorf("a change to %s was lost", field)
		}
	}
}

func TestATemplateGoesWithItsLastPod(t *testing.T) {
	wire := NewRecord(replica("short-lived", "job-1")).Pod().wire
	err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		templates.Lock()
		defer templates.Unlock()
		_, kept := templates.byWire[wire]
		return !kept, nil
	})
	if err != nil {
		t.Errorf("the template is still kept: %v", err)
	}
}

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
