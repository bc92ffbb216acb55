package admission

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type drawer struct{ *rand.Rand }

func pick[T any](d drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

// amounts takes names and quantities in turn, and leaves out the empty quantities.
func amounts(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
		}
	}
	return list
}

const gpu = "example.com/gpu"

func hugeNode() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "huge", Labels: map[string]string{"runtime": "sandbox"}},
		Status:     corev1.NodeStatus{Allocatable: amounts("cpu", "1M", "memory", "1Pi", "pods", "1M", gpu, "1M")},
	}
}

func classes() []runtime.Object {
	return []runtime.Object{
		&schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: "polite"}, Value: 100, PreemptionPolicy: new(corev1.PreemptNever),
		},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 10, GlobalDefault: true},
		&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "plain"}, Handler: "runc"},
		&nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
			Handler:    "kata",
			Overhead:   &nodev1.Overhead{PodFixed: amounts("cpu", "250m", "memory", "100Mi")},
			Scheduling: &nodev1.Scheduling{
				NodeSelector: map[string]string{"runtime": "sandbox"},
				Tolerations:  []corev1.Toleration{{Key: "sandbox", Operator: corev1.TolerationOpExists}},
			},
		},
	}
}

func (d drawer) limitRange(namespace string) *corev1.LimitRange {
	container := corev1.LimitRangeItem{
		Type:                 corev1.LimitTypeContainer,
		Min:                  amounts("cpu", pick(d, "", "", "200m")),
		DefaultRequest:       amounts("cpu", pick(d, "", "500m"), "memory", pick(d, "", "256Mi")),
		Default:              amounts("cpu", pick(d, "", "1"), "memory", pick(d, "", "1Gi")),
		Max:                  amounts("cpu", pick(d, "", "", "2"), "memory", pick(d, "", "", "1Gi")),
		MaxLimitRequestRatio: amounts("cpu", pick(d, "", "", "", "2500m")),
	}
	pod := corev1.LimitRangeItem{
		Type: corev1.LimitTypePod,
		Min:  amounts("cpu", pick(d, "", "", "", "600m")),
		Max:  amounts("cpu", pick(d, "", "", "", "3")),
	}
	return &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "limits"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{container, pod}},
	}
}

func quota(namespace, name string, hard corev1.ResourceList) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ResourceQuotaSpec{Hard: hard},
	}
}

func (d drawer) quota(namespace, name string) *corev1.ResourceQuota {
	q := quota(namespace, name, amounts(
		"pods", pick(d, "4", "8", "20"),
		pick(d, "cpu", "requests.cpu", "limits.cpu"), pick(d, "", "5", "9"),
		pick(d, "memory", "requests.memory", "limits.memory"), pick(d, "", "", "", "5Gi"),
		"requests."+gpu, pick(d, "", "2"),
		"count/pods", pick(d, "", "", "7"),
	))
	scope := corev1.ScopedResourceSelectorRequirement{Operator: corev1.ScopeSelectorOpExists}
	switch d.IntN(5) {
	case 0:
		q.Spec.Scopes = []corev1.ResourceQuotaScope{pick(d, corev1.ResourceQuotaScopeTerminating,
			corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort)}
	case 1:
		q.Spec.Hard = amounts("pods", "1")
		scope.ScopeName = pick(d, corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeCrossNamespacePodAffinity)
	case 2:
		scope.ScopeName = corev1.ResourceQuotaScopePriorityClass
		scope.Operator = pick(d, corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn)
		scope.Values = []string{"usual"}
	}
	if scope.ScopeName != "" {
		q.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{scope}}
	}
	return q
}

func (d drawer) container(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "app", Resources: corev1.ResourceRequirements{
		Requests: amounts("cpu", pick(d, "", "", "100m", "400m", "1", "1200m"), "memory", pick(d, "", "512Mi")),
		Limits:   amounts("cpu", pick(d, "", "", "1200m", "2"), "memory", pick(d, "", "1Gi"), gpu, pick(d, "", "", "", "", "1")),
	}}
}

func (d drawer) pod(namespace, prefix string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: prefix},
		Spec: corev1.PodSpec{
			PriorityClassName:     pick(d, "", "", "", "polite", "polite"),
			RuntimeClassName:      pick(d, nil, nil, new("plain"), new("sandbox")),
			ActiveDeadlineSeconds: pick(d, nil, new(int64(60))),
			Tolerations: pick(d, nil, []corev1.Toleration{
				{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists},
			}),
		},
	}
	for i := range 1 + d.IntN(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, d.container(fmt.Sprint("c", i)))
	}
	if d.IntN(3) == 0 {
		first := d.container("init")
		first.RestartPolicy = pick(d, nil, new(corev1.ContainerRestartPolicyAlways))
		pod.Spec.InitContainers = []corev1.Container{first}
	}
	switch d.IntN(25) {
	case 0:
		pod.Spec.PriorityClassName = "missing"
	case 1:
		pod.Spec.RuntimeClassName = new("missing")
	case 2:
		pod.Spec.Priority = new(int32(10))
	case 3:
		pod.Spec.Overhead = amounts("cpu", "1")
	case 4:
		pod.Spec.RuntimeClassName = new("sandbox")
		pod.Spec.NodeSelector = map[string]string{"runtime": "other"}
	case 5, 6, 7:
		pod.Spec.Resources = &corev1.ResourceRequirements{
			Requests: amounts("cpu", pick(d, "", "1500m")),
			Limits:   amounts("cpu", pick(d, "", "3"), "memory", pick(d, "", "4Gi")),
		}
	case 8, 9, 10:
		term := corev1.PodAffinityTerm{TopologyKey: "zone", Namespaces: []string{"other"}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
		}}
	}
	return pod
}
