package object

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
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
// A quantity beyond an int64 wraps around, as it does in kube-scheduler and the kubelet.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := make(Amounts, 0, len(list)+1) // room for the count of pods
	for name, quantity := range list {
		value := quantity.Value()
		if name == corev1.ResourceCPU {
			value = quantity.MilliValue()
		}
		builtin := slices.Index(builtinResources, name)
		if builtin >= 0 {
			name = builtinResources[builtin] // strings that share their bytes compare at once
		}
		if value != 0 && (builtin >= 0 || IsScalar(name)) {
			amounts = append(amounts, Amount{name, value})
		}
	}
	slices.SortFunc(amounts, func(a, b Amount) int { return compareResources(a.Name, b.Name) })
	return amounts
}

func compareResources(a, b corev1.ResourceName) int {
	rank := func(name corev1.ResourceName) int {
		if at := slices.Index(builtinResources, name); at >= 0 {
			return at
		}
		return len(builtinResources)
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

// Of returns the amount of one resource.
func (a Amounts) Of(name corev1.ResourceName) int64 {
	const shortList = 16
	if len(a) > shortList {
		at, _ := slices.BinarySearchFunc(a, name, func(amount Amount, name corev1.ResourceName) int {
			return compareResources(amount.Name, name)
		})
		a = a[at:min(at+1, len(a))]
	}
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
		text = append(text, amount.Name...)
		text = append(text, '=')
		text = strconv.AppendInt(text, amount.Value, 10)
		text = append(text, ' ')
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

// usageOf returns what pod holds on a node, with one of "pods": as filters
// count it, and with NonZeroRequests in place of missing requests.
func usageOf(pod *corev1.Pod) (usage, nonZeroUsage Amounts) {
	options := resourcehelper.PodResourcesOptions{
		UseStatusResources: hasResourceStatus(pod),
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}
	requests := resourcehelper.PodRequests(pod, options)
	usage = withPodCount(requests)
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
	nonZeroUsage = withPodCount(resourcehelper.PodRequests(pod, options))
	if slices.Equal(usage, nonZeroUsage) {
		return usage, usage // one list takes less memory
	}
	return usage, nonZeroUsage
}

// hasResourceStatus reports whether a trimmed pod's status can change what it
// holds. Reading the status triples the work, and pending pods have none.
func hasResourceStatus(pod *corev1.Pod) bool {
	status := &pod.Status
	entries := len(status.ContainerStatuses) + len(status.InitContainerStatuses) + len(status.Conditions)
	return entries > 0 || status.Resources != nil
}

// RequestsInFull reports whether every container of pod requests CPU and
// memory and the pod as a whole requests nothing, so that NonZeroRequests never apply.
func RequestsInFull(pod *corev1.Pod) bool {
	for container := range ContainersOf(pod) {
		_, cpu := container.Resources.Requests[corev1.ResourceCPU]
		_, memory := container.Resources.Requests[corev1.ResourceMemory]
		if !cpu || !memory {
			return false
		}
	}
	return pod.Spec.Resources == nil
}

// withPodCount converts a pod's requests, and adds one of the resource "pods".
func withPodCount(requests corev1.ResourceList) Amounts {
	delete(requests, corev1.ResourcePods)
	return slices.Insert(AmountsOf(requests), 0, Amount{corev1.ResourcePods, 1})
}
