package engine

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/devices"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/selector"
	"github.com/berth-sched/berth/internal/kinds"
)

// Resource is something that nodes have and pods use up: a name from status.allocatable, "driver:NAME"
// for the devices of a DRA driver, or "class:NAME" for the storage of a StorageClass.
type Resource string

const (
	driverPrefix = "driver:"
	classPrefix  = "class:"
)

// ResourceType says what a resource is. CPU is in millicores, and memory and storage are in bytes.
type ResourceType uint8

// The types, in the order in which resources are listed.
const (
	CPUResource ResourceType = iota + 1
	MemoryResource
	PodsResource
	DeviceResource
	StorageResource
)

// Type goes by the name alone.
func (r Resource) Type() ResourceType {
	switch name := corev1.ResourceName(r); {
	case name == corev1.ResourceCPU:
		return CPUResource
	case name == corev1.ResourceMemory, strings.HasPrefix(string(r), corev1.ResourceHugePagesPrefix):
		return MemoryResource
	case name == corev1.ResourcePods:
		return PodsResource
	case name == corev1.ResourceEphemeralStorage, strings.HasPrefix(string(r), classPrefix):
		return StorageResource
	default:
		return DeviceResource
	}
}

// rank is the type's, but for huge pages, which come last so that the three that every node has come first.
func (r Resource) rank() ResourceType {
	if strings.HasPrefix(string(r), corev1.ResourceHugePagesPrefix) {
		return StorageResource + 1
	}
	return r.Type()
}

func compareResources(a, b Resource) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a, b))
}

// usage is how much one node has of one resource.
type usage struct {
	resource    Resource
	total, used int64
	// largest is the most that one request could get.
	largest int64
}

func (u usage) free() int64 { return max(u.total-u.used, 0) }

// plus adds amounts without wrapping around, since the API server accepts absurd ones.
func plus(a, b int64) int64 { return a + min(max(b, 0), math.MaxInt64-a) }

// meter measures nodes. It holds the storage and devices that a single node reaches. What
// several share is left out, since it would count once for each.
type meter struct {
	cluster *cluster.Cluster
	local   map[localResource]*usage
	byNode  map[nodeset.ID][]*usage
	scratch nodeset.Scratch
}

type localResource struct {
	node     nodeset.ID
	resource Resource
}

