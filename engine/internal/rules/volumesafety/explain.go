package volumesafety

import (
	"slices"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/prose"
)

// Explain implements rule.Explainer.
func (r Rule) Explain(c *rule.Cycle, node *cluster.Node) []rule.Finding {
	findings := slices.Concat(volumeplan.ExplainBound(c, node, true), r.planner.ExplainWants(c, node))
	for _, a := range r.attachments(c) {
		if !a.nodes.Has(node.ID) {
			findings = append(findings, rule.Finding{
				Text:    "cannot attach " + a.disk + ", which is in use on " + prose.List(c.Cluster.Names(a.nodes)),
				Detail:  "held by " + c.NamePods(a.holders),
				Objects: rule.PodRefs(a.holders), Changes: c.Stop(a.holders),
			})
		}
	}
	return findings
}

// Pins implements rule.Pinner.
func (r Rule) Pins(c *rule.Cycle) []rule.Pin {
	pins := volumeplan.Pins(c, true)
	for _, a := range r.attachments(c) {
		pins = append(pins, rule.Pin{By: a.disk + ", in use by " + c.NamePods(a.holders) + ",", Nodes: a.nodes, Storage: true})
	}
	return pins
}

// attachment is a single-node disk of the pod's that other pods hold.
type attachment struct {
	disk    string
	nodes   nodeset.Set
	holders []*cluster.Pod
}

func (r Rule) attachments(c *rule.Cycle) (attachments []attachment) {
	state := c.Cluster
	for _, disk := range SingleNodeDisks(state, c.Pod.Pod) {
		a := attachment{disk: "disk " + disk.Handle, nodes: c.Expand(r.holders(state, disk))}
		for _, use := range c.Pod.PVCs {
			if claim := state.PVC(use.Key); claim != nil && state.DiskOf(claim).SingleNode == disk {
				a.disk = "the disk of claim " + use.Name
			}
		}
		for id := range a.nodes.All() {
			for _, pod := range state.Node(id).Pods {
				if !pod.Terminating && slices.Contains(SingleNodeDisks(state, pod), disk) {
					a.holders = append(a.holders, pod)
				}
			}
		}
		if len(a.holders) > 0 {
			attachments = append(attachments, a)
		}
	}
	return attachments
}
