// Package devices lets kube-scheduler's DynamicResources plugin judge one node cheaply.
//
// That plugin is the only allocator of record: it chooses the devices on the service's
// node, reserves them and writes them, just as in the standby's cycles. But its PreFilter
// copies every allocation and groups every slice of the cluster. So it is given a Manager
// that can show it only the pools that reach the node.
package devices

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Manager stands in front of the scheduler's fwk.SharedDRAManager, and hides nothing until it is focused.
// A nil Manager is for a scheduler without dynamic resource allocation, where no pod has claims.
type Manager struct {
	fwk.SharedDRAManager
	claims *claimTracker
	slices sliceIndex
	// focus belongs to the scheduling goroutine, which alone lists claims and slices.
	focus      focus
	neverFocus bool
}

// focus is a pod and the only nodes that it will be tried on. The zero value shows everything.
type focus struct {
	pod   *corev1.Pod
	nodes []*corev1.Node
	// pools reach those nodes. They are found once, so that no slice is shown without its allocations.
	pools sets.Set[string]
}

// NewManager must be called before the first cycle. It calls onWrite with
// the new resourceVersion of each claim that the scheduler writes.
func NewManager(
	stock fwk.SharedDRAManager, factory informers.SharedInformerFactory, onWrite func(version string),
) (*Manager, error) {
	api := factory.Resource().V1()
	claims := api.ResourceClaims().Informer()
	if err := claims.AddIndexers(claimIndexers()); err != nil {
		return nil, err
	}
	slices := api.ResourceSlices().Informer()
	if err := slices.AddIndexers(cache.Indexers{byNode: nodeOfSlice, byPool: poolOfSlice}); err != nil {
		return nil, err
	}

	m := &Manager{SharedDRAManager: stock}
	m.claims = newClaimTracker(stock.ResourceClaims(), claims.GetIndexer(), onWrite)
	m.slices = sliceIndex{stock: stock.ResourceSlices(), watched: slices.GetIndexer()}
	if utilfeature.DefaultFeatureGate.Enabled(features.DRADeviceTaintRules) {
		m.slices.taintRules = api.DeviceTaintRules().Lister()
	}
	return m, nil
}

// Install makes a profile's plugin use m. kube-scheduler has no option for that,
// so the plugin is built again in place, before anything has run it.
func (m *Manager) Install(
	ctx context.Context, plugin *dynamicresources.DynamicResources, args runtime.Object, profile fwk.Handle,
) error {
	// The plugin names an index after its profile, and the first one has taken that name.
	h := &handle{Handle: profile, manager: m, profileName: profile.ProfileName() + "/berth"}
	rebuilt, err := dynamicresources.New(ctx, args, h, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return fmt.Errorf("profile %q: %w", profile.ProfileName(), err)
	}
	h.profileName = profile.ProfileName()
	*plugin = *rebuilt.(*dynamicresources.DynamicResources)
	return nil
}

type handle struct {
	fwk.Handle
	manager     *Manager
	profileName string
}

func (h *handle) SharedDRAManager() fwk.SharedDRAManager { return h.manager }

func (h *handle) ProfileName() string { return h.profileName }

// Focus shows only what bears on pod and nodes, until Unfocus. What PreFilter
// computes meanwhile is right for those nodes, and must be used for no other.
func (m *Manager) Focus(pod *corev1.Pod, nodes ...*corev1.Node) {
	if m != nil && !m.neverFocus {
		m.focus = focus{pod: pod, nodes: nodes}
	}
}

// NeverFocus is for a scheduler in which not every allocation passes through m.
func (m *Manager) NeverFocus() { m.neverFocus = true }

// Unfocus shows the whole cluster again.
func (m *Manager) Unfocus() { m.Focus(nil) }

// ResourceClaims implements fwk.SharedDRAManager.
func (m *Manager) ResourceClaims() fwk.ResourceClaimTracker { return focusedClaims{m.claims, m} }

// ResourceSlices implements fwk.SharedDRAManager.
func (m *Manager) ResourceSlices() fwk.ResourceSliceLister { return m }

// ListWithDeviceTaintRules implements fwk.ResourceSliceLister.
func (m *Manager) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	if m.focus.pod == nil {
		return m.slices.stock.ListWithDeviceTaintRules()
	}
	return m.slices.of(m.focusedPools())
}

func (m *Manager) focusedPools() sets.Set[string] {
	if m.focus.pools == nil {
		m.focus.pools = m.slices.poolsReaching(m.focus.nodes)
	}
	return m.focus.pools
}

// focusedClaims applies the manager's focus to the calls that would cover the cluster.
type focusedClaims struct {
	*claimTracker
	manager *Manager
}

// List implements fwk.ResourceClaimTracker. The plugin lists claims only to find the pod's for extended resources.
func (f focusedClaims) List() ([]*resourcev1.ResourceClaim, error) {
	if pod := f.manager.focus.pod; pod != nil {
		return f.extendedResourceClaims(pod), nil
	}
	return f.claimTracker.List()
}

// GatherAllocatedState implements fwk.ResourceClaimTracker.
func (f focusedClaims) GatherAllocatedState() (*structured.AllocatedState, error) {
	if f.manager.focus.pod != nil {
		return allocatedStateOf(f.holders(f.manager.focusedPools())), nil
	}
	return f.claimTracker.GatherAllocatedState()
}
