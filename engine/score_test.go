package engine_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
)

func TestANegativeWeightReversesARule(t *testing.T) {
	e := engine.New()
	for name, cpu := range map[string]string{"small": "2", "large": "4"} {
		e.Put(object.NewRecord(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse(cpu), "pods": resource.MustParse("9")},
			},
		}))
	}
	pod := object.NewPendingPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}}},
	}}})
	profiles, err := engine.NewProfiles(&configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{
		Plugins: &configv1.Plugins{Score: configv1.PluginSet{
			Disabled: []configv1.Plugin{{Name: "*"}},
			Enabled: []configv1.Plugin{
				{Name: "TaintToleration", Weight: new(int32(3))},
				{Name: "NodeResourcesFit", Weight: new(int32(-2))},
			},
		}},
	}}}, engine.ProfileOptions{})
	if err != nil {
		t.Fatal(err)
	}

	got, err := e.Score(t.Context(), engine.Query{Pod: pod, Profile: profiles[corev1.DefaultSchedulerName]}, 0, false)
	if err != nil {
		t.Fatal(err)
	}
	// The pod leaves half of the small node free, and three quarters of the large one.
	want := []engine.NodeScore{{Node: "small", Total: 300 - 2*50}, {Node: "large", Total: 300 - 2*75}}
	if diff := cmp.Diff(want, got.Scores); diff != "" {
		t.Errorf("scores (-want +got):\n%s", diff)
	}
}
