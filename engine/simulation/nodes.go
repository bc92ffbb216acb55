package simulation

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

func (w *world) node(name string) (*corev1.Node, error) {
	if node := lookup[*corev1.Node](w, kinds.Node, "", name); node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("node %q: %w", name, engine.ErrNotFound)
}

// isTaken reports whether the request drains or removes a node.
func (w *world) isTaken(node string) bool { return w.drained.Has(node) || w.removed[node] != nil }

// chooseNodes finds the nodes to drain and to remove. It runs before nodes are copied,
// so that no copy goes with its model.
func (w *world) chooseNodes(_ context.Context, req *Request) error {
	removed, err := w.selectNodes(req.RemoveNodes, req.RemoveSelector)
	if err != nil {
		return err
	}
	for _, node := range removed {
		w.removed[node.Name] = node
	}
	drained, err := w.selectNodes(req.DrainNodes, req.DrainSelector)
	if err != nil {
		return err
	}
	for _, node := range drained {
		if w.removed[node.Name] == nil {
			w.drained.Insert(node.Name)
		}
	}
	w.findDisplaced()
	return nil
}

func (w *world) selectNodes(names []string, selector labels.Selector) ([]*corev1.Node, error) {
	var nodes []*corev1.Node
	if selector != nil {
		nodes = sortedWhere(w, kinds.Node, func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) })
		if len(nodes) == 0 {
			return nil, fmt.Errorf("nodes with the labels %q: %w", selector, engine.ErrNotFound)
		}
	}
	for _, name := range names {
		node, err := w.node(name)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// takeNodes deletes the removed nodes, and cordons the drained ones.
func (w *world) takeNodes(context.Context, *Request) error {
	for name := range w.removed {
		w.delete(kinds.Node, cluster.Key{Name: name})
	}
	for name := range w.drained {
		node := *lookup[*corev1.Node](w, kinds.Node, "", name)
		node.Spec.Unschedulable = true
		cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
		node.Spec.Taints = append(slices.Clip(node.Spec.Taints), cordon)
		w.put(&node)
	}
	return nil
}

// remainingNodes names the nodes that are not drained, if any is.
func (w *world) remainingNodes() []string {
	if w.remaining == nil && len(w.drained) > 0 {
		w.remaining = []string{}
		w.engine.Store().Select(kinds.Node, func(record object.Record) bool {
			if name := record.Name(); !w.drained.Has(name) {
				w.remaining = append(w.remaining, name)
			}
			return false
		})
	}
	return w.remaining
}
