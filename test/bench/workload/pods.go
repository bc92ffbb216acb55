package workload

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func requestsOnly(*Cluster) {}

func identical(c *Cluster) {
	for _, pod := range c.Pending {
		pod.Labels[appLabel] = appName(0)
		setRequests(pod, 100, 128)
	}
}

// oversized pods would fit an empty node, so preemption has to look for
// victims. It finds none, since all pods have the same priority.
func oversized(c *Cluster) {
	for i, pod := range c.Pending {
		setRequests(pod, 30_000+20*(i%pendingApps), 1024)
		c.Expected[pod.Name] = Refused
	}
}

func manyShapes(c *Cluster) {
	for i, pod := range c.Pending {
		shape := i % 2000
		pod.Labels[appLabel] = appName(shape)
		setRequests(pod, 100+shape%500, 128+shape)
	}
}

func antiAffinity(c *Cluster) {
	for i, pod := range c.Pending {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: selectApp(i % pendingApps)},
			},
		}}
	}
}

func preferredAffinity(c *Cluster) {
	prefer := func(weight int32, key string, app int) []corev1.WeightedPodAffinityTerm {
		return []corev1.WeightedPodAffinityTerm{{
			Weight:          weight,
			PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: selectApp(app % pendingApps)},
		}}
	}
	for i, pod := range c.Pending {
		pod.Spec.Affinity = &corev1.Affinity{
			PodAffinity: &corev1.PodAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: prefer(50, corev1.LabelTopologyZone, i+1),
			},
			PodAntiAffinity: &corev1.PodAntiAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: prefer(100, corev1.LabelHostname, i),
			},
		}
	}
}

func spread(c *Cluster) {
	for i, pod := range c.Pending {
		spreadOver(pod, selectApp(i%pendingApps))
	}
}

// newSelectors gives every pod requests and a selector that no other pod has.
// Each selector matches the running pods of two apps.
func newSelectors(c *Cluster) {
	for i, pod := range c.Pending {
		setRequests(pod, 100+i%500, 128+i)
		app := i % pendingApps
		spreadOver(pod, &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key:      appLabel,
			Operator: metav1.LabelSelectorOpIn,
			Values:   []string{appName(app), appName(pendingApps + i/pendingApps)},
		}}})
	}
}

func spreadOver(pod *corev1.Pod, selector *metav1.LabelSelector) {
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector},
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
	}
}

func selectApp(app int) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: appName(app)}}
}

func setRequests(pod *corev1.Pod, milliCPU, mebibytes int) {
	pod.Spec.Containers[0].Resources.Requests = requests(milliCPU, mebibytes)
}
