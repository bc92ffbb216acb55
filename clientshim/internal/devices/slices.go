package devices

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	resourcelisters "k8s.io/client-go/listers/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// The names of the indexes.
const (
	byNode = "berth-node"
	byPool = "berth-pool"
	// byPod has the claims that the scheduler made for a pod's extended resources, by its UID.
	byPod = "berth-pod"
)

// poolKey is unique, since a driver's name has no slash.
func poolKey(driver, pool string) string { return driver + "/" + pool }

func poolOf(slice *resourcev1.ResourceSlice) string {
	return poolKey(slice.Spec.Driver, slice.Spec.Pool.Name)
}

func poolOfSlice(object any) ([]string, error) {
	return []string{poolOf(object.(*resourcev1.ResourceSlice))}, nil
}

// nodeOfSlice files the slices that name no node under "".
func nodeOfSlice(object any) ([]string, error) {
	return []string{ptr.Deref(object.(*resourcev1.ResourceSlice).Spec.NodeName, "")}, nil
}

// appendIndexed appends the objects that an index has under key.
func appendIndexed[T any](list []T, indexer cache.Indexer, index, key string) []T {
	objects, _ := indexer.ByIndex(index, key) // it fails only for an index that does not exist
	for _, object := range objects {
		list = append(list, object.(T))
	}
	return list
}

// sliceIndex finds ResourceSlices by node and by pool, in the scheduler's informer.
type sliceIndex struct {
	stock   fwk.ResourceSliceLister
	watched cache.Indexer
	// taintRules is nil if they are turned off.
	taintRules resourcelisters.DeviceTaintRuleLister
}

// poolsReaching returns the pools with a slice for any of nodes.
func (s sliceIndex) poolsReaching(nodes []*corev1.Node) sets.Set[string] {
	pools := sets.New[string]()
	for _, node := range nodes {
		for _, name := range []string{node.Name, ""} {
			for _, slice := range appendIndexed[*resourcev1.ResourceSlice](nil, s.watched, byNode, name) {
				if mayReach(slice, node) {
					pools.Insert(poolOf(slice))
				}
			}
		}
	}
	return pools
}

// mayReach errs towards yes: the allocator looks again, and reports a broken selector.
func mayReach(slice *resourcev1.ResourceSlice, node *corev1.Node) bool {
	allows := func(name *string, selector *corev1.NodeSelector) bool {
		if selector == nil {
			return ptr.Deref(name, "") == "" || *name == node.Name
		}
		matches, err := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(node)
		return matches || err != nil
	}
	if !ptr.Deref(slice.Spec.PerDeviceNodeSelection, false) {
		return allows(slice.Spec.NodeName, slice.Spec.NodeSelector)
	}
	return slices.ContainsFunc(slice.Spec.Devices, func(device resourcev1.Device) bool {
		return allows(device.NodeName, device.NodeSelector)
	})
}

// of returns every slice of pools. Those for other nodes say whether a pool is complete, and may hold its counters.
func (s sliceIndex) of(pools sets.Set[string]) (found []*resourcev1.ResourceSlice, err error) {
	for pool := range pools {
		found = appendIndexed(found, s.watched, byPool, pool)
	}
	if !s.hasTaintRule(found) {
		return found, nil
	}
	// Only the scheduler's own list has the rules applied.
	all, err := s.stock.ListWithDeviceTaintRules()
	inOtherPool := func(slice *resourcev1.ResourceSlice) bool { return !pools.Has(poolOf(slice)) }
	return slices.DeleteFunc(all, inOtherPool), err
}

// hasTaintRule reports whether a DeviceTaintRule may select a device of these slices.
func (s sliceIndex) hasTaintRule(list []*resourcev1.ResourceSlice) bool {
	if s.taintRules == nil {
		return false
	}
	rules, _ := s.taintRules.List(labels.Everything()) // listing a cache cannot fail
	matches := func(wanted *string, name string) bool { return wanted == nil || *wanted == name }
	for _, rule := range rules {
		selector := rule.Spec.DeviceSelector
		selected := func(slice *resourcev1.ResourceSlice) bool {
			return matches(selector.Driver, slice.Spec.Driver) && matches(selector.Pool, slice.Spec.Pool.Name)
		}
		if selector != nil && slices.ContainsFunc(list, selected) {
			return true
		}
	}
	return false
}
