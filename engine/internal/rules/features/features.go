// Package features keeps pods off nodes that do not declare the features they need.
package features

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

// Rule is NodeDeclaredFeatures.
type Rule struct{}

// Name implements rule.Rule.
func (Rule) Name() string { return "NodeDeclaredFeatures" }

var schedulerVersion = version.MustParse(rule.KubernetesVersion)

// Needs lists the features that a node must declare to run pod.
func Needs(pod *object.PendingPod) []string {
	// These fail only without a version, or for a set from another framework.
	framework := nodedeclaredfeatures.DefaultFramework
	set, _ := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Object.Spec}, schedulerVersion)
	names, _ := framework.Unmap(set)
	return names
}

// missingOn lists the features that pod needs and node does not declare.
func missingOn(node *corev1.Node, pod *object.PendingPod) []string {
	return slices.DeleteFunc(Needs(pod), func(feature string) bool {
		return slices.Contains(node.Status.DeclaredFeatures, feature)
	})
}

// Filter implements rule.Filter.
func (Rule) Filter(c *rule.Cycle, statuses *rule.NodeStatuses) {
	for _, feature := range Needs(c.Pod) {
		statuses.Keep(c.Expand(c.Cluster.WithProperty(cluster.DeclaresFeature(feature))), rule.Unresolvable,
			"node(s) didn't match Pod's required features")
	}
}

// Hint implements rule.QueueingHinter.
func (Rule) Hint(_ *cluster.Cluster, e rule.Event) rule.Hint {
	was, now := e.Nodes()
	if now == nil || was != nil && slices.Equal(was.Status.DeclaredFeatures, now.Status.DeclaredFeatures) {
		return nil
	}
	return rule.When("the node declares the features that the pod needs", func(pod *object.PendingPod) bool {
		return len(missingOn(now, pod)) == 0
	})
}

// SelfHint implements rule.SelfHinter.
func (Rule) SelfHint(_ *cluster.Cluster, was, now *object.PendingPod) string {
	return prose.If(!slices.Equal(Needs(was), Needs(now)), "the pod needs other features now")
}
