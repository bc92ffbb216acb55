package kinds

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
)

func trimLimitRange(limits *corev1.LimitRange) *corev1.LimitRange {
	return &corev1.LimitRange{ObjectMeta: nameOf(limits), Spec: corev1.LimitRangeSpec{Limits: limits.Spec.Limits}}
}

func trimQuota(quota *corev1.ResourceQuota) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: nameOf(quota),
		Spec: corev1.ResourceQuotaSpec{
			Hard:          quota.Spec.Hard,
			Scopes:        quota.Spec.Scopes,
			ScopeSelector: quota.Spec.ScopeSelector,
		},
		Status: corev1.ResourceQuotaStatus{Used: quota.Status.Used},
	}
}

func trimRuntimeClass(class *nodev1.RuntimeClass) *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{ObjectMeta: nameOf(class), Overhead: class.Overhead, Scheduling: class.Scheduling}
}

func trimPriorityClass(class *schedulingv1.PriorityClass) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		ObjectMeta:       nameOf(class),
		Value:            class.Value,
		GlobalDefault:    class.GlobalDefault,
		PreemptionPolicy: class.PreemptionPolicy,
	}
}
