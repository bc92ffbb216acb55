package volumeplan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// MaxFindings is the most PVCs or disks that one explanation names for a node.
const MaxFindings = 20

// ExplainUnusable names each claim that keeps the pod from every node.
func ExplainUnusable(c *rule.Cycle) (findings []rule.Finding) {
	for _, use := range c.Pod.PVCs {
		text, advice := whyUnusable(c, use)
		if text == "" {
			continue
		}
		findings = append(findings, rule.Finding{
			Text:     text,
			WholePod: true,
			Changes:  []rule.Change{{Text: advice}},
			Objects:  []rule.Ref{{Kind: kinds.PersistentVolumeClaim, Key: use.Key}},
		})
		if len(findings) == MaxFindings {
			break
		}
	}
	return findings
}

func whyUnusable(c *rule.Cycle, use object.PVCRef) (text, advice string) {
	claim := c.Cluster.PVC(use.Key)
	rejection := unusable(c.Pod, use, claim)
	switch {
	case claim == nil && use.Ephemeral:
		return rejection, "look for the controller's error in the pod's events"
	case claim == nil:
		return "claim " + use.Name + " does not exist", "create claim " + use.Name + " in namespace " + use.Namespace
	case rejection != "":
		return rejection, "replace claim " + use.Name
	default:
		return whyUnbound(c.Cluster, claim)
	}
}

// whyUnbound explains a claim that waits for something other than a scheduler.
func whyUnbound(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim) (text, advice string) {
	subject := "claim " + claim.Name
	className := storagehelpers.GetPersistentVolumeClaimClass(claim)
	class := c.ClassOf(claim)
	volume := claim.Spec.VolumeName
	switch {
	case IsBound(claim), volume == "" && cluster.WaitsForConsumer(class):
		return "", ""
	case volume != "" && c.Volume(volume) == nil:
		return subject + " names volume " + volume + ", which does not exist",
			"create volume " + volume
	case volume != "":
		return subject + " is not bound to its volume " + volume + " yet",
			"look for the volume controller's error in the claim's events"
	case className == "":
		return subject + " has no storage class, and no volume is bound to it",
			"give " + subject + " a storageClassName, or create a volume for it"
	case class == nil:
		return subject + " is unbound, and its StorageClass " + className + " does not exist",
			"create StorageClass " + className
	case class.Provisioner == storagehelpers.NotSupportedProvisioner:
		return subject + " is unbound, and its StorageClass " + className + " cannot provision",
			"create a volume of class " + className + " for it"
	default:
		return subject + " waits for " + class.Provisioner + " to provision its volume",
			"look for the provisioner's error in the claim's events"
	}
}

// ExplainBound names the bound PVCs whose volumes node cannot reach; see Reaching.
func ExplainBound(c *rule.Cycle, node *cluster.Node, exact bool) (findings []rule.Finding) {
	for _, use := range c.Pod.PVCs {
		if len(findings) == MaxFindings || c.Cancelled() {
			break
		}
		claim := c.Cluster.PVC(use.Key)
		if claim == nil || !IsBound(claim) || claim.Status.Phase == corev1.ClaimLost {
			continue
		}
		name := claim.Spec.VolumeName
		volume := c.Cluster.Volume(name)
		if volume == nil {
			findings = append(findings, rule.Finding{
				Text:     fmt.Sprintf("claim %s is bound to volume %s, which does not exist", claim.Name, name),
				WholePod: true,
				Objects:  []rule.Ref{rule.RefTo(claim)},
				Changes:  rule.Advise("restore volume %s, or replace claim %s", name, claim.Name),
			})
		} else if !reaches(c.Cluster, node, volume, exact) {
			findings = append(findings, outOfReach(c, node, claim, volume))
		}
	}
	return findings
}

// ExplainPlanned names the volumes in plans that node cannot mount. Only a plan that ignores matchFields has any.
func ExplainPlanned(c *rule.Cycle, node *cluster.Node, plans []cluster.ClaimPlan) (findings []rule.Finding) {
	for _, plan := range plans {
		volume := c.Cluster.Volume(plan.Volume)
		if volume != nil && len(findings) < MaxFindings && !volume.Affinity.Exact.Matches(node.Node) {
			claim := c.Cluster.PVC(cluster.Key{Namespace: c.Pod.Namespace, Name: plan.Claim})
			findings = append(findings, outOfReach(c, node, claim, volume))
		}
	}
	return findings
}

func outOfReach(
	c *rule.Cycle, node *cluster.Node, claim *corev1.PersistentVolumeClaim, volume *object.Volume,
) rule.Finding {
	reached := c.Cluster.Names(Reaching(c, volume, true))
	finding := rule.Finding{
		Text:    fmt.Sprintf("cannot reach volume %s of claim %s", volume.Name, claim.Name),
		Detail:  "only " + prose.List(reached) + " can",
		Objects: []rule.Ref{rule.RefTo(claim), rule.RefTo(volume.PersistentVolume)},
		Changes: rule.Advise("move the data of claim %s to a volume that %s can reach", claim.Name, node.Name),
	}
	if len(reached) == 0 {
		finding.Text = "no node can reach volume " + volume.Name + " of claim " + claim.Name
		finding.WholePod = true
		finding.Detail = "its node affinity is " + volume.Affinity.Exact.String()
		finding.Changes = rule.Advise("bring back the node of volume %s, or replace claim %s", volume.Name, claim.Name)
	}
	return finding
}

// Pins lists where each PVC that has a volume or a selected node allows the pod.
func Pins(c *rule.Cycle, exact bool) (pins []rule.Pin) {
	pin := func(claim *corev1.PersistentVolumeClaim, nodes nodeset.Set) {
		pins = append(pins, rule.Pin{By: "claim " + claim.Name, Nodes: nodes, Storage: true})
	}
	pvcs := Of(c)
	for claim, volume := range pvcs.BoundVolumes(c) {
		if volume != nil && volume.HasAffinity() {
			pin(claim, Reaching(c, volume, exact))
		}
	}
	for _, pvc := range pvcs.Unbound {
		if node := c.Cluster.NodeNamed(pvc.SelectedNode); node != nil {
			only := c.Set()
			only.Add(node.ID)
			pin(pvc.Object, only)
		} else if volume := pvc.preBoundVolume(); volume != nil {
			pin(pvc.Object, Reaching(c, volume, exact))
		}
	}
	return pins
}
