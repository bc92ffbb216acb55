package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rules/taints"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/prose"
)

func (w *world) node(name string) (*corev1.Node, error) {
	if node := object.As[*corev1.Node](w.engine.Lookup(kinds.Node, cluster.Key{Name: name})); node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("node %q: %w", name, engine.ErrNotFound)
}

// chooseDrained runs before nodes are added, so that no copy is drained with its model.
func (w *world) chooseDrained(names []string, selector labels.Selector) error {
	for _, name := range names {
		if _, err := w.node(name); err != nil {
			return err
		}
		w.drained.Insert(name)
	}
	if selector == nil {
		return nil
	}
	matched := false
	for _, record := range w.all(kinds.Node) {
		if selector.Matches(labels.Set(record.Object().GetLabels())) {
			matched = true
			w.drained.Insert(record.Name())
		}
	}
	if !matched {
		return fmt.Errorf("nodes with the labels %q: %w", selector, engine.ErrNotFound)
	}
	return nil
}

// drain does what kubectl drain does, and returns the pods that must find another node.
func (w *world) drain() (displaced []*corev1.Pod) {
	for name := range w.drained {
		node := object.As[*corev1.Node](w.engine.Lookup(kinds.Node, cluster.Key{Name: name})).DeepCopy()
		node.Spec.Unschedulable = true
		cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
		node.Spec.Taints = append(node.Spec.Taints, cordon)
		w.put(node)
	}
	var bare []string
	evicted := func(pod *object.Pod) bool { return w.drained.Has(pod.NodeName) && !pod.BelongsToNode() }
	for _, record := range w.pods(evicted) {
		w.delete(record)
		if pod := record.Object().(*corev1.Pod); pod.DeletionTimestamp == nil {
			displaced = append(displaced, pod)
			w.names.Insert(record.Key())
			if len(pod.OwnerReferences) == 0 {
				bare = append(bare, record.Key().String())
			}
		}
	}
	if len(bare) > 0 {
		w.warn("after a real drain, nothing would recreate pods without a controller: %s", prose.List(bare))
	}
	return displaced
}

// addNodes adds copies of the named node as it would be on joining the cluster.
func (w *world) addNodes(count int, like string) (added []string, err error) {
	model, err := w.node(like)
	if err != nil {
		return nil, err
	}
	var daemons []*corev1.Pod
	for _, record := range w.pods(func(pod *object.Pod) bool { return pod.NodeName == like && !pod.Terminating }) {
		if pod := record.Object().(*corev1.Pod); object.IsDaemon(pod) {
			daemons = append(daemons, pod)
		}
	}
	if err := checkPods(count * len(daemons)); err != nil {
		return nil, err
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

	for n := 1; len(added) < count; n++ {
		name := like + "-copy-" + strconv.Itoa(n)
		if w.has(kinds.Node, cluster.Key{Name: name}) {
			continue
		}
		added = append(added, name)
		own := labels.Set{}
		for key := range identity {
			own[key] = name
		}
		w.put(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(model.Labels, own)},
			Spec:       corev1.NodeSpec{Taints: slices.DeleteFunc(slices.Clone(model.Spec.Taints), taints.ReportsCondition)},
			Status: corev1.NodeStatus{
				Allocatable:      model.Status.Allocatable,
				DeclaredFeatures: model.Status.DeclaredFeatures,
			},
		})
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
		for _, daemon := range daemons {
			copied := *daemon
			copied.Name = daemon.Name + "-" + name
			copied.UID = w.newUID()
			copied.CreationTimestamp = youngest
			copied.Spec.NodeName = name
			copied.Spec.Volumes = nil
			w.put(&copied)
		}
	}
	return added, nil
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
