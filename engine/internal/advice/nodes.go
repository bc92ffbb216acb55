package advice

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

// AddNode is the change that adds a node like model, after edit. It has model's drivers
// and DaemonSet pods, and no taints.
func AddNode(c *rule.Cycle, text string, model *cluster.Node, edit func(*corev1.Node)) rule.Change {
	name := model.Name + "-new"
	for c.Cluster.NodeNamed(name) != nil || len(c.Cluster.PodsOn(name)) > 0 {
		name += "er"
	}
	node := object.NodeLike(model.Node, name, object.IdentityOf(model.Node))
	edit(node)

	change := rule.Create(text, node)
	if csiNode := c.Cluster.CSINode(model.Name); csiNode != nil {
		change.Effects = append(change.Effects, rule.Edit{New: object.CSINodeLike(csiNode, name)})
	}
	for _, pod := range model.Pods {
		if pod.Owner().Kind == string(kinds.DaemonSet) {
			change.Effects = append(change.Effects, rule.Edit{New: pod.PlacedOn(name).Record().Object()})
		}
	}
	return change
}

// Relabel sets one of node's labels, and any other that had the same value, as the keys of one zone do.
func Relabel(node *corev1.Node, key, value string) {
	was := node.Labels[key]
	for other, same := range node.Labels {
		if was != "" && same == was {
			node.Labels[other] = value
		}
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
}

// RenamedKey returns the other key of a label that no node has and that some have under that key, or "".
func RenamedKey(c *rule.Cycle, key string) string {
	other := OtherKey(key)
	if other == "" || !c.Cluster.WithLabelKey(key).Empty() || c.Cluster.WithLabelKey(other).Empty() {
		return ""
	}
	return other
}

// RenamedTopologyKey is the finding for a topologyKey that RenamedKey knows as other. rename corrects the pod.
func RenamedTopologyKey(c *rule.Cycle, key, other string, rename func(*corev1.Pod)) rule.Finding {
	return rule.Finding{
		Cause: rule.RenamedLabel, Subject: key, WholePod: true,
		Text:    "no node has the label " + key + ", which the pod uses as a topologyKey; they have it as " + other,
		Changes: []rule.Change{rule.Update("change that topologyKey to "+other, c.Pod.Object, rename)},
	}
}
