package kinds

import (
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

func TestFirstStatusReportLeavesTheTrimmedPodUnchanged(t *testing.T) {
	each := corev1.ResourceList{"cpu": apiresource.MustParse("500m"), "memory": apiresource.MustParse("1Gi")}
	total := corev1.ResourceList{"cpu": apiresource.MustParse("1"), "memory": apiresource.MustParse("2Gi")}
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "web", Resources: corev1.ResourceRequirements{Requests: each}},
		{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: each}},
		{Name: "logs"},
	}}}
	running := pod.DeepCopy()
	running.Status = corev1.PodStatus{
		Phase:              corev1.PodRunning,
		AllocatedResources: total,
		Resources:          &corev1.ResourceRequirements{Requests: total},
		ContainerStatuses: []corev1.ContainerStatus{
			{Name: "logs", Resources: &corev1.ResourceRequirements{}},
			{Name: "proxy", AllocatedResources: each},
			{Name: "web", AllocatedResources: each, Resources: &corev1.ResourceRequirements{Requests: each}},
		},
	}
	if got := trimPod(running); !equality.Semantic.DeepEqual(got, trimPod(pod)) {
		t.Errorf("the trimmed pod has a status: %v", got.Status)
	}
}

func TestTrimmingKeepsResourceUsage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() corev1.ResourceList {
		list := corev1.ResourceList{}
		for _, name := range []corev1.ResourceName{"cpu", "memory"} {
			if random.IntN(3) > 0 {
				list[name] = *apiresource.NewQuantity(random.Int64N(3), apiresource.DecimalSI)
			}
		}
		return list
	}
	report := func(spec corev1.ResourceList) corev1.ResourceList {
		return []corev1.ResourceList{nil, draw(), spec, spec, spec, spec}[random.IntN(6)]
	}
	for round := range 5000 {
		pod := &corev1.Pod{}
		for _, name := range []string{"a", "b"} {
			requests := draw()
			pod.Spec.Containers = append(pod.Spec.Containers,
				corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: requests}})
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name:               name,
				AllocatedResources: report(requests),
				Resources:          &corev1.ResourceRequirements{Requests: report(requests)},
			})
		}
		if random.IntN(3) == 0 {
			pod.Spec.Resources = &corev1.ResourceRequirements{Requests: draw()}
		}
		if random.IntN(2) == 0 {
			total := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			pod.Status.AllocatedResources = report(total)
			pod.Status.Resources = &corev1.ResourceRequirements{Requests: report(total)}
		}
		if random.IntN(8) == 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
		}
		options := resourcehelper.PodResourcesOptions{
			UseStatusResources: true,
			InPlacePodLevelResourcesVerticalScalingEnabled: true,
		}
		if round%2 == 0 && pod.Spec.Resources == nil {
			options.NonMissingContainerRequests = corev1.ResourceList{"cpu": apiresource.MustParse("1500m")}
		}
		want := resourcehelper.PodRequests(pod, options)
		got := resourcehelper.PodRequests(trimPod(pod), options)
		if !equality.Semantic.DeepEqual(got, want) {
			t.Fatalf("round %d: the trimmed pod uses %v, want %v", round, got, want)
		}
	}
}
