package odd

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"

	"github.com/berth-sched/berth/internal/kinds"
)

func drawDeployment(d drawer) kinds.Object {
	deployment := &appsv1.Deployment{ObjectMeta: meta(namespace, oddName)}
	deployment.Spec.Template = d.template()
	deployment.Spec.Selector = d.selectorOf(deployment.Spec.Template)
	return deployment
}

func drawDaemonSet(d drawer) kinds.Object {
	set := &appsv1.DaemonSet{ObjectMeta: meta(namespace, oddName)}
	set.Spec.Template = d.template()
	set.Spec.Selector = d.selectorOf(set.Spec.Template)
	return set
}

func drawJob(d drawer) kinds.Object {
	job := &batchv1.Job{ObjectMeta: meta(namespace, oddName)}
	job.Spec.Template = d.template()
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job.Spec.ManualSelector = new(true)
	job.Spec.Selector = d.selectorOf(job.Spec.Template)
	return job
}

func drawAutoscaler(drawer) kinds.Object {
	autoscaler := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: meta(namespace, oddName)}
	autoscaler.Spec.ScaleTargetRef = autoscalingv2.CrossVersionObjectReference{
		APIVersion: "apps/v1", Kind: "Deployment", Name: oddName,
	}
	autoscaler.Spec.MinReplicas = new(int32(math.MaxInt32))
	autoscaler.Spec.MaxReplicas = math.MaxInt32
	return autoscaler
}

func drawLimitRange(d drawer) kinds.Object {
	most := d.extendedResources()
	most[corev1.ResourceMemory] = d.quantity()
	limits := &corev1.LimitRange{ObjectMeta: meta(namespace, oddName)}
	limits.Spec.Limits = []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Max: most}}
	return limits
}

func drawQuota(d drawer) kinds.Object {
	quota := &corev1.ResourceQuota{ObjectMeta: meta(namespace, oddName)}
	quota.Spec.Hard = d.extendedResources()
	quota.Spec.Hard[corev1.ResourceMemory] = d.quantity()
	return quota
}

func drawRuntimeClass(d drawer) kinds.Object {
	return &nodev1.RuntimeClass{
		ObjectMeta: meta("", oddName),
		Handler:    "runc",
		Overhead:   &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceMemory: d.quantity()}},
		Scheduling: &nodev1.Scheduling{NodeSelector: d.labels()},
	}
}

func drawPodGroup(drawer) kinds.Object {
	group := &schedulingv1beta1.PodGroup{ObjectMeta: meta(namespace, oddName)}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: math.MaxInt32}
	return group
}

func drawPriorityClass(drawer) kinds.Object {
	return &schedulingv1.PriorityClass{ObjectMeta: meta("", oddName), Value: math.MinInt32, GlobalDefault: true}
}
