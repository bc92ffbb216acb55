package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func trimPod(pod *corev1.Pod) *corev1.Pod {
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
			NodeSelector:              pod.Spec.NodeSelector,
			Affinity:                  pod.Spec.Affinity,
			Tolerations:               pod.Spec.Tolerations,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints,
			ResourceClaims:            pod.Spec.ResourceClaims,
			Overhead:                  pod.Spec.Overhead,
			Resources:                 requestsOf(pod.Spec.Resources),
			HostNetwork:               pod.Spec.HostNetwork,
			HostUsers:                 pod.Spec.HostUsers,
			InitContainers:            trimContainers(pod.Spec.InitContainers),
			Containers:                trimContainers(pod.Spec.Containers),
			Volumes:                   trimPodVolumes(pod.Spec.Volumes),
		},
		Status: corev1.PodStatus{
			NominatedNodeName:     pod.Status.NominatedNodeName,
			AllocatedResources:    pod.Status.AllocatedResources,
			Resources:             requestsOf(pod.Status.Resources),
			InitContainerStatuses: trimStatuses(pod.Status.InitContainerStatuses),
			ContainerStatuses:     trimStatuses(pod.Status.ContainerStatuses),
		},
	}
	trimmed.ObjectMeta = withAnnotations(trimmed.ObjectMeta, pod, corev1.MirrorPodAnnotationKey)
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodResizePending {
			trimmed.Status.Conditions = append(trimmed.Status.Conditions,
				corev1.PodCondition{Type: condition.Type, Status: condition.Status, Reason: condition.Reason})
		}
	}
	return trimmed
}

func requestsOf(resources *corev1.ResourceRequirements) *corev1.ResourceRequirements {
	if resources == nil {
		return nil
	}
	return &corev1.ResourceRequirements{Requests: resources.Requests}
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	if len(containers) == 0 {
		return nil
	}
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		from, to := &containers[i], &trimmed[i]
		to.Name, to.Image, to.Resources.Requests = from.Name, from.Image, from.Resources.Requests
		to.RestartPolicy, to.RestartPolicyRules = from.RestartPolicy, from.RestartPolicyRules
		for _, port := range from.Ports {
			if port.HostPort > 0 {
				to.Ports = append(to.Ports, port)
			}
		}
		// These options need a feature that the node must declare.
		for _, mount := range from.VolumeMounts {
			if len(mount.BindMountOptions) > 0 {
				to.VolumeMounts = append(to.VolumeMounts, corev1.VolumeMount{BindMountOptions: mount.BindMountOptions})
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
