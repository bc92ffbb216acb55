package podaffinity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
)

const (
	affinityCause     rule.Reason = "PodAffinityUnmet"
	antiAffinityCause rule.Reason = "PodAntiAffinity"
	namespaceLeftOut  rule.Reason = "NamespaceLeftOut"
	labelsLeftOut     rule.Reason = "PodLabelsDiffer"
)

// maxNearMatchParts bounds the terms, and the requirements of each, that are loosened in turn.
const maxNearMatchParts = 4

// nameNearMatch adds to the finding of an affinity that no pod meets a pod that one of its terms nearly matches.
func nameNearMatch(c *rule.Cycle, finding *rule.Finding) {
	terms := c.Pod.Object.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	for i, term := range terms[:min(len(terms), maxNearMatchParts)] {
		if term.LabelSelector == nil || firstMatch(c, term) != nil {
			continue
		}
		anywhere := term
		anywhere.NamespaceSelector = &metav1.LabelSelector{}
		if pod := firstMatch(c, anywhere); pod != nil {
			nameNamespace(c, finding, i, pod)
			return
		}
		if pod, key := withOneLabelOff(c, term); pod != nil {
			has := "lacks the label " + key
			if pod.Labels.Has(key) {
				has = "has " + key + "=" + pod.Labels[key]
			}
			name := c.NamePods([]*object.Pod{pod})
			finding.Cause = labelsLeftOut
			finding.Text += "; " + name + " nearly matches, but " + has
			finding.Objects = rule.PodRefs([]*object.Pod{pod})
			finding.Changes = append(rule.Advise("make the pod's affinity and the label %s of %s agree", key, name),
				finding.Changes...)
			return
		}
	}
}

func nameNamespace(c *rule.Cycle, finding *rule.Finding, at int, match *object.Pod) {
	why := "the term covers only its own namespaces"
	change := rule.Update("add "+match.Namespace+" to the namespaces of the pod's affinity", c.Pod.Object,
		func(pod *corev1.Pod) {
			term := &pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[at]
			if term.NamespaceSelector != nil {
				why = fmt.Sprintf("the namespaceSelector %s leaves out %s",
					metav1.FormatLabelSelector(term.NamespaceSelector), match.Namespace)
			} else if len(term.Namespaces) == 0 {
				why = "the term covers only the pod's own namespace"
				term.Namespaces = []string{pod.Namespace}
			}
			term.Namespaces = append(term.Namespaces, match.Namespace)
		})
	finding.Cause = namespaceLeftOut
	finding.Text += "; " + c.NamePods([]*object.Pod{match}) + " has the labels, but " + why
	finding.Objects = rule.PodRefs([]*object.Pod{match})
	finding.Changes = slices.Insert(finding.Changes, 0, change)
}

// withOneLabelOff returns a pod that meets all of term's requirements but one, and that one's key.
// If there is only one, the pod's value must look like a slip.
func withOneLabelOff(c *rule.Cycle, term corev1.PodAffinityTerm) (*object.Pod, string) {
	all := slices.Clone(term.LabelSelector.MatchExpressions)
	for key, value := range term.LabelSelector.MatchLabels {
		all = append(all, metav1.LabelSelectorRequirement{
			Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value},
		})
	}
	if len(all) > maxNearMatchParts {
		return nil, ""
	}
	var best *object.Pod
	var bestKey string
	for i, r := range all {
		loosened := slices.Delete(slices.Clone(all), i, i+1)
		if len(loosened) == 0 {
			loosened = append(loosened, slipsFor(c, r))
		}
		term.LabelSelector = &metav1.LabelSelector{MatchExpressions: loosened}
		pod := firstMatch(c, term)
		if pod != nil && (best == nil || r.Key > bestKey) {
			best = pod
			bestKey = r.Key
		}
	}
	return best, bestKey
}

// slipsFor requires one of the values in use that look like a slip for one of r's. Pods are
// many and their values few. If there is none, the result does not parse, and so matches nothing.
func slipsFor(c *rule.Cycle, r metav1.LabelSelectorRequirement) metav1.LabelSelectorRequirement {
	slips := metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOpIn}
	for value := range c.Cluster.PodLabelValues(r.Key) {
		if c.Cancelled() {
			break
		}
		if slices.ContainsFunc(r.Values, func(written string) bool { return advice.Mistyped(written, value) }) {
			slips.Values = append(slips.Values, value)
		}
	}
	return slips
}

// firstMatch returns the first by name of the placed pods that term matches.
func firstMatch(c *rule.Cycle, term corev1.PodAffinityTerm) (first *object.Pod) {
	pods, err := selector.ParseAffinityTerm(c.Pod.Namespace, &term)
	if err != nil || c.Cancelled() {
		return nil
	}
	for pod := range c.Cluster.MatchingPods(cluster.PodQuery{Selectors: []*selector.Pod{pods}}) {
		if first == nil || rule.ComparePods(pod, first) < 0 {
			first = pod
		}
	}
	return first
}

// explainRenamedKey is for a required affinity over a label that nodes have under another key.
func explainRenamedKey(c *rule.Cycle) []rule.Finding {
	for _, term := range c.Pod.Terms {
		other := advice.RenamedKey(c, term.TopologyKey)
		if term.Role != object.RequiredAffinity || other == "" {
			continue
		}
		return []rule.Finding{advice.RenamedTopologyKey(c, term.TopologyKey, other, func(pod *corev1.Pod) {
			terms := pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			for i := range terms {
				if terms[i].TopologyKey == term.TopologyKey {
					terms[i].TopologyKey = other
				}
			}
		})}
	}
	return nil
}
