// Package features keeps pods off nodes that do not declare the features they need.
package features

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features/usernamespaceshostnetwork"
	"k8s.io/component-helpers/nodedeclaredfeatures/features/volumebindmountoptions"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Rule is NodeDeclaredFeatures.
type Rule struct{ features *feature.Features }

// New returns the rule, which has no arguments.
func New(config rule.Config) (rule.Rule, error) { return Rule{config.Features}, nil }

// Name implements rule.Rule.
func (Rule) Name() string { return "NodeDeclaredFeatures" }

var schedulerVersion = version.MustParse(feature.Newest)

// needs lists the features that a node must declare to run pod.
func (r Rule) needs(pod *object.PendingPod) []string {
	if !r.features.NodeDeclaredFeatures {
		return nil
	}
	// These fail only without a version, or for a set from another framework.
	framework := nodedeclaredfeatures.DefaultFramework
	set, _ := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Object.Spec}, schedulerVersion)
	names, _ := framework.Unmap(set)
	return slices.DeleteFunc(names, func(name string) bool {
		return name == usernamespaceshostnetwork.UserNamespacesHostNetworkSupport &&
			!r.features.InfersHostNetworkUserNamespaces ||
			name == volumebindmountoptions.VolumeBindMountOptionsFeatureName && !r.features.InfersBindMountOptions
	})
}

// missingOn lists the features that pod needs and node does not declare.
func (r Rule) missingOn(node *corev1.Node, pod *object.PendingPod) []string {
	return slices.DeleteFunc(r.needs(pod), func(name string) bool {
		return slices.Contains(node.Status.DeclaredFeatures, name)
	})
}

// Filter implements rule.Filter.
func (r Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	for _, name := range r.needs(c.Pod) {
		reason := "node(s) didn't match Pod's required features"
		if r.features.NamesMissingFeatures {
			// With this wording, pods can need only one feature.
			reason = "node declared features check failed - unsatisfied requirements: " + name
		}
		statuses.Keep(c.Expand(c.Cluster.WithProperty(cluster.DeclaresFeature(name))), rule.Unresolvable, reason)
	}
}

// Hint implements rule.QueueingHinter.
func (r Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := e.Nodes()
	if now == nil || was != nil && slices.Equal(was.Status.DeclaredFeatures, now.Status.DeclaredFeatures) {
		return nil
	}
	return rule.When("the node declares the features that the pod needs", func(pod *object.PendingPod) bool {
		return len(r.missingOn(now, pod)) == 0
	})
}

// SelfHint implements rule.SelfHinter.
func (r Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	return prose.If(!slices.Equal(r.needs(was), r.needs(now)), "the pod needs other features now")
}
