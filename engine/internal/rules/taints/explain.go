package taints

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (Cordon) Explain(_ *rule.Cycle, node *cluster.Node) []rule.Finding {
	finding := rule.Finding{Cause: cordoned, Text: "is cordoned"}
	if slices.ContainsFunc(node.Spec.Taints, marksRemoval) {
		finding.Changes = rule.Advise("wait for a node to replace %s, which is being removed", node.Name)
		return []rule.Finding{finding}
	}
	finding.Changes = []rule.Change{rule.Update("uncordon "+node.Name, node.Node, func(n *corev1.Node) {
		n.Spec.Unschedulable = false
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, marksCordon)
	})}
	return []rule.Finding{finding}
}

func marksCordon(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }

// ReportsCondition tells the taints that Kubernetes sets and removes by itself,
// as a node's state changes, from those that reserve a node.
func ReportsCondition(taint corev1.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}

// How far a taint puts a node from fitting. One that needs repair is likelier to be
// the cause than another rule's rejection, and one that is not for the pod is no near miss.
var distances = map[rule.Reason]float64{unhealthy: 0.9, untolerated: 1, leaving: 5, reserved: 5}

// Distance implements rule.DistanceRater.
func (Rule) Distance(c *rule.Cycle) func(nodeset.ID) float64 {
	// Whole pools have one taint, and reading its name is slow.
	type sameCause struct {
		key, value  string
		hasHardware bool
	}
	known := map[sameCause]float64{}
	withHardware := newHardwareTest()
	return func(id nodeset.ID) (distance float64) {
		node := c.Cluster.Node(id)
		for _, taint := range node.Spec.Taints {
			if !repels(taint, c.Pod) {
				continue
			}
			key := sameCause{taint.Key, taint.Value, withHardware(node)}
			if _, seen := known[key]; !seen {
				known[key] = distances[causeOf(c, node, taint)]
			}
			distance = max(distance, known[key])
		}
		return distance
	}
}

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	byCause := map[rule.Reason][]corev1.Taint{}
	for _, taint := range node.Spec.Taints {
		switch {
		case !repels(taint, c.Pod):
		case marksCordon(taint) && node.Spec.Unschedulable:
			findings = Cordon{}.Explain(c, node)
		default:
			cause := causeOf(c, node, taint)
			byCause[cause] = append(byCause[cause], taint)
		}
	}
	for _, cause := range []rule.Reason{unhealthy, leaving, reserved, untolerated} {
		taints := byCause[cause]
		if len(taints) == 0 {
			continue
		}
		finding := rule.Finding{Cause: cause, Subject: taints[0].Key, Text: "has the taint " + list(taints)}
		switch cause {
		case unhealthy:
			explainUnhealthy(&finding, node, taints)
		case leaving:
			finding.Changes = rule.Advise("wait for a node to replace %s, which is being removed", node.Name)
		case reserved:
			finding.Changes = rule.Advise("add a node for the pod, since %s is kept for %s",
				node.Name, purposeOf(node, taints[0]))
		default:
			finding.Changes = tolerateOrRemove(c, node, taints)
		}
		findings = append(findings, finding)
	}
	return findings
}

func list(taints []corev1.Taint) string {
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return prose.List(names)
}

func untaint(text string, node *cluster.Node, taints []corev1.Taint) rule.Change {
	return rule.Update(text, node.Node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
			return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
		})
	})
}

// explainUnhealthy quotes the node's failing conditions, and says what to repair.
func explainUnhealthy(finding *rule.Finding, node *cluster.Node, taints []corev1.Taint) {
	var failing []string
	for _, condition := range node.Status.Conditions {
		text := fmt.Sprintf("%s is %s", condition.Type, condition.Status)
		if why := cmp.Or(condition.Message, condition.Reason); why != "" {
			text += " (" + why + ")"
		}
		failing = append(failing, text)
	}
	if len(failing) > 0 {
		finding.Text += ", since " + prose.List(failing)
	}
	text := "repair " + node.Name + ": " + repairFor(node, taints[0])
	finding.Changes = []rule.Change{untaint(text, node, taints).AsOutcome()}
}

func tolerateOrRemove(c *rule.Cycle, node *cluster.Node, taints []corev1.Taint) []rule.Change {
	tolerate := rule.Update("let the pod tolerate "+list(taints), c.Pod.Object, func(pod *corev1.Pod) {
		for _, taint := range taints {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key:      taint.Key,
				Operator: corev1.TolerationOpEqual,
				Value:    taint.Value,
				Effect:   taint.Effect,
			})
		}
	})
	if slices.ContainsFunc(taints, func(taint corev1.Taint) bool { return reservesHardware(node, taint) }) {
		return []rule.Change{tolerate}
	}
	remove := untaint("remove the taint "+list(taints)+" from "+node.Name, node, taints)
	return []rule.Change{tolerate, remove.AsLastResort()}
}
