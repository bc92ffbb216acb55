package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// covers reports whether obj is in all of the quota's scopes.
func (q quota) covers(obj kinds.Object) bool {
	for _, scope := range q.Spec.Scopes {
		if !inScope(obj, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	for _, requirement := range ptr.Deref(q.Spec.ScopeSelector, corev1.ScopeSelector{}).MatchExpressions {
		if !inScope(obj, requirement) {
			return false
		}
	}
	return true
}

func inScope(obj kinds.Object, scope corev1.ScopedResourceSelectorRequirement) bool {
	if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
		class := ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
		return scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass && selectsClass(scope, class)
	}
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return false
	}
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return isBestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return selectsClass(scope, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return namesNamespaces(pod.Spec.Affinity)
	default:
		return false
	}
}

func selectsClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpExists:
		return class != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		listed := class != "" && slices.Contains(scope.Values, class)
		return listed == (scope.Operator == corev1.ScopeSelectorOpIn)
	}
}

func isBestEffort(pod *corev1.Pod) bool {
	asks := func(resources corev1.ResourceRequirements) bool {
		return slices.ContainsFunc([]corev1.ResourceList{resources.Requests, resources.Limits},
			func(list corev1.ResourceList) bool { return list.Cpu().Sign() > 0 || list.Memory().Sign() > 0 })
	}
	for container := range object.ContainersOf(pod) {
		if asks(container.Resources) {
			return false
		}
	}
	return pod.Spec.Resources == nil || !asks(*pod.Spec.Resources)
}

func namesNamespaces(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	var terms []corev1.PodAffinityTerm
	for _, side := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if side == nil {
			continue
		}
		terms = append(terms, side.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range side.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}
