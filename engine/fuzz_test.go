package engine_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/schedulerconfig"
)

// FuzzConfiguration checks that every profile that is accepted can place a plain pod on an empty node.
func FuzzConfiguration(f *testing.F) {
	for _, seed := range []string{
		"{schedulerName: a, plugins: {multiPoint: {enabled: [{name: ServiceAffinity, weight: 2}], disabled: [{name: NodePorts}]}}}",
		"{plugins: {score: {disabled: [{name: '*'}], enabled: [{name: ImageLocality, weight: 5}]}}}",
		"{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: RequestedToCapacityRatio, " +
			"resources: [{name: cpu, weight: 3}], requestedToCapacityRatio: {shape: [{utilization: 0, score: 1}]}}}}]}",
		"{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, " +
			"defaultConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]}}]}",
		"{pluginConfig: [{name: VolumeSafety, args: {strictCapacity: true}}, {name: InterPodAffinity, args: {hardPodAffinityWeight: 9}}]}",
	} {
		f.Add(seed)
	}
	cluster := engine.New()
	room := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("9"), corev1.ResourceCPU: resource.MustParse("4")}
	for _, name := range []string{"n1", "n2"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: room}}
		if err := cluster.Load(node); err != nil {
			f.Fatal(err)
		}
	}
	pod := engine.NewPendingPod(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}})

	f.Fuzz(func(t *testing.T, profiles string) {
		const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
		config, err := schedulerconfig.Decode([]byte(header + "profiles: [" + profiles + "]"))
		if err != nil {
			return
		}
		accepted, err := engine.NewProfiles(config, engine.ProfileOptions{})
		if err == nil && len(accepted) != max(len(config.Profiles), 1) {
			t.Errorf("%d profiles become %d", len(config.Profiles), len(accepted))
		}
		for name, profile := range accepted {
			result, err := cluster.Place(t.Context(), engine.Query{Pod: pod, Profile: profile})
			if result.Node == "" && !errors.Is(err, engine.ErrNotModelled) {
				t.Errorf("profile %q: %s, %v", name, result.Summary, err)
			}
		}
	})
}
