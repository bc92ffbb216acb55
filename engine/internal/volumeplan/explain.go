package volumeplan

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// ExplainUnusable names each claim that keeps the pod from every node.
func ExplainUnusable(c *rule.Cycle) (findings []rule.Finding) {
	for _, use := range c.Pod.PVCs {
		claim := c.Cluster.PVC(use.Key)
		var text, advice string
		switch refusal := unusable(c.Pod, use, claim); {
		case claim == nil && use.Ephemeral:
			text, advice = refusal, "look for the controller's error in the pod's events"
		case claim == nil:
			text, advice = "claim "+use.Name+" does not exist", "create claim "+use.Name+" in namespace "+use.Namespace
		case refusal != "":
			text, advice = refusal, "replace claim "+use.Name
		default:
			text, advice = whyUnbound(c.Cluster, claim)
		}
		if text != "" {
			findings = append(findings, rule.Finding{
				Text: text, WholePod: true, Changes: []rule.Change{{Text: advice}},
				Objects: []rule.Ref{{Kind: kinds.PersistentVolumeClaim, Key: use.Key}},
			})
		}
	}
	return findings
}

// whyUnbound explains a claim that waits for something other than a scheduler.
func whyUnbound(c *cluster.Cluster, claim *corev1.PersistentVolumeClaim) (text, advice string) {
	subject, className := "claim "+claim.Name, storagehelpers.GetPersistentVolumeClaimClass(claim)
	switch class, volume := c.ClassOf(claim), claim.Spec.VolumeName; {
	case IsBound(claim), volume == "" && cluster.WaitsForConsumer(class):
		return "", ""
	case volume != "" && c.Volume(volume) == nil:
		return subject + " names volume " + volume + ", which does not exist", "create volume " + volume
	case volume != "":
		return subject + " is not bound to its volume " + volume + " yet", "look for the volume controller's error in the claim's events"
	case className == "":
		return subject + " has no storage class, and no volume is bound to it", "give " + subject + " a storageClassName, or create a volume for it"
	case class == nil:
		return subject + " is unbound, and its StorageClass " + className + " does not exist", "create StorageClass " + className
	case class.Provisioner == storagehelpers.NotSupportedProvisioner:
		return subject + " is unbound, and its StorageClass " + className + " cannot provision", "create a volume of class " + className + " for it"
	default:
		return subject + " waits for " + class.Provisioner + " to provision its volume", "look for the provisioner's error in the claim's events"
	}
}

// ExplainBound names the bound claims whose volumes node cannot reach; see Reaching.
func ExplainBound(c *rule.Cycle, node *cluster.Node, exact bool) (findings []rule.Finding) {
	for _, use := range c.Pod.PVCs {
		claim := c.Cluster.PVC(use.Key)
		if claim == nil || !IsBound(claim) || claim.Status.Phase == corev1.ClaimLost {
			continue
		}
		volume := c.Cluster.Volume(claim.Spec.VolumeName)
		if volume == nil {
			findings = append(findings, rule.Finding{
				Text: fmt.Sprintf("claim %s is bound to volume %s, which does not exist", claim.Name, claim.Spec.VolumeName), WholePod: true,
				Objects: []rule.Ref{rule.RefTo(claim)}, Changes: rule.Advise("restore volume %s, or replace claim %s", claim.Spec.VolumeName, claim.Name),
			})
		} else if !Reaching(c, volume, exact).Has(node.ID) {
			findings = append(findings, outOfReach(c, node, claim, volume))
		}
	}
	return findings
}

func outOfReach(c *rule.Cycle, node *cluster.Node, claim *corev1.PersistentVolumeClaim, volume *cluster.Volume) rule.Finding {
	reached := c.Cluster.Names(Reaching(c, volume, true))
	finding := rule.Finding{
		Text:    fmt.Sprintf("cannot reach volume %s of claim %s", volume.Name, claim.Name),
		Detail:  "only " + prose.List(reached) + " can",
		Objects: []rule.Ref{rule.RefTo(claim), rule.RefTo(volume.PersistentVolume)},
		Changes: rule.Advise("move the data of claim %s to a volume that %s can reach", claim.Name, node.Name),
	}
	if len(reached) == 0 {
		finding.Text, finding.WholePod = "no node can reach volume "+volume.Name+" of claim "+claim.Name, true
		finding.Detail = "its node affinity is " + volume.Reach.Exact.String()
		finding.Changes = rule.Advise("bring back the node of volume %s, or replace claim %s", volume.Name, claim.Name)
	}
	return finding
}

// Pins lists where each claim that has a volume or a selected node allows the pod.
func Pins(c *rule.Cycle, exact bool) (pins []rule.Pin) {
	claims := Of(c)
	for _, claim := range claims.Bound {
		if volume := c.Cluster.Volume(claim.Spec.VolumeName); volume != nil {
			pins = append(pins, rule.Pin{By: "claim " + claim.Name, Nodes: Reaching(c, volume, exact), Storage: true})
		}
	}
	for _, want := range claims.Wants {
		pin := rule.Pin{By: "claim " + want.Claim.Name, Nodes: c.Set(), Storage: true}
		if node := c.Cluster.NodeNamed(want.SelectedNode); node != nil {
			pin.Nodes.Add(node.ID)
		} else if volume := want.setAside(); volume != nil {
			pin.Nodes = Reaching(c, volume, exact)
		}
		pins = append(pins, pin)
	}
	return pins
}
