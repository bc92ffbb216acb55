package wake

import (
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// A busy scheduler binds hundreds of pods a second. These lists keep each binding
// from becoming a question about every parked pod. A rule that is in neither is
// always asked.
var (
	// blindToPods never read the pods on a node.
	blindToPods = []string{names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodeDeclaredFeatures, names.VolumeZone}
	// deafToArrivals never refuse less because a node has one pod more.
	deafToArrivals = slices.Concat(blindToPods, []string{names.NodeResourcesFit, names.NodePorts, names.VolumeRestrictions, names.VolumeBinding})
)

// onlyBy reports whether the refusal is known to come from none but rules.
func (r Refusal) onlyBy(rules []string) bool {
	return len(r.Rules) > 0 && !slices.ContainsFunc(r.Rules, func(rule string) bool { return !slices.Contains(rules, rule) })
}

func (c Change) concerns(r Refusal) bool { return !c.Arrival || !r.onlyBy(deafToArrivals) }
