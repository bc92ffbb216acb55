package parity

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/nvidia"
)

const (
	// nicDriver publishes devices that can be shared, and some that are attached to a network.
	nicDriver = "nic.example.com"
	nicClass  = "nic"
	anyClass  = "any"

	bandwidth resourcev1.QualifiedName = "bandwidth"

	attached        = "example.com/attached"
	attachingFailed = "example.com/failed"
)

var deviceTaintKeys = []string{"example.com/unhealthy", "example.com/draining"}

// deviceFamilies turns to clusters with dynamic resource allocation, where little else refuses nodes.
func (g *generator) deviceFamilies() []family {
	g.devices = true
	g.nodes = min(g.nodes, 70)
	g.running = g.nodes
	g.homes = []string{"default"}
	g.appetite = roomy(map[string]float64{"claims": 0, "ephemeral volumes": 0, "a scheduler at work": 1.5})
	if g.chance(0.2) {
		g.crowded = true
	}
	return []family{
		familyOf(g, 6, 0.9, numbered(global, "n", g.nodes), g.node, g.nodeEdits()...),
		familyOf(g, 2, 0.97, named(global, nvidia.GPUClass, nvidia.MIGClass, nicClass, anyClass), g.deviceClass,
			func(to, from *resourcev1.DeviceClass) { to.Spec = from.Spec }),
		familyOf(g, 14, 0.93, g.sliceNames, g.slice,
			func(to, from *resourcev1.ResourceSlice) { to.Spec = from.Spec }),
		familyOf(g, 3, 0.3, numbered(global, "rule", 2), g.taintRule,
			func(to, from *resourcev1.DeviceTaintRule) { to.Spec = from.Spec }),
		familyOf(g, 10, 0.9, numbered(g.homes, "held", 2*g.nodes), g.heldClaim, claimStatusEdits...),
		familyOf(g, 4, 0.75, numbered(g.homes, "running", g.running), g.runningPod, g.runningPodEdits()...),
		familyOf(g, 6, 1, numbered(g.homes, "waiting", waitingPods), g.waitingPod, append(g.waitingPodEdits(),
			func(to, _ *corev1.Pod) { to.Status.ResourceClaimStatuses = generatedClaims(to) })...),
		familyOf(g, 6, 0.98, g.wantedClaimNames, g.wantedClaim, claimStatusEdits...),
	}
}

func (g *generator) deviceClass(meta metav1.ObjectMeta) *resourcev1.DeviceClass {
	gpus, partitions := nvidia.Classes()
	class := &resourcev1.DeviceClass{ObjectMeta: meta}
	// Stock's scores remember by name which devices a class selects, so those that back gpu select by what never changes.
	switch meta.Name {
	case nvidia.GPUClass:
		class.Spec.Selectors = gpus.Spec.Selectors
		class.Spec.ExtendedResourceName = maybe(g.dice, 0.85, string(gpu))
	case nvidia.MIGClass:
		class.Spec.Selectors = partitions.Spec.Selectors
		class.Spec.ExtendedResourceName = maybe(g.dice, 0.2, string(gpu))
	case nicClass:
		class.Spec.Selectors = nvidia.Selectors(fmt.Sprintf("device.driver == %q", nicDriver))
		class.Spec.ExtendedResourceName = maybe(g.dice, 0.4, string(fpga))
	}
	if g.balancesGPU && meta.Name != nicClass {
		// Stock's NodeResourcesBalancedAllocation panics on a class with selectors.
		class.Spec.ExtendedResourceName = nil
		if meta.Name == anyClass {
			class.Spec.ExtendedResourceName = new(string(gpu))
		}
	}
	return class
}

// sliceNames gives every third node partitioned GPUs, and most others whole ones.
func (g *generator) sliceNames() []types.NamespacedName {
	var names []string
	for i := range g.nodes {
		switch node := fmt.Sprint("n", i); {
		case i%3 == 2:
			names = append(names, node+"-counters", node+"-gpu-0", node+"-gpu-1")
		case i%7 != 6:
			names = append(names, node+"-gpus")
		}
		if i%2 == 1 {
			names = append(names, fmt.Sprint("n", i, "-nics"))
		}
	}
	// Stock's scores never forget whether a node matched a slice's selector.
	if !g.balancesGPU && g.uses("network-attached devices", 1) {
		names = append(names, "fabric-0", "fabric-1", "switch-0")
	}
	return named(global, names...)()
}

