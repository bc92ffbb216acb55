package simulation

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/volumeplan"
	"github.com/berth-sched/berth/internal/kinds"
)

// capacityIndex lists CSIStorageCapacities by their class and by one label that their nodes must have, if any.
type capacityIndex map[classAndLabel][]indexedCapacity

type classAndLabel struct{ class, key, value string }

type indexedCapacity struct {
	key      cluster.Key
	topology labels.Selector
}

func newCapacityIndex(capacities []*storagev1.CSIStorageCapacity) capacityIndex {
	index := capacityIndex{}
	for _, capacity := range capacities {
		topology, err := metav1.LabelSelectorAsSelector(capacity.NodeTopology)
		if err != nil || capacity.NodeTopology == nil {
			continue
		}
		at := classAndLabel{class: capacity.StorageClassName}
		for key, value := range capacity.NodeTopology.MatchLabels {
			if candidate := (classAndLabel{at.class, key, value}); at.key == "" || len(index[candidate]) < len(index[at]) {
				at = candidate
			}
		}
		index[at] = append(index[at], indexedCapacity{kinds.KeyOf(capacity), topology})
	}
	return index
}

// capacityFor returns the largest capacity from which class can make a volume of size on node, or nil.
func (w *world) capacityFor(class *storagev1.StorageClass, size int64, nodeName string) *storagev1.CSIStorageCapacity {
	driver := object.As[*storagev1.CSIDriver](w.engine.Store().Lookup(kinds.CSIDriver, cluster.Key{Name: class.Provisioner}))
	if !volumeplan.PublishesCapacity(driver) {
		return nil
	}
	if w.storage.capacities == nil {
		w.storage.capacities = newCapacityIndex(sorted[*storagev1.CSIStorageCapacity](w, kinds.CSIStorageCapacity))
	}
	node := object.As[*corev1.Node](w.engine.Store().Lookup(kinds.Node, cluster.Key{Name: nodeName}))
	candidates := slices.Clone(w.storage.capacities[classAndLabel{class: class.Name}])
	for key, value := range node.Labels {
		candidates = append(candidates, w.storage.capacities[classAndLabel{class.Name, key, value}]...)
	}
	slices.SortFunc(candidates, func(a, b indexedCapacity) int { return cmp.Compare(a.key.String(), b.key.String()) })

	var best cluster.StorageCapacity
	for _, candidate := range candidates {
		obj := object.As[*storagev1.CSIStorageCapacity](w.engine.Store().Lookup(kinds.CSIStorageCapacity, candidate.key))
		capacity := cluster.NewStorageCapacity(obj)
		usable := capacity.MaxVolumeSize >= size && candidate.topology.Matches(labels.Set(node.Labels))
		if usable && (best.Object == nil || capacity.Scored > best.Scored) {
			best = capacity
		}
	}
	return best.Object
}

// useUp publishes what a driver would after making a volume of size, or deleting one if size is negative.
func (w *world) useUp(capacity *storagev1.CSIStorageCapacity, size int64) {
	w.put(lessBy(capacity, size))
}

func lessBy(capacity *storagev1.CSIStorageCapacity, size int64) *storagev1.CSIStorageCapacity {
	if capacity.Capacity == nil {
		return capacity
	}
	before := cluster.NewStorageCapacity(capacity)
	left := max(before.Total-size, 0)
	capacity = capacity.DeepCopy()
	capacity.Capacity = resource.NewQuantity(left, resource.BinarySI)
	// A limit that was above the capacity already does not depend on it.
	lowered := left < before.MaxVolumeSize && before.MaxVolumeSize <= before.Total
	if capacity.MaximumVolumeSize != nil && (lowered || before.MaxVolumeSize == before.Total) {
		capacity.MaximumVolumeSize = capacity.Capacity
	}
	return capacity
}

// nodeSelectorOf writes a capacity's topology as a node selector, which is nil if it selects all nodes.
func nodeSelectorOf(topology *metav1.LabelSelector) *corev1.NodeSelector {
	var requirements []corev1.NodeSelectorRequirement
	add := func(key string, operator corev1.NodeSelectorOperator, values ...string) {
		requirements = append(requirements, corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values})
	}
	for _, key := range slices.Sorted(maps.Keys(topology.MatchLabels)) {
		add(key, corev1.NodeSelectorOpIn, topology.MatchLabels[key])
	}
	for _, expression := range topology.MatchExpressions {
		add(expression.Key, corev1.NodeSelectorOperator(expression.Operator), expression.Values...)
	}
	if len(requirements) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}
}
