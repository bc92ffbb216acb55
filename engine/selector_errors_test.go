package engine_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
)

func TestAPodWithAnUnparsableSelectorFaresAsInKubeScheduler(t *testing.T) {
	prefers := func(operator corev1.NodeSelectorOperator, value string) corev1.PodSpec {
		term := corev1.PreferredSchedulingTerm{Weight: 1}
		term.Preference.MatchExpressions = []corev1.NodeSelectorRequirement{
			{Key: "size", Operator: operator, Values: []string{value}},
		}
		return corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{term},
		}}}
	}
	broken := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "not valid!"}}
	spreads := func(action corev1.UnsatisfiableConstraintAction) corev1.PodSpec {
		return corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: "zone", WhenUnsatisfiable: action, LabelSelector: broken},
		}}
	}
	repels := corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: "zone", LabelSelector: broken}},
	}}}
	profiles, err := engine.NewProfiles(nil, engine.ProfileOptions{})
	if err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]struct {
		spec          corev1.PodSpec
		field         string
		fitsOnOneNode bool
	}{
		"a fraction":      {prefers(corev1.NodeSelectorOpGt, "1.5"), "nodeAffinity.preferred", true},
		"not a label":     {prefers(corev1.NodeSelectorOpIn, "not valid!"), "nodeAffinity.preferred", true},
		"soft constraint": {spreads(corev1.ScheduleAnyway), "topologySpreadConstraints[0]", true},
		"hard constraint": {spreads(corev1.DoNotSchedule), "topologySpreadConstraints[0]", false},
		"anti-affinity":   {repels, "podAntiAffinity.required", false},
	} {
		t.Run(name, func(t *testing.T) {
			e := engine.New()
			for _, node := range []string{"a", "b"} {
				e.Put(object.NewRecord(&corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: node},
					Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{"pods": resource.MustParse("1")}},
				}))
			}
			pod := object.NewPendingPod(&corev1.Pod{Spec: test.spec})
			query := engine.Query{Pod: pod, Profile: profiles[corev1.DefaultSchedulerName]}
			_, err = e.Place(t.Context(), query)
			if !errors.Is(err, engine.ErrNotModelled) || !strings.Contains(err.Error(), test.field) {
				t.Errorf("With two free nodes: got %v, want ErrNotModelled about %s", err, test.field)
			}

			twin := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "twin"}, Spec: test.spec}
			twin.Spec.NodeName = "a"
			e.Put(object.NewRecord(twin))
			result, err := e.Place(t.Context(), query)
			if (result.Node == "b") != test.fitsOnOneNode || (err == nil) != test.fitsOnOneNode {
				t.Errorf("With one free node: got %q and %v, want it placed: %t", result.Node, err, test.fitsOnOneNode)
			}
		})
	}
}