func (g *generator) slice(meta metav1.ObjectMeta) *resourcev1.ResourceSlice {
	var slice *resourcev1.ResourceSlice
	switch owner, sort, _ := strings.Cut(meta.Name, "-"); {
	case owner == "fabric":
		slice = g.networkSlice(owner, sort, 2)
	case owner == "switch":
		slice = g.networkSlice(owner, sort, 1)
	case sort == "nics":
		slice = g.nics(owner, "", 1)
		slice.Spec.NodeName = &owner
	case sort == "gpus":
		slice = nvidia.WholeGPUs(owner, pick(g.dice, 1, 2, 4, 4, 6), pick(g.dice, 40, 80))
		if g.chance(0.3) {
			slice.Spec.Devices[0].Capacity = nvidia.WholeGPUs(owner, 1, 24).Spec.Devices[0].Capacity
		}
	default:
		slice = g.partitionedSlice(owner, meta.Name)
	}
	slice.ObjectMeta = meta
	for i := range slice.Spec.Devices {
		g.addOddities(&slice.Spec.Devices[i])
	}
	return slice
}

func (g *generator) partitionedSlice(node, name string) *resourcev1.ResourceSlice {
	pool := nvidia.PartitionedGPUs(node, 2)
	slice := pool[slices.IndexFunc(pool, func(s *resourcev1.ResourceSlice) bool { return s.Name == name })]
	if len(slice.Spec.Devices) > 0 {
		// Stock tries every combination before it gives up.
		slice.Spec.Devices = distinct(g.dice, 4, 6, slice.Spec.Devices...)
		slice.Spec.Devices[0].AllowMultipleAllocations = maybe(g.dice, 0.15, true)
	}
	switch {
	case !g.uses("broken pools", 0.06):
	case g.chance(0.4):
		slice.Spec.Pool.Generation++
	case len(slice.Spec.Devices) == 0:
		slice.Spec.SharedCounters = slice.Spec.SharedCounters[1:]
	default:
		slice.Spec.Devices[0].Name = "gpu-0-mig-1g5gb-0"
		slice.Spec.Devices[0].Attributes = pool[1].Spec.Devices[0].Attributes
		slice.Spec.Devices[0].Attributes["type"] = resourcev1.DeviceAttribute{StringValue: new("mig")}
	}
	return slice
}

func (g *generator) nics(pool, prefix string, slicesInPool int64) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
		Driver: nicDriver,
		Pool:   resourcev1.ResourcePool{Name: pool, Generation: 1, ResourceSliceCount: slicesInPool},
	}}
	for i := range g.between(1, 2) {
		capacity := resourcev1.DeviceCapacity{Value: g.quantity("4G", "10G")}
		device := resourcev1.Device{
			Name: fmt.Sprint("nic", prefix, "-", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"resource.kubernetes.io/pcieRoot": {StringValue: new(pick(g.dice, "pci0000:00", "pci0000:20"))},
				"port":                            {IntValue: new(g.Int64N(2))},
			},
		}
		if g.chance(0.7) {
			device.AllowMultipleAllocations = new(true)
			capacity.RequestPolicy = g.requestPolicy()
		}
		device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{bandwidth: capacity}
		slice.Spec.Devices = append(slice.Spec.Devices, device)
	}
	return slice
}

func (g *generator) requestPolicy() *resourcev1.CapacityRequestPolicy {
	amount := func(text string) *resource.Quantity { return new(resource.MustParse(text)) }
	return pick(g.dice, nil,
		&resourcev1.CapacityRequestPolicy{Default: amount("2G"), ValidValues: []resource.Quantity{*amount("2G"), *amount("4G")}},
		&resourcev1.CapacityRequestPolicy{Default: amount("1G"), ValidRange: &resourcev1.CapacityRequestPolicyRange{
			Min: amount("1G"), Max: amount("4G"), Step: amount("1G"),
		}})
}

// networkSlice is part of a pool that spans nodes.
func (g *generator) networkSlice(pool, part string, slicesInPool int64) *resourcev1.ResourceSlice {
	slice := g.nics(pool, part, slicesInPool)
	spec := &slice.Spec
	if g.uses("broken pools", 0.1) {
		spec.Pool.Generation++
	}
	if g.chance(0.7) {
		spec.NodeName, spec.NodeSelector, spec.AllNodes = g.nodeSelection()
		return slice
	}
	spec.PerDeviceNodeSelection = new(true)
	for i := range spec.Devices {
		device := &spec.Devices[i]
		device.NodeName, device.NodeSelector, device.AllNodes = g.nodeSelection()
	}
	return slice
}

func (g *generator) nodeSelection() (name *string, selector *corev1.NodeSelector, all *bool) {
	switch g.IntN(5) {
	case 0:
		return nil, nil, new(true)
	case 1:
		return new(g.nodeName()), nil, nil
	}
	key := pick(g.dice, rackLabel, corev1.LabelTopologyZone)
	return nil, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{g.nodeLabelValue(key)}},
		},
	}}}, nil
}

func (g *generator) addOddities(device *resourcev1.Device) {
	if g.uses("device taints", 0.12) {
		device.Taints = several(g.dice, 1, 2, g.deviceTaint)
	}
	if g.uses("binding conditions", 0.06) {
		device.BindingConditions = []string{attached}
		device.BindingFailureConditions = []string{attachingFailed}
		device.BindsToNode = maybe(g.dice, 0.5, true)
	}
}

