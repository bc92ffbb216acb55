package volumesafety

import (
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

const (
	claimNotBound rule.Reason = "ClaimNotBound"
	stillAttached rule.Reason = "VolumeStillAttached"
)

// WhyCannotStart says which of its volumes keep a pod from starting on node, to which it is bound.
// Each finding has a change.
func WhyCannotStart(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	mounted := c.Pod.WithMountedVolumes()
	findings := slices.Concat(unboundClaims(c, mounted), volumeplan.ExplainBound(c, node, true))
	for _, disk := range singleNodeDisks(c.Cluster, mounted) {
		if len(findings) < volumeplan.MaxFindings && needsAttaching(c.Cluster.Driver(disk.Driver)) {
			findings = append(findings, heldElsewhere(c, node, disk)...)
		}
	}
	for _, missing := range (Rule{planner: volumeplan.NewPlanner(nil, true)}).missingDrivers(c) {
		if missing.nodes.Has(node.ID) {
			findings = append(findings, rule.Finding{
				Cause:   rule.DriverMissing,
				Subject: missing.driver,
				Text:    "does not run the CSI driver " + missing.driver,
				Objects: []rule.Ref{{Kind: kinds.CSINode, Key: cluster.Key{Name: node.Name}}},
				Changes: rule.Advise("see why the node plugin of %s has not registered on %s", missing.driver, node.Name),
			})
		}
	}
	return findings[:min(len(findings), volumeplan.MaxFindings)]
}

// unboundClaims passes over missing claims. A scheduler has seen those, so more likely the input lacks them.
func unboundClaims(c *rule.Cycle, pod *object.Pod) (findings []rule.Finding) {
	for _, use := range pod.PVCs {
		if claim := c.Cluster.PVC(use.Key); claim != nil && !volumeplan.IsBound(claim) {
			findings = append(findings, rule.Finding{
				Cause:    claimNotBound,
				Text:     "claim " + claim.Name + " has no volume yet",
				WholePod: true,
				Objects:  []rule.Ref{rule.RefTo(claim)},
				Changes:  rule.Advise("see the events of claim %s; WaitForFirstConsumer needs a pod without nodeName", claim.Name),
			})
		}
	}
	return findings
}

// heldElsewhere has a finding if another node has a single-node disk of the pod's.
func heldElsewhere(c *rule.Cycle, node *cluster.Node, disk object.DiskID) []rule.Finding {
	state := c.Cluster
	name := "the pod's inline disk"
	nodes := c.Expand(holders(state, disk))
	var attachments []*storagev1.VolumeAttachment
	for _, use := range c.Pod.PVCs {
		if claim := state.PVC(use.Key); claim != nil && state.DiskOf(claim).SingleNode == disk {
			name = "the disk of claim " + use.Name
			attachments = state.AttachmentsOf(claim.Spec.VolumeName)
			for _, id := range state.PVCUsers(use.Key) { // terminating ones too
				nodes.Add(id)
			}
		}
	}
	attachedTo := func(node string) bool {
		return slices.ContainsFunc(attachments, func(a *storagev1.VolumeAttachment) bool { return a.Spec.NodeName == node })
	}
	// The attach controller makes no attachment while it sees a conflict.
	if attachedTo(node.Name) {
		return nil
	}

	var users []*object.Pod
	var places []string
	for id := range nodes.Intersect(state.Nodes()).All() {
		for _, pod := range state.Node(id).Pods {
			// Of two pods that have yet to start, the disk is with the one that has an attachment, or else the older.
			started := !state.Lookup(kinds.Pod, pod.Key).Readiness().InPhasePending()
			first := started || attachedTo(pod.NodeName) || len(attachments) == 0 && pod.Created < c.Pod.Created
			if id != node.ID && first && slices.Contains(singleNodeDisks(state, pod), disk) {
				users = append(users, pod)
				places = append(places, pod.NodeName)
			}
		}
	}
	switch {
	case len(users) > 0:
		slices.Sort(places)
		finding := heldBy(c, users)
		finding.Text = "cannot attach " + name + " while it is in use on " + prose.List(slices.Compact(places))
		return []rule.Finding{finding}
	case len(attachments) > 0:
		other := attachments[0]
		return []rule.Finding{{
			Cause:   stillAttached,
			Text:    "cannot attach " + name + " while it is attached to " + other.Spec.NodeName,
			Detail:  "no pod uses it there",
			Objects: []rule.Ref{rule.RefTo(other)},
			Changes: rule.Advise("wait for it to detach, or look for the error in VolumeAttachment %s", other.Name),
		}}
	}
	return nil
}

// heldBy is the finding, but for its text, about a disk that users have on other nodes.
func heldBy(c *rule.Cycle, users []*object.Pod) rule.Finding {
	finding := rule.Finding{Cause: rule.VolumeInUse, Detail: "held by " + c.NamePods(users), Objects: rule.PodRefs(users)}
	staying := slices.DeleteFunc(slices.Clone(users), func(pod *object.Pod) bool { return pod.Terminating })
	workload := rule.WorkloadOf(c.Cluster, c.Pod.Pod)
	isStranger := func(pod *object.Pod) bool { return rule.WorkloadOf(c.Cluster, pod) != workload }
	revision := rule.RevisionLabel(c.Pod.Pod)
	isCurrent := func(pod *object.Pod) bool { return pod.Labels[revision] == c.Pod.Labels[revision] }
	switch {
	case len(staying) == 0:
		finding.Cause = stillAttached
		finding.Changes = rule.Advise("wait for %s to terminate", c.NamePods(users))
	case slices.ContainsFunc(staying, isStranger):
		finding.Changes = rule.Advise("run the pod on the node of %s, by pod affinity, or give it a volume of its own",
			c.NamePods(staying))
	case workload.Kind == kinds.Deployment && !slices.ContainsFunc(staying, isCurrent):
		finding.Cause = rule.OldRevision
		finding.Changes = rule.Advise("give Deployment %s the strategy Recreate, so that the old revision lets go first",
			workload.Name)
	default:
		finding.Changes = rule.Advise("give each replica a claim of its own, as a StatefulSet does, or use ReadWriteMany")
	}
	return finding
}
