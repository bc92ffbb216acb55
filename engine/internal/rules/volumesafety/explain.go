package volumesafety

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (r Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	findings := slices.Concat(
		volumeplan.ExplainBound(c, node, true),
		r.planner.ExplainUnbound(c, node, r.strictCapacity),
		explainAttached(c, node),
	)
	if len(findings) > 0 {
		return findings
	}
	return r.explainSteering(c, node)
}

// WhyNeverStarts says why the pod could not start on node, if kube-scheduler put it there and chose its volumes.
func WhyNeverStarts(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	plans := volumeplan.NewPlanner(nil, false).Plan(c, node)
	return slices.Concat(
		volumeplan.ExplainBound(c, node, true),
		volumeplan.ExplainPlanned(c, node, plans),
		explainAttached(c, node),
	)
}

func (r Rule) explainSteering(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	findings := r.planner.ExplainUnbound(c, node, true)
	csiNode := []rule.Ref{{Kind: kinds.CSINode, Key: cluster.Key{Name: node.Name}}}
	for _, missing := range r.missingDrivers(c) {
		if missing.nodes.Has(node.ID) {
			findings = append(findings, rule.Finding{
				Cause:   rule.DriverMissing,
				Subject: missing.driver,
				Text:    "does not run the CSI driver " + missing.driver,
				Objects: csiNode,
				Changes: rule.Advise("install %s on %s", missing.driver, node.Name),
			})
		}
	}
	for _, filled := range filledAttachLimits(c) {
		if filled.nodes.Has(node.ID) {
			findings = append(findings, rule.Finding{
				Cause:   rule.AttachLimit,
				Subject: filled.driver,
				Text:    "has too few attach slots for " + filled.driver + ", counting migrated in-tree volumes",
				Objects: csiNode,
				Changes: rule.Advise("wait for the volumes that %s no longer uses to be detached", node.Name),
			})
		}
	}
	for i := range findings {
		findings[i].Text += ", so other nodes are preferred"
	}
	return findings
}

func explainAttached(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	for _, disk := range disksInUse(c) {
		if len(findings) == volumeplan.MaxFindings {
			break
		}
		if c.Expand(holders(c.Cluster, disk)).Has(node.ID) {
			continue
		}
		a := attachmentOf(c, disk)
		findings = append(findings, rule.Finding{
			Cause:   rule.VolumeInUse,
			Text:    "cannot attach " + a.disk + ", which is in use on " + prose.List(c.Cluster.Names(a.nodes)),
			Detail:  "held by " + c.NamePods(a.pods),
			Objects: rule.PodRefs(a.pods),
			Changes: c.ReleaseVolume(a.pods),
		})
	}
	return findings
}

// Pins implements rule.Pinner.
func (Rule) Pins(c *rule.Cycle) []rule.Pin {
	pins := volumeplan.Pins(c, true)
	disks := disksInUse(c)
	for _, disk := range disks[:min(len(disks), volumeplan.MaxFindings)] {
		a := attachmentOf(c, disk)
		pins = append(pins, rule.Pin{By: a.disk + ", in use by " + c.NamePods(a.pods) + ",", Nodes: a.nodes, Storage: true})
	}
	return pins
}

// attachment is a single-node disk of the pod's, with the other pods that use it and their nodes.
type attachment struct {
	disk  string
	nodes nodeset.Set
	pods  []*object.Pod
}

func attachmentOf(c *rule.Cycle, disk object.DiskID) attachment {
	state := c.Cluster
	a := attachment{disk: "the pod's inline disk", nodes: c.Expand(holders(state, disk))}
	for _, use := range c.Pod.PVCs {
		if claim := state.PVC(use.Key); claim != nil && state.DiskOf(claim).SingleNode == disk {
			a.disk = "the disk of claim " + use.Name
		}
	}
	for id := range a.nodes.All() {
		for _, pod := range state.Node(id).Pods {
			if !pod.Terminating && slices.Contains(singleNodeDisks(state, pod), disk) {
				a.pods = append(a.pods, pod)
			}
		}
	}
	return a
}
