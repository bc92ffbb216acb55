package simulation

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/kinds"
)

// addedNode is a node that joins the cluster.
type addedNode struct {
	*corev1.Node
	// model is nil unless the node is a copy.
	model *model
}

// like names the cluster's node that this one is a copy of, if any.
func (n addedNode) like() string {
	if n.model == nil || !n.model.inCluster {
		return ""
	}
	return n.model.Name
}

// copyNodes names each model's copies MODEL-copy-N, passing over the names that are taken.
func (w *world) copyNodes(ctx context.Context, req *Request) error {
	for _, copies := range req.AddNodes {
		m, err := w.modelOf(copies)
		if err != nil {
			return err
		}
		wanted := len(w.added) + copies.Count
		for n := 1; len(w.added) < wanted; n++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			if name := m.Name + "-copy-" + strconv.Itoa(n); !w.has(kinds.Node, cluster.Key{Name: name}) {
				w.addCopy(m, name)
			}
		}
	}
	return nil
}

// addCopy adds a node that is as m would be on joining the cluster.
func (w *world) addCopy(m *model, name string) {
	node := object.NodeLike(m.Node, name, m.identity)
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(m.Spec.Taints), taints.ReportsCondition)
	w.put(node)
	w.added = append(w.added, addedNode{Node: node, model: m})
	if m.csiNode != nil {
		w.put(object.CSINodeLike(m.csiNode, name))
	}
	w.copyPools(m.pools, name)
	topology := &metav1.LabelSelector{MatchLabels: m.labelsOf(name)}
	for _, capacity := range m.capacities {
		copied := *capacity
		copied.Name = capacity.Name + "-" + name
		copied.NodeTopology = topology
		w.put(&copied)
	}
	for _, disk := range m.disks {
		w.put(m.copyOfDisk(disk, name, topology))
	}
}

func (m *model) copyOfDisk(disk *corev1.PersistentVolume, node string, on *metav1.LabelSelector) *corev1.PersistentVolume {
	copied := disk.DeepCopy()
	copied.Name = disk.Name + "-" + node
	copied.Labels = m.relabel(disk.Labels, node)
	copied.ResourceVersion = ""
	copied.DeletionTimestamp = nil
	copied.Spec.ClaimRef = nil
	copied.Status.Phase = corev1.VolumeAvailable
	if copied.Spec.CSI != nil {
		copied.Spec.CSI.VolumeHandle = copied.Name
	}
	copied.Spec.NodeAffinity.Required = nodeSelectorOf(on)
	if copied.Spec.NodeAffinity.Required == nil { // no label identifies the node
		copied.Spec.NodeAffinity.Required = selectorOfNode(node)
	}
	return copied
}

func selectorOfNode(name string) *corev1.NodeSelector {
	byName := corev1.NodeSelectorRequirement{
		Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name},
	}
	return &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{byName}}},
	}
}
