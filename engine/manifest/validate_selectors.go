package manifest

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Label values are not checked: stored objects may predate the rules for them,
// and the engine names a selector that it cannot parse. Node selectors are checked
// by hand, since the only library that checks them also refuses such values.

func (r *report) terms(name string, n int) {
	r.spend(name, &r.selectorTerms, n, MaxSelectorTerms, "selector terms and requirements")
}

func (r *report) values(name string, n int) {
	r.spend(name, &r.selectorValues, n, MaxSelectorValues, "selector values")
}

func (r *report) topologies(name string, n int) {
	r.spend(name, &r.topologyTerms, n, MaxTopologyTerms, "pod affinity terms and spread constraints")
}

func (r *report) labelSelectorSize(selector *metav1.LabelSelector) {
	r.terms("matchLabels", len(selector.MatchLabels))
	r.terms("matchExpressions", len(selector.MatchExpressions))
	each(r, "matchExpressions", selector.MatchExpressions, func(r *report, e *metav1.LabelSelectorRequirement) {
		r.values("values", len(e.Values))
	})
}

func (r *report) labelSelector(selector *metav1.LabelSelector) {
	r.labelSelectorSize(selector)
	if r.checks&validity == 0 {
		return
	}
	each(r, "matchExpressions", selector.MatchExpressions, func(r *report, e *metav1.LabelSelectorRequirement) {
		options := metav1validation.LabelSelectorValidationOptions{AllowInvalidLabelValueInSelector: true}
		for _, fault := range metav1validation.ValidateLabelSelectorRequirement(*e, options, nil) {
			r.add(fault)
		}
	})
}

func (r *report) nodeSelector(selector *corev1.NodeSelector) {
	r.terms("nodeSelectorTerms", len(selector.NodeSelectorTerms))
	each(r, "nodeSelectorTerms", selector.NodeSelectorTerms, (*report).nodeTerm)
}

func (r *report) nodeTerm(term *corev1.NodeSelectorTerm) {
	r.terms("matchExpressions", len(term.MatchExpressions))
	each(r, "matchExpressions", term.MatchExpressions, func(r *report, e *corev1.NodeSelectorRequirement) {
		r.required("key", e.Key)
		oneOf(r, "operator", e.Operator, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn,
			corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist,
			corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt)
		r.operands(e.Operator, len(e.Values))
		r.values("values", len(e.Values))
	})
	r.terms("matchFields", len(term.MatchFields))
	each(r, "matchFields", term.MatchFields, func(r *report, e *corev1.NodeSelectorRequirement) {
		oneOf(r, "key", e.Key, metav1.ObjectNameField)
		oneOf(r, "operator", e.Operator, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		if len(e.Values) != 1 {
			r.add(field.Required(field.NewPath("values"), "a field takes exactly one value; use one term for each node"))
		}
	})
}

// operands checks that an operator has as many values as it takes.
func (r *report) operands(operator corev1.NodeSelectorOperator, n int) {
	var takes string
	switch {
	case n == 0 && (operator == corev1.NodeSelectorOpIn || operator == corev1.NodeSelectorOpNotIn):
		takes = "at least one value"
	case n != 0 && (operator == corev1.NodeSelectorOpExists || operator == corev1.NodeSelectorOpDoesNotExist):
		takes = "no values"
	case n != 1 && (operator == corev1.NodeSelectorOpGt || operator == corev1.NodeSelectorOpLt):
		takes = "exactly one value"
	default:
		return
	}
	r.add(field.Invalid(field.NewPath("values"), field.OmitValueType{}, string(operator)+" takes "+takes))
}

func (r *report) topologyTerm(term *corev1.TopologySelectorTerm) {
	expressions := term.MatchLabelExpressions
	r.terms("matchLabelExpressions", len(expressions))
	each(r, "matchLabelExpressions", expressions, func(r *report, e *corev1.TopologySelectorLabelRequirement) {
		r.values("values", len(e.Values))
	})
}
