package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/kinds"
)

// addedNode is a node that joins the cluster.
type addedNode struct {
	*corev1.Node
	// model names the node that it is a copy of, if any.
	model string
}

// copyNodes adds copies of a node as it would be on joining the cluster.
func (w *world) copyNodes(ctx context.Context, req *Request) error {
	if req.AddNodes <= 0 {
		return nil
	}
	like := req.Like
	model, err := w.node(like)
	if err != nil {
		return err
	}
	// A label whose value is the node's name identifies it, whatever its key.
	identity := maps.Clone(model.Labels)
	maps.DeleteFunc(identity, func(_, value string) bool {
		return value != like && value != cmp.Or(model.Labels[corev1.LabelHostname], like)
	})
	csiNode := object.As[*storagev1.CSINode](w.engine.Lookup(kinds.CSINode, cluster.Key{Name: like}))
	capacities := sorted[*storagev1.CSIStorageCapacity](w, kinds.CSIStorageCapacity)
	capacities = slices.DeleteFunc(capacities, func(capacity *storagev1.CSIStorageCapacity) bool {
		return !isLocal(capacity, model, identity)
	})

	wanted := len(w.added) + req.AddNodes
	for n := 1; len(w.added) < wanted; n++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := like + "-copy-" + strconv.Itoa(n)
		if w.has(kinds.Node, cluster.Key{Name: name}) {
			continue
		}
		own := labels.Set{}
		for key := range identity {
			own[key] = name
		}
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(model.Labels, own)},
			Spec:       corev1.NodeSpec{Taints: slices.DeleteFunc(slices.Clone(model.Spec.Taints), taints.ReportsCondition)},
			Status: corev1.NodeStatus{
				Allocatable:      model.Status.Allocatable,
				DeclaredFeatures: model.Status.DeclaredFeatures,
			},
		}
		w.put(node)
		w.added = append(w.added, addedNode{Node: node, model: like})
		if csiNode != nil {
			meta := metav1.ObjectMeta{Name: name, Annotations: csiNode.Annotations}
			w.put(&storagev1.CSINode{ObjectMeta: meta, Spec: csiNode.Spec})
		}
		for _, capacity := range capacities {
			copied := *capacity
			copied.Name = capacity.Name + "-" + name
			copied.NodeTopology = &metav1.LabelSelector{MatchLabels: own}
			w.put(&copied)
		}
	}
	return nil
}

// isLocal reports whether capacity covers node because of the labels that identify it.
func isLocal(capacity *storagev1.CSIStorageCapacity, node *corev1.Node, identity labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(capacity.NodeTopology)
	if err != nil || !selector.Matches(labels.Set(node.Labels)) {
		return false
	}
	another := maps.Clone(node.Labels)
	for key := range identity {
		another[key] = ""
	}
	return !selector.Matches(labels.Set(another))
}
