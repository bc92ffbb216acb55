package volumezone

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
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
				findings = append(findings, outsideZone(c, node, volume, label))
			}
		}
	}
	return findings
}

func outsideZone(c *rule.Cycle, node *cluster.Node, volume boundVolume, label zoneLabel) rule.Finding {
	place := fmt.Sprintf("%s=%s, where volume %s of claim %s is", label.key, volume.Labels[label.key], volume.Name, volume.pvc)
	finding := rule.Finding{
		Cause:   rule.VolumeOutOfReach,
		Subject: volume.Class,
		Text:    "is outside " + place,
		Objects: []rule.Ref{rule.RefTo(volume.PersistentVolume)},
		Changes: rule.Advise("copy the data of claim %s to a volume that %s can reach", volume.pvc, node.Name),
	}
	switch {
	case cmp.Or(node.Labels[label.key], node.Labels[label.fallback]) == "":
		finding.Changes = rule.Advise("label %s with its %s", node.Name, label.key)
		if other := advice.OtherKey(label.key); slices.Contains(zonesOf(volume, label.key), node.Labels[other]) {
			finding.Cause = rule.RenamedLabel
			finding.Subject = label.key
			finding.Text += "; it has that label only as " + other
		}
	case c.All().Subtract(outside(c, volume, label)).Empty():
		zone := zonesOf(volume, label.key)[0]
		finding.Cause = rule.NoNodeForVolume
		finding.Text = "no node is in " + place
		finding.WholePod = true
		finding.Changes = []rule.Change{advice.AddNode(c, "add a node in "+path.Base(label.key)+" "+zone, node,
			func(n *corev1.Node) { advice.Relabel(n, label.key, zone) })}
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
