package devices

import (
	"cmp"
	"crypto/sha256"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/selector"
)

// PoolID names a pool.
type PoolID struct{ Driver, Name string }

func (id PoolID) String() string { return id.Driver + "/" + id.Name }

// Slice is a parsed ResourceSlice.
type Slice struct {
	*resourcev1.ResourceSlice
	Pool    PoolID
	Devices []Device
	// Reach selects the nodes that the slice has something for: those that match any entry.
	Reach []selector.Node

	verdicts verdictCache
}

// Device is one device of a slice.
type Device struct {
	*resourcev1.Device
	Slice *Slice

	// nodes is set if the slice selects nodes for each device.
	nodes *selector.Node
	// amounts is equal for devices with the same capacity that consume the same, whichever counter sets they draw on.
	amounts digest
}

type digest = [sha256.Size]byte

// NewSlice parses a trimmed slice, which it does not change.
func NewSlice(object *resourcev1.ResourceSlice) *Slice {
	object = withCappedQuantities(object)
	spec := &object.Spec
	s := &Slice{ResourceSlice: object, Pool: PoolID{spec.Driver, spec.Pool.Name}, Devices: make([]Device, len(spec.Devices))}
	perDevice := ptr.Deref(spec.PerDeviceNodeSelection, false)
	if !perDevice {
		s.Reach = []selector.Node{parseReach(spec.NodeName, spec.AllNodes, spec.NodeSelector)}
	}
	for i := range spec.Devices {
		device := &spec.Devices[i]
		s.Devices[i] = Device{Device: device, Slice: s, amounts: digestOfAmounts(device)}
		if perDevice {
			nodes := parseReach(device.NodeName, device.AllNodes, device.NodeSelector)
			s.Devices[i].nodes = &nodes
			s.Reach = append(s.Reach, nodes)
		}
	}
	return s
}

func parseReach(name *string, all *bool, nodes *corev1.NodeSelector) selector.Node {
	switch {
	case ptr.Deref(name, "") != "":
		nodes = onlyNode(*name)
	case ptr.Deref(all, false):
		nodes = nil
	case nodes == nil:
		return selector.NoNode()
	}
	parsed, _ := selector.ParseNode(nodes) // a broken term matches nothing
	return parsed
}

func onlyNode(name string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}},
		},
	}}}
}

func digestOfAmounts(device *resourcev1.Device) digest {
	amounts := resourcev1.Device{Capacity: device.Capacity}
	for _, consumption := range device.ConsumesCounters {
		amounts.ConsumesCounters = append(amounts.ConsumesCounters,
			resourcev1.DeviceCounterConsumption{Counters: consumption.Counters})
	}
	return digestOf(&amounts)
}

func digestOf(message interface{ Marshal() ([]byte, error) }) digest {
	data, _ := message.Marshal() // generated code, which sorts maps and cannot fail
	return sha256.Sum256(data)
}

// CompareSlices orders slices as the allocator tries them: by driver, pool and name.
func CompareSlices(a, b *Slice) int {
	return cmp.Or(cmp.Compare(a.Pool.Driver, b.Pool.Driver), cmp.Compare(a.Pool.Name, b.Pool.Name),
		cmp.Compare(a.Name, b.Name))
}

// String names the device as kube-scheduler does.
func (d *Device) String() string { return d.Slice.Pool.String() + "/" + d.Name }

// Reaches reports whether node, which the device's slice reaches, can use the device.
func (d *Device) Reaches(node *corev1.Node) bool { return d.nodes == nil || d.nodes.Matches(node) }

// lookUp finds an attribute or a capacity. Its name may leave out the domain if that is the driver.
func lookUp[T any](d *Device, values map[resourcev1.QualifiedName]T, name string) (value T, found bool) {
	value, found = values[resourcev1.QualifiedName(name)]
	if found {
		return value, true
	}
	domain, id, _ := strings.Cut(name, "/")
	if domain == d.Slice.Pool.Driver {
		value, found = values[resourcev1.QualifiedName(id)]
	}
	return value, found
}
