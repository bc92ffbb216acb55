package kinds

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
)

func trimPod(pod *corev1.Pod) *corev1.Pod {
	volumes := trimPodVolumes(pod.Spec.Volumes)
	disks := diskNames(volumes)
	trimmed := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         pod.Namespace,
			Name:              pod.Name,
			UID:               pod.UID,
			Labels:            pod.Labels,
			CreationTimestamp: pod.CreationTimestamp,
			DeletionTimestamp: pod.DeletionTimestamp,
			OwnerReferences:   controllerOf(pod),
		},
		Spec: corev1.PodSpec{
			NodeName:                  pod.Spec.NodeName,
			SchedulerName:             pod.Spec.SchedulerName,
			SchedulingGates:           pod.Spec.SchedulingGates,
			SchedulingGroup:           pod.Spec.SchedulingGroup,
			Priority:                  pod.Spec.Priority,
			PreemptionPolicy:          pod.Spec.PreemptionPolicy,
			PriorityClassName:         pod.Spec.PriorityClassName,
			ActiveDeadlineSeconds:     pod.Spec.ActiveDeadlineSeconds,
			RuntimeClassName:          pod.Spec.RuntimeClassName,
			NodeSelector:              pod.Spec.NodeSelector,
			Affinity:                  pod.Spec.Affinity,
			Tolerations:               pod.Spec.Tolerations,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints,
			ResourceClaims:            pod.Spec.ResourceClaims,
			Overhead:                  pod.Spec.Overhead,
			Resources:                 amountsOf(pod.Spec.Resources),
			HostNetwork:               pod.Spec.HostNetwork,
			HostUsers:                 pod.Spec.HostUsers,
			InitContainers:            trimContainers(pod.Spec.InitContainers, disks),
			Containers:                trimContainers(pod.Spec.Containers, disks),
			Volumes:                   volumes,
		},
		Status: corev1.PodStatus{NominatedNodeName: pod.Status.NominatedNodeName, StartTime: pod.Status.StartTime},
	}
	trimmed.Status.ResourceClaimStatuses = pod.Status.ResourceClaimStatuses
	trimmed.Status.ExtendedResourceClaimStatus = trimExtendedClaimStatus(pod.Status.ExtendedResourceClaimStatus)
	trimmed.ObjectMeta = withAnnotations(trimmed.ObjectMeta, pod, corev1.MirrorPodAnnotationKey)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodResizePending {
			trimmed.Status.Conditions = append(trimmed.Status.Conditions,
				corev1.PodCondition{Type: condition.Type, Status: condition.Status, Reason: condition.Reason})
		}
	}
	if len(trimmed.Status.Conditions) > 0 || !statusRepeatsSpec(pod) {
		trimmed.Status.AllocatedResources = pod.Status.AllocatedResources
		trimmed.Status.Resources = requestsOf(pod.Status.Resources)
		trimmed.Status.InitContainerStatuses = trimStatuses(pod.Status.InitContainerStatuses)
		trimmed.Status.ContainerStatuses = trimStatuses(pod.Status.ContainerStatuses)
	}
	if TerminatingByPreemption(pod) {
		trimmed.Status.Conditions = append(trimmed.Status.Conditions, preempted)
	}
	ReadinessOf(pod).AddTo(&trimmed.Status)
	return trimmed
}

var preempted = corev1.PodCondition{
	Type:   corev1.DisruptionTarget,
	Status: corev1.ConditionTrue,
	Reason: corev1.PodReasonPreemptionByScheduler,
}

// TerminatingByPreemption reports whether a scheduler has evicted pod, which has yet to stop.
func TerminatingByPreemption(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == preempted.Type && c.Status == preempted.Status && c.Reason == preempted.Reason
	})
}

// statusRepeatsSpec reports whether the pod uses the same resources with and without its status, as it does
// unless it is being resized. Such a status is dropped, so that the kubelet's reports change nothing.
func statusRepeatsSpec(pod *corev1.Pod) bool {
	return containersRepeatSpec(pod.Spec.InitContainers, pod.Status.InitContainerStatuses) &&
		containersRepeatSpec(pod.Spec.Containers, pod.Status.ContainerStatuses) &&
		podLevelStatusRepeatsSpec(pod)
}

