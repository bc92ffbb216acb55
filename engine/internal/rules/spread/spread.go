// Package spread evens out a group of pods over topology domains.
package spread

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/engine/internal/selector"
)

// Rule is PodTopologySpread.
type Rule struct {
	// defaults apply to pods without constraints that have siblings.
	defaults []corev1.TopologySpreadConstraint
	// systemDefaults says that they are the built-in ones, which also score nodes that lack one of their labels.
	systemDefaults bool
}

// New configures the rule from PodTopologySpreadArgs.
func New(config rule.Config) (rule.Rule, error) {
	args, err := rule.DecodeArgs[configv1.PodTopologySpreadArgs](config)
	if err != nil {
		return nil, err
	}
	switch args.DefaultingType {
	case "", configv1.SystemDefaulting:
		if len(args.DefaultConstraints) > 0 {
			return nil, errors.New("defaultConstraints: need defaultingType List")
		}
		return &Rule{systemDefaults: true, defaults: []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
		}}, nil
	case configv1.ListDefaulting:
		for i, c := range args.DefaultConstraints {
			known := c.WhenUnsatisfiable == corev1.DoNotSchedule || c.WhenUnsatisfiable == corev1.ScheduleAnyway
			if !known || c.MaxSkew < 1 || c.TopologyKey == "" || c.LabelSelector != nil {
				return nil, fmt.Errorf("defaultConstraints[%d]: needs maxSkew above 0, topologyKey and whenUnsatisfiable, "+
					"and no labelSelector", i)
			}
		}
		return &Rule{defaults: args.DefaultConstraints}, nil
	}
	return nil, fmt.Errorf("defaultingType: want System or List, not %q", args.DefaultingType)
}

// Name implements rule.Rule.
func (*Rule) Name() string { return "PodTopologySpread" }

// SelectorField implements rule.SelectorReader.
func (*Rule) SelectorField() object.SelectorField { return object.TopologySpreadField }

// constraint is a hard or soft constraint that applies to the pod at hand.
type constraint object.SpreadConstraint

func (r *Rule) constraints(
	c *cluster.Cluster, pod *object.PendingPod, action corev1.UnsatisfiableConstraintAction,
) []constraint {
	var applying []constraint
	for _, own := range pod.Spread {
		if own.WhenUnsatisfiable == action {
			applying = append(applying, constraint(own))
		}
	}
	if len(pod.Spread) > 0 {
		return applying
	}
	var siblings *selector.Pod
	for i := range r.defaults {
		if r.defaults[i].WhenUnsatisfiable != action {
			continue
		}
		if siblings == nil {
			siblings = c.DefaultSpreadSelector(pod)
			if siblings == nil {
				return nil
			}
		}
		applying = append(applying, constraint{&r.defaults[i], siblings})
	}
	return applying
}

func (k constraint) honoursAffinity() bool {
	return ptr.Deref(k.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor
}

func (k constraint) honoursTaints() bool {
	return ptr.Deref(k.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor
}

func (k constraint) query() cluster.PodQuery {
	return cluster.PodQuery{Selectors: []*selector.Pod{k.Peers}, SkipTerminating: true}
}

// peers counts the constraint's pods on each node. An empty selector counts none.
func (k constraint) peers(c *rule.Cycle) nodeset.Counts {
	counts, _ := k.peerLevels(c)
	return counts
}

// peerLevels is peers with its dense form, if it has one.
func (k constraint) peerLevels(c *rule.Cycle) (nodeset.Counts, *nodeset.Levels) {
	if k.Peers.Labels.Empty() {
		return nodeset.Counts{}, nil
	}
	return c.Cluster.PodLevels(k.query())
}

// counted lends those of nodes whose pods the constraint's policies count.
func (k constraint) counted(c *rule.Cycle, nodes nodeset.Set) nodeset.Set {
	counted := c.Copy(nodes)
	if k.honoursAffinity() && c.Pod.Required.Restricted() {
		counted.Intersect(c.Select(c.Pod.Required))
	}
	if k.honoursTaints() {
		counted.Subtract(taints.Repelling(c))
	}
	return counted
}

// withAllKeys lends the set of nodes that have the label of every constraint.
func withAllKeys(c *rule.Cycle, constraints []constraint) nodeset.Set {
	nodes := c.All()
	for _, k := range constraints {
		nodes.Intersect(c.Expand(c.Cluster.WithLabelKey(k.TopologyKey)))
	}
	return nodes
}
