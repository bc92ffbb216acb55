package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// Unjudged is a rule that lacks an unlisted kind to judge a pod.
type Unjudged struct {
	Rule string
	Kind Kind
	// Partly says that the rule still runs, and may miss a rejection. WithoutUnjudged leaves out any other.
	Partly bool
}

// dependency says which rules read a kind, and for which pods.
type dependency struct {
	kind    kinds.Kind
	matters func(*cluster.Cluster, *PendingPod) bool
	// leftOut are the rules that would reject nodes wrongly without the kind, and partly those that would not.
	leftOut, partly []string
}

var (
	volumeRules = []string{
		"NodeVolumeLimits", "VolumeBinding", "VolumeZone", "VolumeSafety",
		"EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits",
	}
	claimRules   = append([]string{"VolumeRestrictions"}, volumeRules...)
	bindingRules = []string{"VolumeBinding", "VolumeSafety"}
	attachRules  = []string{"NodeVolumeLimits", "VolumeSafety"}
	deviceRule   = []string{"DynamicResources"}
	spreadRule   = []string{"PodTopologySpread"}
)

var dependencies = []dependency{
	{kind: kinds.PersistentVolumeClaim, matters: lacksClaim, leftOut: claimRules},
	{kind: kinds.PersistentVolume, matters: anyClaim(lacksVolume), leftOut: volumeRules},
	{kind: kinds.StorageClass, matters: anyClaim(lacksClass), leftOut: volumeRules},
	{kind: kinds.CSIStorageCapacity, matters: anyClaim(needsCapacity), leftOut: bindingRules},
	{kind: kinds.CSIDriver, matters: hasVolumes, partly: bindingRules},
	{kind: kinds.CSINode, matters: hasVolumes, leftOut: attachRules[:1], partly: attachRules[1:]},
	{kind: kinds.VolumeAttachment, matters: hasVolumes, partly: attachRules},
	{kind: kinds.DeviceClass, matters: mayUseDevices, leftOut: deviceRule},
	{kind: kinds.ResourceClaim, matters: usesDevices, leftOut: deviceRule},
	{kind: kinds.ResourceSlice, matters: usesDevices, leftOut: deviceRule},
	{kind: kinds.DeviceTaintRule, matters: usesDevices, leftOut: deviceRule},
	{kind: kinds.Namespace, matters: selectsNamespaces, leftOut: []string{"InterPodAffinity"}},
	{kind: kinds.Service, matters: anyPod, leftOut: []string{"ServiceAffinity"}},
	{kind: kinds.Service, matters: spreadsByDefault, partly: spreadRule},
	{kind: kinds.ReplicationController, matters: spreadsLike(kinds.ReplicationController), partly: spreadRule},
	{kind: kinds.ReplicaSet, matters: spreadsLike(kinds.ReplicaSet), partly: spreadRule},
	{kind: kinds.StatefulSet, matters: spreadsLike(kinds.StatefulSet), partly: spreadRule},
}

// Unjudged names the rules of q's profile that lack an unlisted kind to judge its pod.
func (in Inspector) Unjudged(q Query) (unjudged []Unjudged) {
	in.engine.read(func(c *cluster.Cluster) { unjudged = unjudgedRules(c, q.Pod) })
	rules := q.Profile.orDefault()
	return slices.DeleteFunc(unjudged, func(u Unjudged) bool { return rules.Rule(u.Rule) == nil })
}

// WithoutUnjudged returns q with a profile that lacks the rules that could reject nodes wrongly for want of
// a kind. It is for answers that people read beside [Inspector.Unjudged], never for placing a real pod.
func (in Inspector) WithoutUnjudged(q Query) Query {
	var leftOut []string
	in.engine.read(func(c *cluster.Cluster) { leftOut = rulesLeftOut(c, q.Pod) })
	if len(leftOut) > 0 {
		rules := q.Profile.orDefault()
		q.Profile = &Profile{Name: rules.Name, rules: rules.Without(leftOut)}
	}
	return q
}