func containersRepeatSpec(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	if len(statuses) == 0 {
		return true
	}
	// The kubelet sorts statuses by name, so positions do not match.
	requests := make(map[string]corev1.ResourceList, len(containers))
	for i := range containers {
		requests[containers[i].Name] = containers[i].Resources.Requests
	}
	for i := range statuses {
		status := &statuses[i]
		for _, reported := range reportedRequests(status.AllocatedResources, status.Resources) {
			if reported != nil && !maps.EqualFunc(reported, requests[status.Name], apiresource.Quantity.Equal) {
				return false
			}
		}
	}
	return true
}

func podLevelStatusRepeatsSpec(pod *corev1.Pod) bool {
	if pod.Status.AllocatedResources == nil && pod.Status.Resources == nil {
		return true
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
	for _, reported := range reportedRequests(pod.Status.AllocatedResources, pod.Status.Resources) {
		for name, quantity := range reported {
			requested, ok := requests[name]
			if !ok || !quantity.Equal(requested) {
				return false
			}
		}
	}
	return true
}

// reportedRequests returns what the kubelet has allocated and what it has actuated. Either may be nil.
func reportedRequests(allocated corev1.ResourceList, actuated *corev1.ResourceRequirements) [2]corev1.ResourceList {
	if actuated == nil {
		return [2]corev1.ResourceList{allocated}
	}
	return [2]corev1.ResourceList{allocated, actuated.Requests}
}

// diskNames names the trimmed volumes that may have to be attached to the node.
func diskNames(volumes []corev1.Volume) sets.Set[string] {
	if len(volumes) == 0 {
		return nil
	}
	names := make(sets.Set[string], len(volumes))
	for i := range volumes {
		if volumes[i].Image == nil && volumes[i].CSI == nil {
			names.Insert(volumes[i].Name)
		}
	}
	return names
}

func requestsOf(resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if resources == nil {
		return nil
	}
	return &corev1.ResourceRequirements{Requests: resources.Requests}
}

// amountsOf keeps limits too, which quotas count.
func amountsOf(resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if resources == nil {
		return nil
	}
	return &corev1.ResourceRequirements{Requests: resources.Requests, Limits: resources.Limits}
}

// trimContainers keeps the mounts of disks, since the kubelet waits only for volumes that a container uses.
func trimContainers(containers []corev1.Container, disks sets.Set[string]) []corev1.Container {
	if len(containers) == 0 {
		return nil
	}
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		from, to := &containers[i], &trimmed[i]
		to.Name = from.Name
		to.Image = escapeInvalidUTF8(from.Image)
		to.Resources.Requests = from.Resources.Requests
		to.Resources.Limits = from.Resources.Limits
		to.RestartPolicy = from.RestartPolicy
		to.RestartPolicyRules = from.RestartPolicyRules
		for _, port := range from.Ports {
			if port.HostPort > 0 {
				port.HostIP = hostIPDigest(port.HostIP)
				to.Ports = append(to.Ports, port)
			}
		}
		for _, mount := range from.VolumeMounts {
			// Bind mount options need a feature that the node must declare.
			kept := corev1.VolumeMount{BindMountOptions: mount.BindMountOptions}
			if disks.Has(mount.Name) {
				kept.Name = mount.Name
			}
			if kept.Name != "" || len(kept.BindMountOptions) > 0 {
				to.VolumeMounts = append(to.VolumeMounts, kept)
			}
		}
		for _, device := range from.VolumeDevices {
			if disks.Has(device.Name) {
				to.VolumeDevices = append(to.VolumeDevices, corev1.VolumeDevice{Name: device.Name})
			}
		}
	}
	return trimmed
}

func trimStatuses(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	var trimmed []corev1.ContainerStatus
	for i := range statuses {
		if from := &statuses[i]; from.AllocatedResources != nil || from.Resources != nil {
			trimmed = append(trimmed, corev1.ContainerStatus{
				Name: from.Name, AllocatedResources: from.AllocatedResources, Resources: requestsOf(from.Resources),
			})
		}
	}
	return trimmed
}
