package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
)

func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	if spec.NodeName == "" {
		fill(&pod.Status.Phase, corev1.PodPending)
	} else {
		fill(&pod.Status.Phase, corev1.PodRunning) // as people and snapshots mean it
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			defaultContainer(&containers[i], spec.HostNetwork)
		}
	}
	for _, volume := range spec.Volumes {
		if volume.RBD != nil {
			fill(&volume.RBD.RBDPool, defaultRBDPool)
		}
		defaultAzureDisk(volume.AzureDisk)
		if volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil {
			defaultClaimSpec(&volume.Ephemeral.VolumeClaimTemplate.Spec)
		}
	}
	roundUp(spec.Overhead, pod.Status.AllocatedResources)
	roundUpRequirements(spec.Resources)
	roundUpRequirements(pod.Status.Resources)
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			roundUp(statuses[i].AllocatedResources)
			roundUpRequirements(statuses[i].Resources)
		}
	}
	// These happen once, on creation. A stored pod may have been relabelled since.
	if !Stored(pod) {
		defaultPodLevelRequests(pod)
		defaultPodLevelLimits(pod)
		mergeLabelKeys(pod)
	}
}

func defaultContainer(container *corev1.Container, hostNetwork bool) {
	roundUpRequirements(&container.Resources)
	requestUnlessSet(&container.Resources, container.Resources.Limits, func(corev1.ResourceName) bool { return true })
	for i := range container.Ports {
		port := &container.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			fill(&port.HostPort, port.ContainerPort)
		}
	}
}

// defaultPodLevelRequests completes spec.resources, if the pod uses it. CPU and
// memory prefer what the containers request to the pod's limit. Huge pages
// cannot be overcommitted, so for them the limit comes first.
func defaultPodLevelRequests(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if own == nil || len(own.Requests)+len(own.Limits) == 0 || tooManyContainers(&pod.Spec) {
		return
	}
	for name, sum := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if _, requested := own.Requests[name]; isHugePages(name) && !requested {
			own.Limits = firstOfEach(own.Limits, corev1.ResourceList{name: sum})
		}
	}
	requestUnlessSet(own, own.Limits, isHugePages)
	containers := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	requestUnlessSet(own, containers, resourcehelper.IsSupportedPodLevelResource)
	requestUnlessSet(own, own.Limits, resourcehelper.IsSupportedPodLevelResource)
}

// defaultPodLevelLimits limits what the pod requests, if every container does.
func defaultPodLevelLimits(pod *corev1.Pod) {
	own := pod.Spec.Resources
	if own == nil || len(own.Requests) == 0 || tooManyContainers(&pod.Spec) {
		return
	}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for name, sum := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		request, requested := own.Requests[name]
		_, limited := own.Limits[name]
		if !requested || limited || !resourcehelper.IsSupportedPodLevelResource(name) {
			continue
		}
		unlimited := func(container corev1.Container) bool {
			_, set := container.Resources.Limits[name]
			return !set
		}
		if slices.ContainsFunc(containers, unlimited) {
			continue
		}
		if request.Cmp(sum) > 0 {
			sum = request.DeepCopy()
		}
		own.Limits = firstOfEach(own.Limits, corev1.ResourceList{name: sum})
	}
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// requestUnlessSet requests each of amounts that applies and that has no request yet.
func requestUnlessSet(
	resources *corev1.ResourceRequirements, amounts corev1.ResourceList, applies func(corev1.ResourceName) bool,
) {
	for name, amount := range amounts {
		if _, set := resources.Requests[name]; set || !applies(name) {
			continue
		}
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		resources.Requests[name] = amount.DeepCopy()
	}
}

func roundUpRequirements(resources *corev1.ResourceRequirements) {
	if resources != nil {
		roundUp(resources.Requests, resources.Limits)
	}
}

// mergeLabelKeys writes matchLabelKeys and mismatchLabelKeys into the selectors
// beside them. For affinity, the selector is all that a scheduler reads.
func mergeLabelKeys(pod *corev1.Pod) {
	mergeTerm := func(term *corev1.PodAffinityTerm) {
		requireOwnValues(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		requireOwnValues(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
	}
	if affinity := pod.Spec.Affinity; affinity != nil {
		for _, terms := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
			if terms == nil {
				continue
			}
			for i := range terms.RequiredDuringSchedulingIgnoredDuringExecution {
				mergeTerm(&terms.RequiredDuringSchedulingIgnoredDuringExecution[i])
			}
			for i := range terms.PreferredDuringSchedulingIgnoredDuringExecution {
				mergeTerm(&terms.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm)
			}
		}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		requireOwnValues(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
	}
}

// requireOwnValues adds a requirement on the pod's value for each key, unless
// the selector already has that very one.
func requireOwnValues(
	selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator, labels map[string]string,
) {
	if selector == nil || len(keys) == 0 {
		return
	}
	merged := sets.New[string]()
	for _, e := range selector.MatchExpressions {
		if e.Operator == operator && slices.Equal(e.Values, []string{labels[e.Key]}) {
			merged.Insert(e.Key)
		}
	}
	for _, key := range keys {
		if value, ok := labels[key]; ok && !merged.Has(key) {
			merged.Insert(key)
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
}