func unjudgedRules(c *cluster.Cluster, pod *PendingPod) (unjudged []Unjudged) {
	if len(c.Unlisted()) == 0 {
		return nil
	}
	for _, d := range dependencies {
		if !slices.Contains(c.Unlisted(), d.kind) || !d.matters(c, pod) {
			continue
		}
		for _, name := range d.leftOut {
			unjudged = append(unjudged, Unjudged{Rule: name, Kind: d.kind})
		}
		for _, name := range d.partly {
			unjudged = append(unjudged, Unjudged{Rule: name, Kind: d.kind, Partly: true})
		}
	}
	return unjudged
}

// rulesLeftOut names the rules that must have no say about pod.
func rulesLeftOut(c *cluster.Cluster, pod *PendingPod) (names []string) {
	for _, unjudged := range unjudgedRules(c, pod) {
		if !unjudged.Partly {
			names = append(names, unjudged.Rule)
		}
	}
	return names
}

func anyPod(*cluster.Cluster, *PendingPod) bool { return true }

func hasVolumes(_ *cluster.Cluster, pod *PendingPod) bool { return pod.HasVolumes() }

// mayUseDevices holds for any extended resource, since a DeviceClass could back it.
func mayUseDevices(_ *cluster.Cluster, pod *PendingPod) bool { return pod.MayUseDevices() }

func usesDevices(c *cluster.Cluster, pod *PendingPod) bool {
	isBacked := func(request object.Amount) bool { return c.BackingClass(request.Name) != nil }
	return len(pod.Object.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Requests, isBacked)
}

func lacksClaim(c *cluster.Cluster, pod *PendingPod) bool {
	return slices.ContainsFunc(pod.PVCs, func(use object.PVCRef) bool { return c.PVC(use.Key) == nil })
}

// anyClaim tests those of a pod's claims that exist.
func anyClaim(test func(*cluster.Cluster, *corev1.PersistentVolumeClaim) bool) func(*cluster.Cluster, *PendingPod) bool {
	return func(c *cluster.Cluster, pod *PendingPod) bool {
		return slices.ContainsFunc(pod.PVCs, func(use object.PVCRef) bool {
			claim := c.PVC(use.Key)
			return claim != nil && test(c, claim)
		})
	}
}

// lacksVolume holds for an unbound claim too, which a free volume might suit.
func lacksVolume(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim) bool {
	return c.Volume(claim.Spec.VolumeName) == nil
}

func lacksClass(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim) bool {
	return !volumeplan.IsBound(claim) && c.ClassOf(claim) == nil
}

func needsCapacity(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim) bool {
	class := c.ClassOf(claim)
	return !volumeplan.IsBound(claim) && class != nil && volumeplan.PublishesCapacity(c.Driver(class.Provisioner))
}

// selectsNamespaces covers the pod's own terms, and those of placed pods that could match it.
func selectsNamespaces(c *cluster.Cluster, pod *PendingPod) bool {
	for placed := range c.CandidateTerms(pod.Pod) {
		if placed.Pods.ReadsNamespaceLabels() && placed.Pods.Labels.Matches(pod.Labels) {
			return true
		}
	}
	return slices.ContainsFunc(pod.Terms, func(term *object.Term) bool { return term.Pods.ReadsNamespaceLabels() })
}

// spreadsByDefault reports whether the pod could get the profile's default constraints.
func spreadsByDefault(_ *cluster.Cluster, pod *PendingPod) bool {
	return len(pod.Labels) > 0 && len(pod.Object.Spec.TopologySpreadConstraints) == 0
}

func spreadsLike(controller kinds.Kind) func(*cluster.Cluster, *PendingPod) bool {
	return func(c *cluster.Cluster, pod *PendingPod) bool {
		return pod.Owner().Kind == string(controller) && spreadsByDefault(c, pod)
	}
}
