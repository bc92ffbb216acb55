package nodeaffinity

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	selectorUnmet rule.Reason = "NodeSelectorUnmet"
	mistypedLabel rule.Reason = "MistypedLabel"
)

// explainMistakes is for a pod that selects no node, but would with its labels written as nodes have them.
func explainMistakes(c *rule.Cycle) (rule.Finding, bool) {
	if !c.Select(c.Pod.Required).Empty() {
		return rule.Finding{}, false
	}
	finding := rule.Finding{Cause: mistypedLabel, WholePod: true}
	var written, meant []string
	correct := func(r *corev1.NodeSelectorRequirement) bool {
		better, found := asNodesHaveIt(c, *r)
		if !found {
			return false
		}
		if finding.Subject == "" {
			finding.Subject = r.Key
		}
		if advice.OtherKey(r.Key) == better.Key {
			finding.Cause = rule.RenamedLabel
		}
		if !slices.Contains(written, describe(*r)) {
			written = append(written, describe(*r))
			meant = append(meant, describe(better))
		}
		*r = better
		return true
	}
	change := rule.Update("", c.Pod.Object, func(pod *corev1.Pod) {
		selector := pod.Spec.NodeSelector
		for _, key := range slices.Sorted(maps.Keys(selector)) {
			r := equals(key, selector[key])
			if correct(&r) {
				delete(selector, key)
				selector[r.Key] = r.Values[0]
			}
		}
		if affinityOf(c.Pod).RequiredDuringSchedulingIgnoredDuringExecution == nil {
			return
		}
		for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for i := range term.MatchExpressions {
				correct(&term.MatchExpressions[i])
			}
		}
	})
	if len(written) == 0 || c.Select(object.NewPendingPod(change.Edits[0].New.(*corev1.Pod)).Required).Empty() {
		return rule.Finding{}, false
	}
	finding.Text = "no node has the label " + prose.List(written) + " that the pod selects, but some have " + prose.List(meant)
	change.Text = "select " + prose.List(meant) + " in place of " + prose.List(written)
	finding.Changes = []rule.Change{change}
	return finding, true
}

func equals(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

// asNodesHaveIt returns a requirement that some node meets, in place of one like it that none does.
func asNodesHaveIt(c *rule.Cycle, r corev1.NodeSelectorRequirement) (better corev1.NodeSelectorRequirement, found bool) {
	// Each try goes through all labels, so the pod's size must not multiply that.
	const maxValues = 8
	listed := r.Operator == corev1.NodeSelectorOpIn
	if !listed && r.Operator != corev1.NodeSelectorOpExists || len(r.Values) > maxValues || c.Cancelled() {
		return r, false
	}
	met := func(key string) bool {
		has := func(value string) bool { return !c.Cluster.WithLabel(key, value).Empty() }
		return slices.ContainsFunc(r.Values, has) || !listed && !c.Cluster.WithLabelKey(key).Empty()
	}
	if met(r.Key) {
		return r, false
	}
	better = r
	if other := advice.OtherKey(r.Key); other != "" && met(other) {
		better.Key = other
		return better, true
	}
	for _, key := range slices.Sorted(maps.Keys(c.Cluster.NodeLabels())) {
		if advice.Mistyped(r.Key, key) && met(key) {
			better.Key = key
			return better, true
		}
	}
	// The system's values, such as zones, instance types and hostnames, are alike and mean different things.
	if advice.SetBySystem(r.Key) {
		return r, false
	}
	for value := range c.Cluster.NodeLabels().ByValue(r.Key) {
		mistyped := slices.ContainsFunc(r.Values, func(written string) bool { return advice.Mistyped(written, value) })
		if mistyped && (!found || value < better.Values[0]) {
			better.Values = []string{value}
			found = true
		}
	}
	return better, found
}
