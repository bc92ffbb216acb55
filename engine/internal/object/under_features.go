package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/feature"
)

// Under returns the pod as a scheduler with these features reads it when it is the one
// to place. That is nearly always p itself. The result must not be stored in a cluster.
func (p *PendingPod) Under(f *feature.Features) *PendingPod {
	if !p.varies || *f == defaults {
		return p
	}
	read := *p
	pod := *p.Pod
	read.Pod = &pod
	read.varies = false

	pod.Usage, pod.NonZeroUsage = p.UsageUnder(f.Accounting())
	if !f.PodLevelResources && p.Object.Spec.Resources != nil {
		options := resourcehelper.PodResourcesOptions{SkipPodLevelResources: true}
		read.Requests = withPodCount(resourcehelper.PodRequests(p.Object, options))
	}
	read.ComparesTolerations = f.TaintTolerationComparisonOperators
	if !f.MatchLabelKeysInPodTopologySpread {
		read.Spread, _ = parseSpread(p.Object, nil) // p has the errors
	}
	if f.NamespaceSelectorsTryNoLabels {
		pod.Terms = slices.Clone(p.Terms)
		for i, term := range pod.Terms {
			if picksUnlabelledNamespaces(term) {
				widened := *term
				widened.Pods = term.Pods.InEveryNamespace()
				pod.Terms[i] = &widened
			}
		}
	}
	return &read
}

var defaults = feature.Default()

// variesWithFeatures reports whether Under could change anything.
func (p *PendingPod) variesWithFeatures() bool {
	compares := func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpLt || t.Operator == corev1.TolerationOpGt
	}
	hasLabelKeys := func(c SpreadConstraint) bool { return len(c.MatchLabelKeys) > 0 }
	return p.UsageVaries() ||
		slices.ContainsFunc(p.Object.Spec.Tolerations, compares) ||
		slices.ContainsFunc(p.Spread, hasLabelKeys) ||
		slices.ContainsFunc(p.Terms, picksUnlabelledNamespaces)
}

func picksUnlabelledNamespaces(term *Term) bool {
	return term.Pods.ReadsNamespaceLabels() && term.Pods.NamespaceLabels.Matches(labels.Set{})
}
