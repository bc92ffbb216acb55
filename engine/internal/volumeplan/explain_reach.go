package volumeplan

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/prose"
)

func outOfReach(
	c *rule.Cycle, node *cluster.Node, claim *corev1.PersistentVolumeClaim, volume *object.Volume,
) rule.Finding {
	reached := c.Cluster.Names(Reaching(c, volume, true))
	finding := rule.Finding{
		Cause:   rule.VolumeOutOfReach,
		Subject: volume.Class,
		Text:    fmt.Sprintf("cannot reach volume %s of claim %s", volume.Name, claim.Name),
		Detail:  "only " + prose.List(reached) + " can",
		Objects: []rule.Ref{rule.RefTo(claim), rule.RefTo(volume.PersistentVolume)},
		Changes: rule.Advise("copy the data of claim %s to a volume that %s can reach", claim.Name, node.Name),
	}
	if len(reached) > 0 {
		return finding
	}
	finding.Cause = rule.NoNodeForVolume
	finding.Text = "no node can reach volume " + volume.Name + " of claim " + claim.Name
	finding.WholePod = true
	finding.Detail = "its node affinity is " + volume.Affinity.Exact.String()
	finding.Changes = rule.Advise("add a node that can reach volume %s", volume.Name)
	affinity := volume.Spec.NodeAffinity
	if affinity != nil && affinity.Required != nil && len(affinity.Required.NodeSelectorTerms) > 0 {
		nameMissingNode(c, node, affinity.Required.NodeSelectorTerms[0], &finding)
	}
	return finding
}

// nameMissingNode says which node a volume with term lacks. A new one would be like model.
func nameMissingNode(c *rule.Cycle, model *cluster.Node, term corev1.NodeSelectorTerm, finding *rule.Finding) {
	listed := slices.DeleteFunc(slices.Concat(term.MatchFields, term.MatchExpressions),
		func(r corev1.NodeSelectorRequirement) bool {
			return r.Operator != corev1.NodeSelectorOpIn || len(r.Values) == 0
		})
	var wanted []string
	for _, r := range listed {
		value := r.Values[0]
		wanted = append(wanted, r.Key+"="+value)
		if namesOneNode(r.Key) {
			finding.Changes = rule.Advise("bring back node %s, which holds the data", value)
			return
		}
		other := advice.OtherKey(r.Key)
		labelled := c.Cluster.Names(c.Expand(c.Cluster.WithLabel(other, value)))
		if len(labelled) > 0 && c.Cluster.WithLabel(r.Key, value).Empty() {
			label := rule.Update("label "+labelled[0]+" "+r.Key+"="+value, c.Cluster.NodeNamed(labelled[0]).Node,
				func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, r.Key, value) })
			finding.Cause = rule.RenamedLabel
			finding.Subject = r.Key
			finding.Text += ", which asks for the label " + r.Key + " that nodes have as " + other
			finding.Changes = append([]rule.Change{label},
				rule.Advise("label every node that has %s=%s with %s too", other, value, r.Key)...)
			return
		}
	}
	if len(listed) > 0 {
		text := "add a node with " + prose.List(wanted)
		if len(listed) == 1 && strings.HasSuffix(listed[0].Key, "/zone") {
			text = "add a node in zone " + listed[0].Values[0] + ", with the label " + listed[0].Key
		}
		finding.Changes = []rule.Change{advice.AddNode(c, text, model, func(node *corev1.Node) {
			for _, r := range listed {
				advice.Relabel(node, r.Key, r.Values[0])
			}
		})}
	}
}

// namesOneNode reports whether the key is a node's name, or what a driver of local volumes has in its place.
func namesOneNode(key string) bool {
	return key == metav1.ObjectNameField || slices.ContainsFunc([]string{"/hostname", "/node", "/nodename", "/nodeid"},
		func(suffix string) bool { return strings.HasSuffix(strings.ToLower(key), suffix) })
}
