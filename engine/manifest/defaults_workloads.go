package manifest

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kinds"
)

// defaultWorkload leaves spec.replicas unset: applying such a manifest keeps the number
// that the cluster has, and older snapshots do not say what it is.
func defaultWorkload(obj kinds.Object) {
	switch o := obj.(type) {
	case *corev1.ReplicationController:
		if o.Spec.Template == nil {
			return
		}
		DefaultTemplate(o.Spec.Template)
		if len(o.Spec.Selector) == 0 {
			o.Spec.Selector = maps.Clone(o.Spec.Template.Labels)
		}
	case *appsv1.ReplicaSet:
		DefaultTemplate(&o.Spec.Template)
	case *appsv1.Deployment:
		DefaultTemplate(&o.Spec.Template)
		defaultDeploymentStrategy(&o.Spec.Strategy)
	case *appsv1.StatefulSet:
		defaultStatefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		DefaultTemplate(&o.Spec.Template)
		defaultDaemonSetStrategy(&o.Spec.UpdateStrategy)
	case *batchv1.Job:
		defaultJob(&o.Spec)
	case *autoscalingv2.HorizontalPodAutoscaler:
		fillPointer(&o.Spec.MinReplicas, 1)
	}
}

func defaultDeploymentStrategy(strategy *appsv1.DeploymentStrategy) {
	fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
}

func defaultDaemonSetStrategy(strategy *appsv1.DaemonSetUpdateStrategy) {
	fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	DefaultTemplate(&spec.Template)
	fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fillPointer(&strategy.RollingUpdate.Partition, 0)
		fillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	fillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		defaultClaim(&spec.VolumeClaimTemplates[i])
	}
}

func defaultJob(spec *batchv1.JobSpec) {
	DefaultTemplate(&spec.Template)
	if spec.Parallelism == nil {
		fillPointer(&spec.Completions, 1)
	}
	fillPointer(&spec.Parallelism, 1)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPointer(&spec.Suspend, false)
}

// defaultPolicy is for the kinds that admission reads.
func defaultPolicy(obj kinds.Object) {
	switch o := obj.(type) {
	case *corev1.LimitRange:
		for i := range o.Spec.Limits {
			defaultLimitRangeItem(&o.Spec.Limits[i])
		}
	case *corev1.ResourceQuota:
		roundUp(o.Spec.Hard, o.Status.Used)
	case *schedulingv1.PriorityClass:
		fillPointer(&o.PreemptionPolicy, corev1.PreemptLowerPriority)
	}
}

func defaultLimitRangeItem(item *corev1.LimitRangeItem) {
	roundUp(item.Max, item.Min, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio)
	if item.Type == corev1.LimitTypeContainer {
		item.Default = firstOfEach(item.Default, item.Max)
		item.DefaultRequest = firstOfEach(item.DefaultRequest, item.Default, item.Min)
	}
}

// firstOfEach takes each resource from the first list that has it.
func firstOfEach(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range lists {
		for name, amount := range list {
			if _, set := merged[name]; !set {
				merged[name] = amount.DeepCopy()
			}
		}
	}
	return merged
}
