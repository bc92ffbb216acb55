package manifest

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (r *report) budget(budget *policyv1.PodDisruptionBudget) {
	within(r, "spec", &budget.Spec, (*report).budgetSpec)
	r.atLeast("status.disruptionsAllowed", budget.Status.DisruptionsAllowed, 0)
}

func (r *report) budgetSpec(spec *policyv1.PodDisruptionBudgetSpec) {
	within(r, "selector", spec.Selector, (*report).labelSelector)
	within(r, "minAvailable", spec.MinAvailable, (*report).countOrPercent)
	within(r, "maxUnavailable", spec.MaxUnavailable, (*report).countOrPercent)
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		r.add(field.Forbidden(field.NewPath("maxUnavailable"), "cannot be set together with minAvailable"))
	}
	unsetOrOneOf(r, "unhealthyPodEvictionPolicy", spec.UnhealthyPodEvictionPolicy,
		policyv1.IfHealthyBudget, policyv1.AlwaysAllow)
}

func (r *report) countOrPercent(value *intstr.IntOrString) {
	if value.Type == intstr.Int {
		r.atLeast("", value.IntVal, 0)
		return
	}
	percent, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true)
	if err != nil || percent > 100 || len(validation.IsValidPercent(value.StrVal)) > 0 {
		r.add(field.Invalid(here, value.StrVal, "must be a number of pods, or a percentage up to 100%"))
	}
}
