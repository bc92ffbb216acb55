package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/engine/internal/nodeset"
)

// Amount is a quantity of one resource: millicores for CPU, else whole units.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Amounts lists non-zero amounts in the order in which kube-scheduler reports
// shortages: pods, CPU, memory, ephemeral storage, then the rest by name.
type Amounts []Amount

var builtinResources = []corev1.ResourceName{
	corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
}

// AmountsOf converts a resource list, leaving out what schedulers do not count.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, 0, len(list)+1) // room for a pod's slot
	for name, quantity := range list {
		value := quantity.Value()
		if name == corev1.ResourceCPU {
			value = quantity.MilliValue()
		}
		if value != 0 && (IsScalar(name) || slices.Contains(builtinResources, name)) {
			amounts = append(amounts, Amount{name, value})
		}
	}
	rank := func(a Amount) uint { return uint(slices.Index(builtinResources, a.Name)) } // -1 sorts last
	slices.SortFunc(amounts, func(a, b Amount) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return amounts
}

// Of returns the amount of one resource.
func (a Amounts) Of(name corev1.ResourceName) int64 {
	for _, amount := range a {
		if amount.Name == name {
			return amount.Value
		}
	}
	return 0
}

// String is equal for equal amounts, and so serves as a key.
func (a Amounts) String() string {
	text := make([]byte, 0, 64)
	for _, amount := range a {
		text = append(append(text, amount.Name...), '=')
		text = append(strconv.AppendInt(text, amount.Value, 10), ' ')
	}
	return string(text)
}

// Bytes estimates the memory of the amounts and of their String.
func (a Amounts) Bytes() int {
	bytes := 0
	for _, amount := range a {
		bytes += 48 + 2*len(amount.Name)
	}
	return bytes
}

// IsScalar reports whether name is a countable resource beyond the built-in ones.
func IsScalar(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) ||
		strings.HasPrefix(string(name), corev1.ResourceAttachableVolumesPrefix)
}

// NonZeroRequests is what scoring assumes of a container that requests no CPU
// or memory, so that such pods do not all land on one node. It is read-only.
var NonZeroRequests = corev1.ResourceList{
	corev1.ResourceCPU:    *resource.NewMilliQuantity(100, resource.DecimalSI),
	corev1.ResourceMemory: *resource.NewQuantity(200<<20, resource.DecimalSI),
}

// usageOf returns what pod holds on a node, its own slot included, both as
// filters count it and with stand-ins for missing requests.
func usageOf(pod *corev1.Pod) (usage, nonZeroUsage Amounts) {
	options := resourcehelper.PodResourcesOptions{
		UseStatusResources: hasResourceStatus(pod),
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}
	requests := resourcehelper.PodRequests(pod, options)
	usage = withSlot(requests)
	if !options.UseStatusResources && RequestsInFull(pod) {
		return usage, usage
	}

	options.NonMissingContainerRequests = NonZeroRequests
	if resourcehelper.IsPodLevelRequestsSet(pod) {
		options.NonMissingContainerRequests = corev1.ResourceList{}
		for name, quantity := range NonZeroRequests {
			if _, set := requests[name]; !set {
				options.NonMissingContainerRequests[name] = quantity
			}
		}
	}
	if nonZeroUsage = withSlot(resourcehelper.PodRequests(pod, options)); slices.Equal(usage, nonZeroUsage) {
		nonZeroUsage = usage
	}
	return usage, nonZeroUsage
}

// hasResourceStatus reports whether a trimmed pod's status can change what it
// holds. Reading the status triples the work, and pending pods have none.
func hasResourceStatus(pod *corev1.Pod) bool {
	status := &pod.Status
	return len(status.ContainerStatuses)+len(status.InitContainerStatuses)+len(status.Conditions) > 0 || status.Resources != nil
}

// RequestsInFull reports whether every container of pod requests CPU and
// memory and the pod as a whole requests nothing, so that no stand-in applies.
func RequestsInFull(pod *corev1.Pod) bool {
	for container := range containersOf(pod) {
		_, cpu := container.Resources.Requests[corev1.ResourceCPU]
		_, memory := container.Resources.Requests[corev1.ResourceMemory]
		if !cpu || !memory {
			return false
		}
	}
	return pod.Spec.Resources == nil
}

func withSlot(requests corev1.ResourceList) Amounts {
	delete(requests, corev1.ResourcePods)
	return slices.Insert(AmountsOf(requests), 0, Amount{corev1.ResourcePods, 1})
}

// Load is how much of one resource a node has, and how much its pods request.
type Load struct {
	Allocatable int64
	Requested   int64
	// NonZeroRequested is Requested with NonZeroRequests for containers that lack one.
	NonZeroRequested int64
}

// Resource holds each node's load of one resource.
type Resource = nodeset.Column[Load]

// noResource stands for the resources that no node has and no placed pod requests.
var noResource Resource

// Resource returns the named resource's column, valid until the next write.
func (c *Cluster) Resource(name corev1.ResourceName) *Resource {
	if column := c.resources[name]; column != nil {
		return column
	}
	return &noResource
}

// addLoad adds change to a node's load of one resource, or takes it away.
// Sums wrap around as kube-scheduler's do, so a removal always undoes its addition.
func (c *Cluster) addLoad(node *Node, name corev1.ResourceName, change Load, add bool) {
	factor := int64(sign(add))
	load := c.resources.At(name, node.ID)
	load.Allocatable += factor * change.Allocatable
	load.Requested += factor * change.Requested
	load.NonZeroRequested += factor * change.NonZeroRequested
	c.resources.Set(name, node.ID, load)
}

func (c *Cluster) indexAllocatable(node *Node, add bool) {
	for _, amount := range AmountsOf(node.Status.Allocatable) {
		c.addLoad(node, amount.Name, Load{Allocatable: amount.Value}, add)
	}
	c.LoadChanges.touch(node.ID)
}

func (c *Cluster) indexUsage(node *Node, pod *Pod, add bool) {
	if slices.Equal(pod.Usage, pod.nonZeroUsage) {
		for _, amount := range pod.Usage {
			c.addLoad(node, amount.Name, Load{Requested: amount.Value, NonZeroRequested: amount.Value}, add)
		}
	} else {
		for _, amount := range pod.Usage {
			c.addLoad(node, amount.Name, Load{Requested: amount.Value}, add)
		}
		for _, amount := range pod.nonZeroUsage {
			c.addLoad(node, amount.Name, Load{NonZeroRequested: amount.Value}, add)
		}
	}
	c.LoadChanges.touch(node.ID)
}
