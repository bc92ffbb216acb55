// Package nvidia builds objects in the shape that NVIDIA's DRA driver publishes, for tests and benchmarks.
package nvidia

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The driver's names.
const (
	Driver   = "gpu.nvidia.com"
	GPUClass = "gpu.nvidia.com"
	MIGClass = "mig.nvidia.com"
	// Resource is the extended resource that GPUClass backs.
	Resource = "nvidia.com/gpu"
	// ParentUUID is the attribute that partitions of one GPU share.
	ParentUUID resourcev1.FullyQualifiedName = Driver + "/parentUUID"
)

// Classes returns the classes of whole GPUs and of partitions.
func Classes() (gpu, mig *resourcev1.DeviceClass) {
	class := func(name, deviceType string) *resourcev1.DeviceClass {
		expression := fmt.Sprintf("device.driver == %q && %s", Driver, Has("type", deviceType))
		return &resourcev1.DeviceClass{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       resourcev1.DeviceClassSpec{Selectors: Selectors(expression)},
		}
	}
	gpu = class(GPUClass, "gpu")
	gpu.Spec.ExtendedResourceName = new(Resource)
	return gpu, class(MIGClass, "mig")
}

// Has is the expression for devices whose attribute has a value.
func Has(attribute, value string) string {
	return fmt.Sprintf("device.attributes[%q].%s == %q", Driver, attribute, value)
}

// MemoryAtLeast is the expression for devices with that much memory, in GiB.
func MemoryAtLeast(gibibytes int) string {
	return fmt.Sprintf(`device.capacity[%q].memory.compareTo(quantity("%dGi")) >= 0`, Driver, gibibytes)
}

// Selectors wraps CEL expressions.
func Selectors(expressions ...string) []resourcev1.DeviceSelector {
	var selectors []resourcev1.DeviceSelector
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// Request asks for count devices of a class that match all of expressions.
func Request(name, class string, count int64, expressions ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: name, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class,
		Selectors:       Selectors(expressions...),
		AllocationMode:  resourcev1.DeviceAllocationModeExactCount,
		Count:           count,
	}}
}

// WholeGPUs returns the one slice of a node with count GPUs, named gpu-0 and so on, of that many GiB each.
func WholeGPUs(node string, count, gibibytes int) *resourcev1.ResourceSlice {
	slice := newSlice(node, node+"-gpus", 1)
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, gpu(node, i, gibibytes))
	}
	return slice
}

// Profiles are the partitions of a GPU of 40 GiB, which has 8 memory slices and 7 compute slices.
var Profiles = []struct {
	Name            string
	Compute, Memory int
	// Starts are the memory slices at which one can begin.
	Starts []int
}{
	{"1g.5gb", 1, 1, []int{0, 1, 2, 3, 4, 5, 6}},
	{"2g.10gb", 2, 2, []int{0, 2, 4}},
	{"3g.20gb", 3, 4, []int{0, 4}},
	{"7g.40gb", 7, 8, []int{0}},
}

// PartitionedGPUs returns the slices of a node with up to 8 GPUs that are partitioned on demand: one of
// counter sets, and for each GPU one with the whole device and its partitions, such as gpu-0-mig-1g5gb-3.
func PartitionedGPUs(node string, count int) []*resourcev1.ResourceSlice {
	sets := newSlice(node, node+"-counters", count+1)
	all := []*resourcev1.ResourceSlice{sets}
	for i := range count {
		set := fmt.Sprintf("gpu-%d-counter-set", i)
		sets.Spec.SharedCounters = append(sets.Spec.SharedCounters,
			resourcev1.CounterSet{Name: set, Counters: counters(7, 0, 8)})
		whole := gpu(node, i, 40)
		whole.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: set, Counters: counters(7, 0, 8)}}
		slice := newSlice(node, fmt.Sprintf("%s-gpu-%d", node, i), count+1)
		slice.Spec.Devices = append(partitions(node, i, set), whole)
		all = append(all, slice)
	}
	return all
}

func partitions(node string, index int, set string) []resourcev1.Device {
	var devices []resourcev1.Device
	for _, profile := range Profiles {
		for _, start := range profile.Starts {
			device := gpu(node, index, 5*profile.Memory)
			device.Name += fmt.Sprintf("-mig-%dg%dgb-%d", profile.Compute, 5*profile.Memory, start)
			device.Attributes["parentUUID"] = device.Attributes["uuid"]
			delete(device.Attributes, "uuid")
			device.Attributes["type"] = text("mig")
			device.Attributes["profile"] = text(profile.Name)
			device.ConsumesCounters = []resourcev1.DeviceCounterConsumption{
				{CounterSet: set, Counters: counters(profile.Compute, start, profile.Memory)},
			}
			devices = append(devices, device)
		}
	}
	return devices
}

func counters(compute, start, memory int) map[string]resourcev1.Counter {
	counters := map[string]resourcev1.Counter{
		"multiprocessors": {Value: *resource.NewQuantity(14*int64(compute), resource.DecimalSI)},
		"memory":          {Value: inGiB(5 * memory)},
	}
	for i := range memory {
		one := resource.NewQuantity(1, resource.DecimalSI)
		counters[fmt.Sprintf("memory-slice-%d", start+i)] = resourcev1.Counter{Value: *one}
	}
	return counters
}

func newSlice(node, name string, slicesInPool int) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: resourcev1.ResourceSliceSpec{
			Driver:   Driver,
			NodeName: &node,
			Pool:     resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: int64(slicesInPool)},
		},
	}
}

func gpu(node string, index, gibibytes int) resourcev1.Device {
	return resourcev1.Device{
		Name: fmt.Sprintf("gpu-%d", index),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"type":                            text("gpu"),
			"uuid":                            text(fmt.Sprintf("GPU-%s-%d", node, index)),
			"productName":                     text("NVIDIA A100"),
			"brand":                           text("Nvidia"),
			"architecture":                    text("Ampere"),
			"cudaComputeCapability":           {VersionValue: new("8.0.0")},
			"driverVersion":                   {VersionValue: new("580.65.6")},
			"cudaDriverVersion":               {VersionValue: new("13.0.0")},
			"resource.kubernetes.io/pciBusID": text(fmt.Sprintf("0000:%02x:00.0", 16*index)),
			"resource.kubernetes.io/pcieRoot": text(fmt.Sprintf("pci0000:%02x", 32*(index/2))),
		},
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: inGiB(gibibytes)}},
	}
}

func text(value string) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{StringValue: &value}
}

func inGiB(count int) resource.Quantity {
	return *resource.NewQuantity(int64(count)<<30, resource.BinarySI)
}
