package volumeplan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// MaxFindings is the most PVCs or disks that one explanation names for a node.
const MaxFindings = 20

const (
	claimMissing     rule.Reason = "ClaimMissing"
	claimUnusable    rule.Reason = "ClaimUnusable"
	claimUnbound     rule.Reason = "ClaimUnbound"
	claimListedTwice rule.Reason = "ClaimListedTwice"
	classMissing     rule.Reason = "StorageClassMissing"
	volumeMissing    rule.Reason = "VolumeMissing"
	volumeReleased   rule.Reason = "VolumeReleased"
	volumeTaken      rule.Reason = "VolumeTakenByOtherClaim"
	noFreeVolume     rule.Reason = "NoFreeVolume"
	outsideTopology  rule.Reason = "OutsideAllowedTopologies"
	nodeSelected     rule.Reason = "OtherNodeSelected"
	capacityShort    rule.Reason = "InsufficientStorageCapacity"
)

// ExplainUnusable names each claim that keeps the pod from every node.
func ExplainUnusable(c *rule.Cycle) (findings []rule.Finding) {
	for _, use := range c.Pod.PVCs {
		finding := whyUnusable(c, use)
		if finding.Text == "" {
			continue
		}
		finding.WholePod = true
		finding.Objects = slices.Insert(finding.Objects, 0, rule.Ref{Kind: kinds.PersistentVolumeClaim, Key: use.Key})
		findings = append(findings, finding)
		if len(findings) == MaxFindings {
			break
		}
	}
	return findings
}

func because(cause rule.Reason, text, advice string) rule.Finding {
	return rule.Finding{Cause: cause, Text: text, Changes: []rule.Change{{Text: advice}}}
}

func restore(volume string) string {
	return "create volume " + volume + " again for the same disk, or restore it from a backup"
}

func whyUnusable(c *rule.Cycle, use object.PVCRef) rule.Finding {
	claim := c.Cluster.PVC(use.Key)
	rejection := unusable(c.Pod, use, claim)
	users := slices.Collect(maps.Keys(c.Cluster.PVCUsers(use.Key)))
	switch {
	case claim == nil && use.Ephemeral:
		return because(claimMissing, rejection, "look for the controller's error in the pod's events")
	case claim == nil && len(users) > 0:
		return because(claimMissing, "claim "+use.Name+" is not known, though it is in use by "+c.NamePods(users),
			"see whether the input leaves out claim "+use.Name+", or whether it was deleted by force")
	case claim == nil:
		return because(claimMissing, "claim "+use.Name+" does not exist",
			"create claim "+use.Name+" in namespace "+use.Namespace)
	case rejection == "":
		finding := whyUnbound(c, claim)
		finding.Subject = storagehelpers.GetPersistentVolumeClaimClass(claim)
		return finding
	case claim.Status.Phase == corev1.ClaimLost:
		return because(volumeMissing, rejection, restore(claim.Spec.VolumeName))
	case claim.DeletionTimestamp != nil && claim.Spec.VolumeName != "":
		return because(claimUnusable, rejection, "set the reclaim policy of volume "+claim.Spec.VolumeName+
			" to Retain, and bind a new claim "+use.Name+" to it once the old one is gone")
	case claim.DeletionTimestamp != nil:
		return because(claimUnusable, rejection, "create claim "+use.Name+" again once it is gone")
	default:
		return because(claimUnusable, rejection,
			"rename the pod or its ephemeral volume, since claim "+use.Name+" is another's")
	}
}

// whyUnbound explains a claim that waits for something other than a scheduler.
func whyUnbound(c *rule.Cycle, claim *corev1.PersistentVolumeClaim) rule.Finding {
	subject := "claim " + claim.Name
	className := storagehelpers.GetPersistentVolumeClaimClass(claim)
	class := c.Cluster.ClassOf(claim)
	name := claim.Spec.VolumeName
	volume := c.Cluster.Volume(name)
	var finding rule.Finding
	switch {
	case IsBound(claim), name == "" && cluster.WaitsForConsumer(class):
		return finding
	case name != "" && volume == nil:
		return because(volumeMissing, subject+" names volume "+name+", which does not exist", "create volume "+name)
	case name != "":
		finding = because(claimUnbound, subject+" is not bound to its volume "+name+" yet",
			"look for the volume controller's error in the claim's events")
		nameReleased(claim, []*object.Volume{volume}, &finding)
		return finding
	case className == "":
		finding = because(claimUnbound, subject+" has no storage class, and no volume is bound to it",
			"give "+subject+" a storageClassName, or create a volume for it")
	case class == nil:
		finding = because(classMissing, subject+" is unbound, and its StorageClass "+className+" does not exist",
			"create StorageClass "+className)
	case class.Provisioner == storagehelpers.NotSupportedProvisioner:
		finding = because(claimUnbound, subject+" is unbound, and its StorageClass "+className+" cannot provision",
			"create a volume of class "+className+" for it")
	default:
		return because(claimUnbound, subject+" waits for "+class.Provisioner+" to provision its volume",
			"look for the provisioner's error in the claim's events")
	}
	volumes := unboundOf(c, className)
	if !nameReleased(claim, volumes, &finding) {
		finding.Text = after(finding.Text, wantsOf(claim).nearest(volumes))
	}
	return finding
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
				Cause:    volumeMissing,
				Text:     fmt.Sprintf("claim %s is bound to volume %s, which does not exist", claim.Name, name),
				WholePod: true,
				Objects:  []rule.Ref{rule.RefTo(claim)},
				Changes:  []rule.Change{{Text: restore(name)}},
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
