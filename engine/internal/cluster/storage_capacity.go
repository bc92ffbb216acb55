package cluster

import (
	"cmp"
	"math"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/selector"
)

// StorageCapacity is a CSIStorageCapacity, parsed.
type StorageCapacity struct {
	Object *storagev1.CSIStorageCapacity
	// MaxVolumeSize is the largest volume that kube-scheduler expects: maximumVolumeSize if set, else capacity.
	// It is negative without either.
	MaxVolumeSize int64
	// Total is the published capacity, and unbounded without one.
	Total int64
	// Scored is the size that scoring compares a PVC with.
	Scored int64
}

// NewStorageCapacity parses object.
func NewStorageCapacity(object *storagev1.CSIStorageCapacity) StorageCapacity {
	parsed := StorageCapacity{Object: object, MaxVolumeSize: -1, Total: math.MaxInt64}
	if object.MaximumVolumeSize != nil {
		parsed.MaxVolumeSize = object.MaximumVolumeSize.Value()
		parsed.Scored = parsed.MaxVolumeSize
	}
	if object.Capacity != nil {
		parsed.Total = object.Capacity.Value()
		parsed.Scored = parsed.Total
		if object.MaximumVolumeSize == nil {
			parsed.MaxVolumeSize = parsed.Total
		}
	}
	return parsed
}

func (c *Cluster) setStorageCapacity(was, now *storagev1.CSIStorageCapacity) {
	// In this order, an update does not close the segment only to open it again.
	c.indexStorageCapacity(now, true)
	c.indexStorageCapacity(was, false)
}

func (c *Cluster) indexStorageCapacity(object *storagev1.CSIStorageCapacity, add bool) {
	if object == nil {
		return
	}
	byName := func(a StorageCapacity, b *storagev1.CSIStorageCapacity) int {
		return cmp.Or(cmp.Compare(a.Object.Name, b.Name), cmp.Compare(a.Object.Namespace, b.Namespace))
	}
	topology := selector.ParseNodeLabels(object.NodeTopology)
	c.editSegment(object.StorageClassName, topology, MatchAlways, func(s *TopologySegment) {
		at, _ := slices.BinarySearchFunc(s.Capacities, object, byName)
		if add {
			s.Capacities = slices.Insert(s.Capacities, at, NewStorageCapacity(object))
			return
		}
		if s.Capacities[at].Object != object {
			at++ // its new version comes first
		}
		s.Capacities = slices.Delete(s.Capacities, at, at+1)
	})
}

// provisioningPVC is a PVC with a selected node, which published capacity does not show yet.
type provisioningPVC struct {
	key   Key
	class string
	size  int64
}

func (c *Cluster) indexProvisioning(nodeName string, pvc provisioningPVC, add bool) {
	putInList(c.provisioningByNode, nodeName, pvc, add)
	node := c.nodesByName[nodeName]
	if node == nil {
		return
	}
	// Only the driver knows which capacity it will use, so the PVC counts in each segment.
	for _, segment := range node.Segments {
		if segment.countProvisioning(pvc, add) {
			c.touchSegment(segment)
		}
	}
}

// countProvisioning reports whether pvc changes what remains of a capacity.
func (s *TopologySegment) countProvisioning(pvc provisioningPVC, add bool) bool {
	if s.Class != pvc.class {
		return false
	}
	if s.provisioning == nil {
		s.provisioning = map[Key]int64{}
	}
	put(s.provisioning, pvc.key, pvc.size, add)
	s.provisioningTotal += int64(sign(add)) * pvc.size
	return len(s.Capacities) > 0
}

// ProvisioningWithout adds up the PVCs that are being provisioned in the segment, apart from the given ones.
func (s *TopologySegment) ProvisioningWithout(pvcs sets.Set[Key]) int64 {
	total := s.provisioningTotal
	for key := range pvcs {
		total -= s.provisioning[key]
	}
	return max(total, 0) // absurd sizes may overflow
}

// Remaining says what the PVCs that are being provisioned, apart from the given ones, leave of each capacity.
// The largest goes first, each to the emptiest capacity that could hold it.
func (s *TopologySegment) Remaining(without sets.Set[Key]) []int64 {
	remaining := make([]int64, len(s.Capacities))
	for i, capacity := range s.Capacities {
		remaining[i] = capacity.Total
	}
	var sizes []int64
	for key, size := range s.provisioning {
		if !without.Has(key) {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	for _, size := range slices.Backward(sizes) {
		best := -1
		for i, capacity := range s.Capacities {
			if capacity.MaxVolumeSize >= size && (best < 0 || remaining[i] > remaining[best]) {
				best = i
			}
		}
		if best >= 0 {
			remaining[best] = max(remaining[best], 0) - size
		}
	}
	return remaining
}
