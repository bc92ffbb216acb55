package kinds

import (
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The trim functions list what stays, not what goes, so that a field added to
// Kubernetes cannot leak into a snapshot.

func nameOf(object Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func withAnnotations(meta metav1.ObjectMeta, from metav1.Object, keys ...string) metav1.ObjectMeta {
	for _, key := range keys {
		if value, ok := from.GetAnnotations()[key]; ok {
			metav1.SetMetaDataAnnotation(&meta, key, value)
		}
	}
	return meta
}

func controllerOf(object Object) []metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []metav1.OwnerReference{*owner}
	}
	return nil
}

func trimNode(node *corev1.Node) *corev1.Node {
	meta := nameOf(node)
	meta.Labels = node.Labels
	return &corev1.Node{
		ObjectMeta: meta,
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status: corev1.NodeStatus{
			Allocatable:      node.Status.Allocatable,
			Capacity:         withheldCapacity(node),
			Conditions:       failingConditions(node),
			Images:           trimImages(node.Status.Images),
			DeclaredFeatures: node.Status.DeclaredFeatures,
		},
	}
}

// trimImages escapes names as trimContainers does. It copies the list only if it must.
func trimImages(images []corev1.ContainerImage) []corev1.ContainerImage {
	hasInvalidName := func(image corev1.ContainerImage) bool {
		return slices.ContainsFunc(image.Names, func(name string) bool { return !utf8.ValidString(name) })
	}
	if !slices.ContainsFunc(images, hasInvalidName) {
		return images
	}
	escaped := make([]corev1.ContainerImage, len(images))
	for i, image := range images {
		escaped[i].SizeBytes = image.SizeBytes
		for _, name := range image.Names {
			escaped[i].Names = append(escaped[i].Names, escapeInvalidUTF8(name))
		}
	}
	return escaped
}

func trimNamespace(namespace *corev1.Namespace) *corev1.Namespace {
	meta := nameOf(namespace)
	meta.Labels = namespace.Labels
	return &corev1.Namespace{ObjectMeta: meta}
}

func trimService(service *corev1.Service) *corev1.Service {
	return &corev1.Service{ObjectMeta: nameOf(service), Spec: corev1.ServiceSpec{Selector: service.Spec.Selector}}
}

// trimBudget keeps what preemption and the Eviction API read.
func trimBudget(budget *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: nameOf(budget),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:                   budget.Spec.Selector,
			MinAvailable:               budget.Spec.MinAvailable,
			MaxUnavailable:             budget.Spec.MaxUnavailable,
			UnhealthyPodEvictionPolicy: budget.Spec.UnhealthyPodEvictionPolicy,
		},
		Status: policyv1.PodDisruptionBudgetStatus{
			DisruptedPods:      budget.Status.DisruptedPods,
			DisruptionsAllowed: budget.Status.DisruptionsAllowed,
			CurrentHealthy:     budget.Status.CurrentHealthy,
			DesiredHealthy:     budget.Status.DesiredHealthy,
			ExpectedPods:       budget.Status.ExpectedPods,
		},
	}
}
