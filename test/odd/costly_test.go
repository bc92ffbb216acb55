package odd

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
)

func numbered(prefix string, count int) []string {
	return listOf(count, func(i int) string { return fmt.Sprint(prefix, i) })
}

// These pods are where two lists, or a list and the nodes, could multiply. A quick run may not draw them.
func TestPodsWhosePartsCouldMultiply(t *testing.T) {
	ordinary := ordinaryCluster()
	for name, change := range map[string]func(*corev1.PodSpec){
		"namespaces and values": func(spec *corev1.PodSpec) {
			in := metav1.LabelSelectorRequirement{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: numbered("v", 2500)}
			term := corev1.PodAffinityTerm{
				TopologyKey:   corev1.LabelHostname,
				Namespaces:    numbered("namespace-", 2500),
				LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{in}},
			}
			spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term},
			}}
		},
		"resources and nodes": func(spec *corev1.PodSpec) {
			list := corev1.ResourceList{}
			for _, name := range numbered("example.com/r", 2000) {
				list[corev1.ResourceName(name)] = resource.MustParse("1")
			}
			spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: list, Limits: list}
		},
		"nodeSelector and affinity terms": func(spec *corev1.PodSpec) {
			spec.NodeSelector = map[string]string{}
			required := &corev1.NodeSelector{}
			for _, key := range numbered("key-", 1000) {
				spec.NodeSelector[key] = "v"
				required.NodeSelectorTerms = append(required.NodeSelectorTerms, nodeTerm(key, corev1.NodeSelectorOpExists))
			}
			spec.Affinity = &corev1.Affinity{
				NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required},
			}
		},
		"containers and digits": func(spec *corev1.PodSpec) {
			spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("1e999999")
			for _, name := range numbered("small-", 20) {
				small := ordinaryPod(name).Spec.Containers[0]
				small.Name = name
				spec.Containers = append(spec.Containers, small)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := ordinaryPod(oddName)
			change(&pod.Spec)
			try(t, ordinary, pod)
		})
	}
}

func TestLargeQuestionsLeaveABoundedCache(t *testing.T) {
	const calls, termsPerCall, allowed = 30, 500, 80 << 20
	e := ordinaryCluster()
	profile := defaultProfile(t)
	before := liveBytes()
	for call := range calls {
		pod := ordinaryPod(oddName)
		terms := listOf(termsPerCall, func(i int) corev1.WeightedPodAffinityTerm {
			term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: notIn(call*termsPerCall + i)}
			return corev1.WeightedPodAffinityTerm{Weight: 1, PodAffinityTerm: term}
		})
		pod.Spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms},
		}
		pending := engine.NewPendingPod(pod)
		if _, err := e.Score(t.Context(), engine.Query{Pod: pending, Profile: profile}, 1, false); err != nil {
			t.Fatal(err)
		}
	}
	kept := liveBytes() - before
	t.Logf("%d calls left %d MiB beside %d objects", calls, kept>>20, len(e.Store().Records()))
	if kept > allowed {
		t.Errorf("Want at most %d MiB", allowed>>20)
	}
}
