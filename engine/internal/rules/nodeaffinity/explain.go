package nodeaffinity

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/prose"
)

// Pins implements rule.Pinner.
func (r *Rule) Pins(c *rule.Cycle) []rule.Pin {
	by := "its node affinity"
	if affinityOf(c.Pod).RequiredDuringSchedulingIgnoredDuringExecution == nil {
		by = "its nodeSelector"
	}
	return []rule.Pin{
		{By: by, Nodes: c.Select(c.Pod.Required)},
		{By: "the profile's addedAffinity", Nodes: c.Select(r.required)},
	}
}

// Explain implements rule.Explainer.
func (r *Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	if !r.required.Matches(node.Node) {
		findings = append(findings, rule.Finding{
			Cause: selectorUnmet, Subject: "addedAffinity",
			Text: "is outside the profile's addedAffinity", Detail: r.required.String(),
			Changes: rule.Advise("give the pod a schedulerName whose profile allows %s", node.Name),
		})
	}
	if mistake, found := explainMistakes(c); found {
		return append(findings, mistake)
	}
	return slices.Concat(findings, explainSelector(c, node), explainAffinity(c, node))
}

func explainSelector(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	selector := c.Pod.Object.Spec.NodeSelector
	var unmet []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if value, ok := node.Labels[key]; !ok || value != selector[key] {
			unmet = append(unmet, equals(key, selector[key]))
		}
	}
	return unmetFinding(c, node, "nodeSelector", unmet, func(pod *corev1.Pod) {
		for _, requirement := range unmet {
			delete(pod.Spec.NodeSelector, requirement.Key)
		}
	})
}

// explainAffinity goes by the term that the node comes closest to.
func explainAffinity(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	required := affinityOf(c.Pod).RequiredDuringSchedulingIgnoredDuringExecution
	if sel, _ := selector.ParseNode(required); sel.Matches(node.Node) {
		return nil
	}
	var met corev1.NodeSelectorTerm
	var unmet []corev1.NodeSelectorRequirement
	var closest int
	for i, term := range required.NodeSelectorTerms {
		if c.Cancelled() {
			return nil
		}
		if kept, failed := split(term, node.Node); len(failed) > 0 && (unmet == nil || len(failed) < len(unmet)) {
			closest = i
			met, unmet = kept, failed
		}
	}
	remove := func(pod *corev1.Pod) {
		pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	}
	if unmet == nil {
		return []rule.Finding{{
			Cause: selectorUnmet,
			Text:  "the pod's required node affinity is empty, and so matches no node", WholePod: true,
			Changes: []rule.Change{rule.Update("remove the pod's required node affinity", c.Pod.Object, remove)},
		}}
	}
	return unmetFinding(c, node, "node affinity", unmet, func(pod *corev1.Pod) {
		pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[closest] = met
		if len(met.MatchExpressions)+len(met.MatchFields) == 0 {
			remove(pod) // an empty term would match nothing
		}
	})
}

// split parts a term into what node meets and what it does not.
func split(
	term corev1.NodeSelectorTerm, node *corev1.Node,
) (met corev1.NodeSelectorTerm, unmet []corev1.NodeSelectorRequirement) {
	for i, requirement := range term.MatchExpressions {
		if meets(node, corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions[i : i+1]}) {
			met.MatchExpressions = append(met.MatchExpressions, requirement)
		} else {
			unmet = append(unmet, requirement)
		}
	}
	for i, requirement := range term.MatchFields {
		if meets(node, corev1.NodeSelectorTerm{MatchFields: term.MatchFields[i : i+1]}) {
			met.MatchFields = append(met.MatchFields, requirement)
		} else {
			unmet = append(unmet, requirement)
		}
	}
	return met, unmet
}

func meets(node *corev1.Node, term corev1.NodeSelectorTerm) bool {
	sel, _ := selector.ParseNode(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	return sel.Matches(node)
}

// statesFact reports whether a label says what a node is, so that setting it by hand would be a lie.
func statesFact(key, value string) bool {
	if key == advice.ControlPlaneRole || key == advice.MasterRole {
		return true
	}
	role := strings.HasPrefix(key, "node-role.kubernetes.io/")
	return key == metav1.ObjectNameField || advice.SetBySystem(key) && !role || advice.NamesHardware(key+" "+value)
}

// unmetFinding suggests new labels, but never another value for one that the node has. It never
// drops the platform that the pod's images need, nor the node that a DaemonSet made the pod for.
func unmetFinding(
	c *rule.Cycle,
	node *cluster.Node,
	source string,
	unmet []corev1.NodeSelectorRequirement,
	relax func(*corev1.Pod),
) []rule.Finding {
	if len(unmet) == 0 {
		return nil
	}
	var wanted, actual, added []string
	labelled := node.DeepCopy()
	essential := false
	for _, requirement := range unmet {
		wanted = append(wanted, describe(requirement))
		key := requirement.Key
		essential = essential || advice.IsPlatform(key) || key == metav1.ObjectNameField && object.IsDaemon(c.Pod.Object)
		listed := requirement.Operator == corev1.NodeSelectorOpIn && len(requirement.Values) > 0
		if value, ok := node.Labels[key]; ok {
			actual = append(actual, key+"="+value)
		} else if listed && !statesFact(key, requirement.Values[0]) {
			metav1.SetMetaDataLabel(&labelled.ObjectMeta, key, requirement.Values[0])
			added = append(added, key+"="+requirement.Values[0])
		}
	}
	finding := rule.Finding{
		Cause:   selectorUnmet,
		Subject: unmet[0].Key,
		Text:    fmt.Sprintf("fails the pod's %s %s", source, prose.List(wanted)),
		Detail:  prose.If(actual != nil, "it has "+prose.List(actual)),
	}
	switch {
	case c.Pod.Required.Matches(labelled):
		finding.Changes = []rule.Change{{
			Text:  "label " + node.Name + " " + prose.List(added),
			Edits: []rule.Edit{{Old: node.Node, New: labelled}},
		}}
	case c.Select(c.Pod.Required).Empty():
		finding.Changes = rule.Advise("add a node with %s", prose.List(wanted))
	}
	if !essential {
		remove := rule.Update(fmt.Sprintf("remove %s from the pod's %s", prose.List(wanted), source), c.Pod.Object, relax)
		finding.Changes = append(finding.Changes, remove.AsLastResort())
	}
	return []rule.Finding{finding}
}

func describe(r corev1.NodeSelectorRequirement) string {
	switch {
	case len(r.Values) == 0:
		return r.Key + " " + string(r.Operator)
	case len(r.Values) == 1 && r.Operator == corev1.NodeSelectorOpIn:
		return r.Key + "=" + r.Values[0]
	case len(r.Values) > 3:
		return fmt.Sprintf("%s %s (%s)", r.Key, r.Operator, prose.List(r.Values))
	default:
		return fmt.Sprintf("%s %s (%s)", r.Key, r.Operator, strings.Join(r.Values, ", "))
	}
}
