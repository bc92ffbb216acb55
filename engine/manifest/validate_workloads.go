package manifest

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kinds"
)

func (r *report) workload(obj kinds.Object) {
	switch o := obj.(type) {
	case *corev1.ReplicationController:
		r.controller(o.Spec.Replicas, nil, o.Spec.Template)
	case *appsv1.ReplicaSet:
		r.controller(o.Spec.Replicas, o.Spec.Selector, &o.Spec.Template)
	case *appsv1.Deployment:
		r.controller(o.Spec.Replicas, o.Spec.Selector, &o.Spec.Template)
		within(r, "spec.strategy", &o.Spec.Strategy, (*report).deploymentStrategy)
	case *appsv1.StatefulSet:
		r.controller(o.Spec.Replicas, o.Spec.Selector, &o.Spec.Template)
		within(r, "spec", &o.Spec, (*report).statefulSetSpec)
	case *appsv1.DaemonSet:
		r.controller(nil, o.Spec.Selector, &o.Spec.Template)
		within(r, "spec.updateStrategy", &o.Spec.UpdateStrategy, (*report).daemonSetStrategy)
	case *batchv1.Job:
		r.controller(nil, o.Spec.Selector, &o.Spec.Template)
		r.count("spec.parallelism", o.Spec.Parallelism)
		r.count("spec.completions", o.Spec.Completions)
	case *autoscalingv2.HorizontalPodAutoscaler:
		r.count("spec.minReplicas", o.Spec.MinReplicas)
	}
}

func (r *report) controller(replicas *int32, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	r.count("spec.replicas", replicas)
	within(r, "spec.selector", selector, (*report).labelSelector)
	if template != nil {
		within(r, "spec.template.spec", &template.Spec, (*report).podSpec)
	}
}

func (r *report) count(name string, count *int32) {
	if count != nil && *count < 0 {
		r.add(field.Invalid(field.NewPath(name), *count, "must not be negative"))
	}
}

func (r *report) rolloutBound(value *intstr.IntOrString) {
	if value.Type == intstr.Int {
		r.atLeast("", value.IntVal, 0)
	} else if faults := validation.IsValidPercent(value.StrVal); len(faults) > 0 {
		r.add(field.Invalid(here, excerpt([]byte(value.StrVal)), "must be a number, or a percentage such as 25%"))
	}
}

// rollingUpdate checks the two bounds of a rollout, which must let it take a step.
func (r *report) rollingUpdate(surge, unavailable *intstr.IntOrString) {
	within(r, "rollingUpdate.maxSurge", surge, (*report).rolloutBound)
	within(r, "rollingUpdate.maxUnavailable", unavailable, (*report).rolloutBound)
	isZero := func(value *intstr.IntOrString) bool { return value != nil && strings.Trim(value.String(), "0%") == "" }
	if isZero(surge) && isZero(unavailable) {
		r.add(field.Forbidden(field.NewPath("rollingUpdate", "maxUnavailable"), "may not be 0 when maxSurge is 0"))
	}
}

func (r *report) deploymentStrategy(strategy *appsv1.DeploymentStrategy) {
	oneOf(r, "type", strategy.Type, appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
	switch update := strategy.RollingUpdate; {
	case update == nil:
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.add(field.Forbidden(field.NewPath("rollingUpdate"), "may not be set when the type is Recreate"))
	default:
		r.rollingUpdate(update.MaxSurge, update.MaxUnavailable)
	}
}

func (r *report) daemonSetStrategy(strategy *appsv1.DaemonSetUpdateStrategy) {
	oneOf(r, "type", strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if update := strategy.RollingUpdate; update != nil && strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		r.rollingUpdate(update.MaxSurge, update.MaxUnavailable)
	}
}

func (r *report) statefulSetSpec(spec *appsv1.StatefulSetSpec) {
	oneOf(r, "podManagementPolicy", spec.PodManagementPolicy,
		appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)
	oneOf(r, "updateStrategy.type", spec.UpdateStrategy.Type,
		appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType, "Recreate")
	if update := spec.UpdateStrategy.RollingUpdate; update != nil {
		r.count("updateStrategy.rollingUpdate.partition", update.Partition)
		within(r, "updateStrategy.rollingUpdate.maxUnavailable", update.MaxUnavailable, (*report).rolloutBound)
	}
	if spec.Ordinals != nil {
		r.atLeast("ordinals.start", spec.Ordinals.Start, 0)
	}
	if r.stored {
		return // API servers used not to check these
	}
	each(r, "volumeClaimTemplates", spec.VolumeClaimTemplates, func(r *report, claim *corev1.PersistentVolumeClaim) {
		within(r, "spec", &claim.Spec, (*report).claimSpec)
	})
}

// policy is for the kinds that admission reads.
func (r *report) policy(obj kinds.Object) {
	switch o := obj.(type) {
	case *corev1.LimitRange:
		each(r, "spec.limits", o.Spec.Limits, func(r *report, item *corev1.LimitRangeItem) {
			r.amounts("default", item.Default, (*report).representable)
			r.amounts("defaultRequest", item.DefaultRequest, (*report).representable)
		})
	case *corev1.ResourceQuota:
		each(r, "spec.scopes", o.Spec.Scopes, (*report).quotaScope)
		if selector := o.Spec.ScopeSelector; selector != nil {
			each(r, "spec.scopeSelector.matchExpressions", selector.MatchExpressions, (*report).scopeRequirement)
		}
	case *nodev1.RuntimeClass:
		if o.Overhead != nil {
			r.amounts("overhead.podFixed", o.Overhead.PodFixed, (*report).request)
		}
		if o.Scheduling != nil {
			r.terms("scheduling.nodeSelector", len(o.Scheduling.NodeSelector))
			each(r, "scheduling.tolerations", o.Scheduling.Tolerations, (*report).toleration)
		}
	case *schedulingv1.PriorityClass:
		unsetOrOneOf(r, "preemptionPolicy", o.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	case *schedulingv1beta1.PodGroup:
		within(r, "spec", &o.Spec, (*report).podGroupSpec)
	}
}

func (r *report) quotaScope(scope *corev1.ResourceQuotaScope) {
	oneOf(r, "", *scope,
		corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating,
		corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort,
		corev1.ResourceQuotaScopePriorityClass, corev1.ResourceQuotaScopeCrossNamespacePodAffinity,
		corev1.ResourceQuotaScopeVolumeAttributesClass)
}

func (r *report) scopeRequirement(requirement *corev1.ScopedResourceSelectorRequirement) {
	within(r, "scopeName", &requirement.ScopeName, (*report).quotaScope)
	oneOf(r, "operator", requirement.Operator, corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn,
		corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist)
}
