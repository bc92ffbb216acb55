package taints

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (Cordon) Explain(_ *rule.Cycle, node *cluster.Node) []rule.Finding {
	uncordon := rule.Update("uncordon "+node.Name, node.Node, func(n *corev1.Node) {
		n.Spec.Unschedulable = false
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, marksCordon)
	})
	return []rule.Finding{{Text: "is cordoned", Changes: []rule.Change{uncordon}}}
}

func marksCordon(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }

// ReportsCondition tells the taints that Kubernetes sets and removes by itself,
// as a node's state changes, from those that reserve a node.
func ReportsCondition(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	var repelling []corev1.Taint
	var names []string
	for _, taint := range node.Spec.Taints {
		switch {
		case !repels(taint, c.Pod):
		case marksCordon(taint) && node.Spec.Unschedulable:
			findings = Cordon{}.Explain(c, node)
		default:
			repelling = append(repelling, taint)
			names = append(names, taint.ToString())
		}
	}
	if len(repelling) == 0 {
		return findings
	}
	list := prose.List(names)
	untaint := rule.Update("remove the taint "+list+" from "+node.Name, node.Node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return repels(taint, c.Pod) })
	})
	tolerate := rule.Update("let the pod tolerate "+list, c.Pod.Object, func(pod *corev1.Pod) {
		for _, taint := range repelling {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key:      taint.Key,
				Operator: corev1.TolerationOpEqual,
				Value:    taint.Value,
				Effect:   taint.Effect,
			})
		}
	})
	changes := []rule.Change{tolerate, untaint}
	if slices.ContainsFunc(repelling, ReportsCondition) {
		untaint.Text = "repair " + node.Name + ", so that it loses the taint " + list
		changes = []rule.Change{untaint}
	}
	return append(findings, rule.Finding{Text: "has the taint " + list, Changes: changes})
}
