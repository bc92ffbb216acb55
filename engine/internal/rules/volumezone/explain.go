package volumezone

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
)

// Explain implements rule.Explainer.
func (Rule) Explain(c *rule.Cycle, node *cluster.Node) (findings []rule.Finding) {
	volumes, rejection := boundVolumes(c)
	if rejection != "" {
		return append(volumeplan.ExplainUnusable(c), volumeplan.ExplainBound(c, node, false)...)
	}
	for _, volume := range volumes {
		for _, label := range zoneLabels {
			if len(findings) == volumeplan.MaxFindings {
				return findings
			}
			if zonesOf(volume, label.key) != nil && outside(c, volume, label).Has(node.ID) {
				findings = append(findings, outsideZone(node, volume, label))
			}
		}
	}
	return findings
}

func outsideZone(node *cluster.Node, volume boundVolume, label zoneLabel) rule.Finding {
	finding := rule.Finding{
		Text: fmt.Sprintf("is outside %s=%s, where volume %s of claim %s is",
			label.key, volume.Labels[label.key], volume.Name, volume.pvc),
		Objects: []rule.Ref{rule.RefTo(volume.PersistentVolume)},
		Changes: rule.Advise("label %s with its %s", node.Name, label.key),
	}
	if zone := cmp.Or(node.Labels[label.key], node.Labels[label.fallback]); zone != "" {
		text := fmt.Sprintf("replicate volume %s to %s, and add that to its label", volume.Name, zone)
		addZone := func(v *corev1.PersistentVolume) { v.Labels[label.key] += "__" + zone }
		finding.Changes = []rule.Change{rule.Update(text, volume.PersistentVolume, addZone)}
	}
	return finding
}

// Pins implements rule.Pinner.
func (Rule) Pins(c *rule.Cycle) (pins []rule.Pin) {
	volumes, _ := boundVolumes(c)
	for _, volume := range volumes {
		nodes := c.All()
		for _, label := range zoneLabels {
			if zonesOf(volume, label.key) != nil {
				nodes.Subtract(outside(c, volume, label))
			}
		}
		pins = append(pins, rule.Pin{By: "claim " + volume.pvc, Nodes: nodes, Storage: true})
	}
	return pins
}
