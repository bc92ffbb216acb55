// Package nodeaffinity applies node selectors and node affinity.
package nodeaffinity

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/prose"
)

// Rule is NodeAffinity.
type Rule struct {
	// The profile adds these to every pod.
	required  selector.Node
	preferred []selector.Preference
	// filters is off in a profile where only PreFilter, which reads node names, rejects.
	filters bool
}

// New configures the rule from NodeAffinityArgs.
func New(config rule.Config) (rule.Rule, error) {
	r := &Rule{}
	r.filters = config.Filters(r.Name())
	args, err := rule.DecodeArgs[configv1.NodeAffinityArgs](config)
	if err != nil || args.AddedAffinity == nil {
		return r, err
	}
	r.required, err = selector.ParseNode(args.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return nil, fmt.Errorf("addedAffinity.requiredDuringSchedulingIgnoredDuringExecution: %w", err)
	}
	r.preferred, err = selector.ParsePreferences(args.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		return nil, fmt.Errorf("addedAffinity.preferredDuringSchedulingIgnoredDuringExecution%w", err)
	}
	return r, nil
}

// Name implements rule.Rule.
func (*Rule) Name() string { return "NodeAffinity" }

// SelectorField implements rule.SelectorReader.
func (*Rule) SelectorField() object.SelectorField { return object.NodeAffinityField }

func affinityOf(pod *object.PendingPod) corev1.NodeAffinity {
	if affinity := pod.Object.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return *affinity.NodeAffinity
	}
	return corev1.NodeAffinity{}
}

// PreFilter implements rule.PreFilter: if every term names nodes, only those count.
func (*Rule) PreFilter(c *rule.Cycle) ([]string, string) {
	required := affinityOf(c.Pod).RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return nil, ""
	}
	var names []string
	for _, term := range required.NodeSelectorTerms {
		named, ok := namesIn(term)
		if !ok {
			return nil, ""
		}
		names = append(names, named...)
	}
	return names, prose.If(len(names) == 0, "pod affinity terms conflict")
}

func namesIn(term corev1.NodeSelectorTerm) (names []string, ok bool) {
	for _, field := range term.MatchFields {
		switch {
		case field.Key != metav1.ObjectNameField || field.Operator != corev1.NodeSelectorOpIn:
		case ok:
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(field.Values, name) })
		default:
			names = slices.Clone(field.Values)
			ok = true
		}
	}
	return names, ok
}

// Filter implements rule.Filter.
func (r *Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	if r.required.Restricted() {
		statuses.Keep(c.Select(r.required), rule.Unresolvable, "node(s) didn't match scheduler-enforced node affinity")
	}
	if c.Pod.Required.Restricted() {
		statuses.Keep(c.Select(c.Pod.Required), rule.Unresolvable, "node(s) didn't match Pod's node affinity/selector")
	}
}

// Score implements rule.Scorer.
func (r *Rule) Score(c *rule.Cycle) rule.Scores {
	terms := slices.Concat(r.preferred, c.Pod.Preferred)
	if len(terms) == 0 {
		return rule.Scores{}
	}
	weights := c.Int64s()
	for _, term := range terms {
		if c.Cancelled() {
			return rule.Scores{}
		}
		for id := range c.Select(term.Nodes).All() {
			weights[id] += int64(term.Weight)
		}
	}
	return c.Normalize(c.Feasible, weights, rule.ShareOfHighest)
}

// Hint implements rule.QueueingHinter.
func (r *Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	if !r.filters {
		return rule.NodeAdded(e)
	}
	if !e.Relabelled() {
		return nil
	}
	matches := func(node *corev1.Node, pod *object.PendingPod) bool {
		return r.required.Matches(node) && pod.Required.Matches(node)
	}
	return rule.NodeAdmits(e, "the node matches the pod's node affinity now", matches)
}

// SelfHint implements rule.SelfHinter.
func (r *Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	if !r.filters && now.NominatedNode != was.NominatedNode {
		return "the pod's nominated node is tried whatever its affinity names"
	}
	return prose.If(was.Required.String() != now.Required.String(), "the pod's node affinity changed")
}