func newMeter(ctx context.Context, c *cluster.Cluster) (*meter, error) {
	m := &meter{cluster: c, local: map[localResource]*usage{}, byNode: map[nodeset.ID][]*usage{}}
	for _, count := range []func(context.Context) error{m.countVolumes, m.countFreeStorage, m.countDevices} {
		if err := count(ctx); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// usages lists the resources that node has, in no order.
func (m *meter) usages(node *cluster.Node) []usage {
	allocatable := object.AmountsOf(node.Status.Allocatable)
	usages := make([]usage, 0, len(allocatable)+len(m.byNode[node.ID]))
	for _, amount := range allocatable {
		// The limits of in-tree volume plugins are no longer read from here.
		if amount.Value < 0 || strings.HasPrefix(string(amount.Name), corev1.ResourceAttachableVolumesPrefix) {
			continue
		}
		u := usage{resource: Resource(amount.Name), total: amount.Value}
		u.used = max(m.cluster.Resource(amount.Name).At(node.ID).Requested, 0)
		u.largest = u.free()
		usages = append(usages, u)
	}
	for _, u := range m.byNode[node.ID] {
		usages = append(usages, *u)
	}
	return usages
}

func (m *meter) localUsage(node nodeset.ID, resource Resource) *usage {
	key := localResource{node, resource}
	if m.local[key] == nil {
		m.local[key] = &usage{resource: resource}
		m.byNode[node] = append(m.byNode[node], m.local[key])
	}
	return m.local[key]
}

// onlyNode returns the node that nodes selects, if that is exactly one.
func (m *meter) onlyNode(nodes selector.Node) (nodeset.ID, bool) {
	if !nodes.Restricted() {
		return 0, false
	}
	m.scratch.Reset(m.cluster.Capacity())
	selected := m.cluster.Select(&m.scratch, nodes)
	id, _ := selected.First()
	return id, selected.Len() == 1
}

// countVolumes counts every local volume as used. countFreeStorage takes the free ones back.
func (m *meter) countVolumes(ctx context.Context) error {
	for record := range m.cluster.Records(kinds.PersistentVolume) {
		if err := ctx.Err(); err != nil {
			return err
		}
		volume := record.Volume()
		if node, isLocal := m.onlyNode(volume.Affinity.Exact); isLocal {
			u := m.localUsage(node, Resource(classPrefix+volume.Class))
			u.total = plus(u.total, volume.Size)
			u.used = u.total
		}
	}
	return nil
}

func (m *meter) countFreeStorage(ctx context.Context) error {
	reach := map[*cluster.TopologySegment]int{}
	for id := range m.cluster.Nodes().All() {
		for _, segment := range m.cluster.Node(id).Segments {
			reach[segment]++
		}
	}
	for id := range m.cluster.Nodes().All() {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, segment := range m.cluster.Node(id).Segments {
			if reach[segment] == 1 && segment.Match != cluster.MatchLabelsOnly {
				m.countSegment(id, segment)
			}
		}
	}
	return nil
}

func (m *meter) countSegment(node nodeset.ID, segment *cluster.TopologySegment) {
	resource := Resource(classPrefix + segment.Class)
	for _, volume := range segment.Volumes {
		if volume.Affinity.Exact.Restricted() {
			u := m.localUsage(node, resource)
			u.used = max(u.used-volume.Size, 0)
			u.largest = max(u.largest, volume.Size)
		}
	}
	// A published capacity is what is left, so it adds to the volumes that were made from it.
	for i, remaining := range segment.Remaining(nil) {
		capacity := segment.Capacities[i]
		if capacity.Object.Capacity != nil {
			u := m.localUsage(node, resource)
			u.total = plus(u.total, capacity.Total)
			u.used = plus(u.used, capacity.Total-remaining)
			u.largest = max(u.largest, min(capacity.MaxVolumeSize, remaining))
		}
	}
}

// countDevices counts a device as used if a claim has any share of it. Each partition is a device.
func (m *meter) countDevices(ctx context.Context) error {
	reach := map[*devices.Slice]int{}
	supplies := map[nodeset.ID]devices.Supply{}
	for id := range m.cluster.Nodes().All() {
		if err := ctx.Err(); err != nil {
			return err
		}
		supply := m.cluster.DeviceSupply(m.cluster.Node(id))
		for _, pool := range supply.Pools {
			supplies[id] = supply
			for _, slice := range pool.Slices {
				reach[slice]++
			}
		}
	}
	mayBeLocal := func(slice *devices.Slice) bool { return reach[slice] == 1 || slice.Spec.PerDeviceNodeSelection != nil }
	isShared := func(pool devices.Reached) bool { return !slices.ContainsFunc(pool.Slices, mayBeLocal) }
	for id, supply := range supplies {
		if err := ctx.Err(); err != nil {
			return err
		}
		supply.Pools = slices.DeleteFunc(supply.Pools, isShared) // or each node would go through all their devices
		for pool, device := range supply.Devices() {
			if reach[device.Slice] == 1 || device.NodeName != nil {
				u := m.localUsage(id, Resource(driverPrefix+pool.ID.Driver))
				u.total++
				u.used += int64(min(len(pool.Holds(device)), 1))
				u.largest = u.free()
			}
		}
	}
	return nil
}

// usageOf returns one of usages, or none of the resource.
func usageOf[Name ~string](usages []usage, name Name) usage {
	at := slices.IndexFunc(usages, func(u usage) bool { return u.resource == Resource(name) })
	if at < 0 {
		return usage{resource: Resource(name)}
	}
	return usages[at]
}
