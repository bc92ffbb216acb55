package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// model is a node to copy, with what belongs to it alone.
type model struct {
	*corev1.Node
	// inCluster is false for a model from a file.
	inCluster bool
	// identity has the keys of the labels that tell it from other nodes.
	identity []string

	csiNode *storagev1.CSINode
	// capacities are as large as they would be without the node's volumes.
	capacities []*storagev1.CSIStorageCapacity
	// disks are the volumes that the node came with, bound or not.
	disks []*corev1.PersistentVolume
	// pools hold its devices.
	pools [][]*resourcev1.ResourceSlice
}

type modelKey struct {
	like string
	from *Manifests
}

// modelOf returns the model of copies.
func (w *world) modelOf(copies Copies) (*model, error) {
	key := modelKey{copies.Like, copies.From}
	if m := w.models[key]; m != nil {
		return m, nil
	}
	source := w
	name := copies.Like
	if copies.From != nil {
		source = newWorld(engine.New())
		for _, obj := range copies.From.objects {
			source.put(obj)
		}
		nodes := copies.From.find(kinds.Node)
		if name == "" && len(nodes) != 1 {
			return nil, fmt.Errorf("%w: a model's objects must have one Node, and these have %d", ErrRequest, len(nodes))
		}
		if name == "" {
			name = nodes[0].Name
		}
	}
	node, err := source.node(name)
	if err != nil {
		return nil, err
	}
	w.models[key] = w.readModel(source, node)
	return w.models[key], nil
}

// readModel finds what belongs to node in source, which is w itself or holds the objects of a file.
func (w *world) readModel(source *world, node *corev1.Node) *model {
	m := &model{Node: node, inCluster: source == w, identity: object.IdentityOf(node)}
	if !m.inCluster && node.Labels[corev1.LabelHostname] == "" {
		m.identity = append(m.identity, corev1.LabelHostname) // every kubelet sets it
	}
	m.csiNode = lookup[*storagev1.CSINode](source, kinds.CSINode, "", node.Name)
	m.pools = localPools(source.engine, node.Name)

	provisioned := map[string]int64{}
	for _, volume := range m.localVolumes(source) {
		class := cmp.Or(source.class(volume.Class), w.class(volume.Class))
		if class != nil && class.Provisioner != storagehelpers.NotSupportedProvisioner && volume.Spec.ClaimRef != nil {
			provisioned[volume.Class] += volume.Size
		} else {
			m.disks = append(m.disks, volume.PersistentVolume)
		}
	}
	m.capacities = sortedWhere(source, kinds.CSIStorageCapacity, m.ownsCapacity)
	pools := map[string]int64{}
	for _, capacity := range m.capacities {
		pools[capacity.StorageClassName]++
	}
	for i, capacity := range m.capacities {
		// Nothing says which of a class's pools a volume came from, so they share alike.
		class := capacity.StorageClassName
		m.capacities[i] = lessBy(capacity, -provisioned[class]/pools[class])
	}
	return m
}

// labelsOf returns the labels that identify a copy.
func (m *model) labelsOf(name string) labels.Set {
	own := labels.Set{}
	for _, key := range m.identity {
		own[key] = name
	}
	return own
}

// anonymous is the node without what identifies it.
func (m *model) anonymous() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(m.Labels, m.labelsOf(""))}}
}

// ownsCapacity reports whether capacity covers the node because of the labels that identify it.
func (m *model) ownsCapacity(capacity *storagev1.CSIStorageCapacity) bool {
	topology, err := metav1.LabelSelectorAsSelector(capacity.NodeTopology)
	return err == nil && topology.Matches(labels.Set(m.Labels)) && !topology.Matches(labels.Set(m.anonymous().Labels))
}

// localVolumes returns the volumes that only the node reaches, in order of name.
func (m *model) localVolumes(source *world) (volumes []*object.Volume) {
	anonymous := m.anonymous()
	records := source.engine.Store().Select(kinds.PersistentVolume, func(record object.Record) bool {
		affinity := record.Volume().Affinity.Exact
		return affinity.Matches(m.Node) && !affinity.Matches(anonymous)
	})
	slices.SortFunc(records, byKey)
	for _, record := range records {
		volume := record.Volume()
		shares := func(other *corev1.Node) bool { return other.Name != m.Name && volume.Affinity.Exact.Matches(other) }
		if len(sortedWhere(source, kinds.Node, shares)) == 0 {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// relabel returns an object's labels, with a copy's name where they held the model's.
func (m *model) relabel(set map[string]string, name string) map[string]string {
	set = maps.Clone(set)
	for _, key := range m.identity {
		if _, has := set[key]; has {
			set[key] = name
		}
	}
	return set
}