func (g *generator) deviceTaint() resourcev1.DeviceTaint {
	return resourcev1.DeviceTaint{
		Key:   pick(g.dice, deviceTaintKeys...),
		Value: pick(g.dice, "", "x"),
		Effect: pick(g.dice, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute,
			resourcev1.DeviceTaintEffectNone),
	}
}

func (g *generator) taintRule(meta metav1.ObjectMeta) *resourcev1.DeviceTaintRule {
	rule := &resourcev1.DeviceTaintRule{ObjectMeta: meta, Spec: resourcev1.DeviceTaintRuleSpec{Taint: g.deviceTaint()}}
	if g.chance(0.9) {
		rule.Spec.DeviceSelector = &resourcev1.DeviceTaintSelector{
			Driver: maybe(g.dice, 0.7, nvidia.Driver, nicDriver),
			Pool:   maybe(g.dice, 0.6, g.nodeName()),
			Device: maybe(g.dice, 0.6, "gpu-0", "gpu-1", "nic-0"),
		}
	}
	return rule
}

// claimStatusEdits are all that can change in a claim.
var claimStatusEdits = []func(to, from *resourcev1.ResourceClaim){
	func(to, _ *resourcev1.ResourceClaim) { to.Status = resourcev1.ResourceClaimStatus{} },
	func(to, _ *resourcev1.ResourceClaim) { to.Finalizers = []string{resourcev1.Finalizer} },
	func(to, from *resourcev1.ResourceClaim) {
		if to.Status.Allocation == nil {
			to.Status = from.Status
		}
	},
	func(to, _ *resourcev1.ResourceClaim) {
		for i := range to.Status.Devices {
			to.Status.Devices[i].Conditions = []metav1.Condition{{Type: attached, Status: metav1.ConditionTrue}}
		}
	},
}

// heldClaim is another pod's, and takes devices away.
func (g *generator) heldClaim(meta metav1.ObjectMeta) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: meta}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{nvidia.Request("r0", anyClass, 1)}
	g.allocate(claim)
	return claim
}

// allocate gives a claim devices of one slice, whether or not they suit it or are free.
func (g *generator) allocate(claim *resourcev1.ResourceClaim) {
	published := slices.DeleteFunc(all[*resourcev1.ResourceSlice](g.world), func(s *resourcev1.ResourceSlice) bool {
		return len(s.Spec.Devices) == 0
	})
	if len(published) == 0 || len(claim.Spec.Devices.Requests) == 0 {
		return
	}
	slice := pick(g.dice, published...)
	request := claim.Spec.Devices.Requests[0]
	if len(request.FirstAvailable) > 0 {
		request.Name += "/" + pick(g.dice, request.FirstAvailable...).Name
	}
	// The binding timeout ends between these times.
	since := pick(g.dice, epoch, metav1.NewTime(epoch.AddDate(200, 0, 0)))
	allocation := &resourcev1.AllocationResult{AllocationTimestamp: &since, NodeSelector: slice.Spec.NodeSelector}
	if name := slice.Spec.NodeName; name != nil {
		allocation.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{*name}},
			},
		}}}
	}
	for _, device := range distinct(g.dice, 1, pick(g.dice, 1, 1, 2), slice.Spec.Devices...) {
		result := g.allocatedDevice(slice, device)
		result.Request = request.Name
		allocation.Devices.Results = append(allocation.Devices.Results, result)
		if len(result.BindingConditions) > 0 && g.chance(0.7) {
			claim.Status.Devices = append(claim.Status.Devices, resourcev1.AllocatedDeviceStatus{
				Driver: result.Driver, Pool: result.Pool, Device: result.Device,
				Conditions: []metav1.Condition{{
					Type:   pick(g.dice, attached, attachingFailed),
					Status: pick(g.dice, metav1.ConditionTrue, metav1.ConditionFalse),
				}},
			})
		}
	}
	claim.Status.Allocation = allocation
}

func (g *generator) allocatedDevice(
	slice *resourcev1.ResourceSlice, device resourcev1.Device,
) resourcev1.DeviceRequestAllocationResult {
	result := resourcev1.DeviceRequestAllocationResult{
		Driver:      slice.Spec.Driver,
		Pool:        slice.Spec.Pool.Name,
		Device:      device.Name,
		AdminAccess: maybe(g.dice, 0.08, true),
	}
	if len(device.BindingConditions) > 0 || g.uses("binding conditions", 0.2) {
		result.BindingConditions = []string{attached}
		result.BindingFailureConditions = []string{attachingFailed}
	}
	if device.AllowMultipleAllocations != nil {
		result.ShareID = new(types.UID(strconv.Itoa(g.Int())))
		result.ConsumedCapacity = map[resourcev1.QualifiedName]resource.Quantity{}
		for _, name := range slices.Sorted(maps.Keys(device.Capacity)) {
			result.ConsumedCapacity[name] = g.quantity("1G", "2G", "4G")
		}
	}
	return result
}
