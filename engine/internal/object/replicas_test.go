package object

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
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
