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
	volumes, refusal := boundVolumes(c)
	if refusal != "" {
		return append(volumeplan.ExplainUnusable(c), volumeplan.ExplainBound(c, node, false)...)
	}
	for _, volume := range volumes {
		for _, label := range zoneLabels {
			if !outside(c, volume, label.key, label.fallback).Has(node.ID) {
				continue
			}
			finding := rule.Finding{
				Text:    fmt.Sprintf("is outside %s=%s, where volume %s of %s is", label.key, volume.Labels[label.key], volume.Name, claimOf(c, volume)),
				Objects: []rule.Ref{rule.RefTo(volume.PersistentVolume)},
				Changes: rule.Advise("label %s with its %s", node.Name, label.key),
			}
			if zone := cmp.Or(node.Labels[label.key], node.Labels[label.fallback]); zone != "" {
				text := fmt.Sprintf("replicate volume %s to %s, and add that to its label", volume.Name, zone)
				finding.Changes = []rule.Change{rule.Update(text, volume.PersistentVolume, func(v *corev1.PersistentVolume) { v.Labels[label.key] += "__" + zone })}
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

// Pins implements rule.Pinner.
func (Rule) Pins(c *rule.Cycle) (pins []rule.Pin) {
	volumes, _ := boundVolumes(c)
	for _, volume := range volumes {
		nodes := c.All()
		for _, label := range zoneLabels {
			nodes.Subtract(outside(c, volume, label.key, label.fallback))
		}
		pins = append(pins, rule.Pin{By: claimOf(c, volume), Nodes: nodes, Storage: true})
	}
	return pins
}

func claimOf(c *rule.Cycle, volume *cluster.Volume) (name string) {
	for _, use := range c.Pod.PVCs {
		if claim := c.Cluster.PVC(use.Key); claim != nil && claim.Spec.VolumeName == volume.Name {
			name = use.Name
		}
	}
	return "claim " + name
}
