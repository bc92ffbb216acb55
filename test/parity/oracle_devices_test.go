package parity

import (
	"cmp"
	"context"
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/berth-sched/berth/internal/kinds"
)

// inFlight names each claim that stands for a pending allocation of the claim with its UID.
// It is the one name that stock takes without looking the claim up.
const inFlight = "<extended-resources>"

// stockDevices is stock's own DRA manager, made anew for each state of the world.
type stockDevices struct {
	fwk.SharedDRAManager
	// reserved holds what Reserve has chosen, which is kept from the manager.
	reserved []*resourcev1.ResourceClaim
}

func (d *stockDevices) ResourceClaims() fwk.ResourceClaimTracker {
	return reservingTracker{d.SharedDRAManager.ResourceClaims(), d}
}

type reservingTracker struct {
	fwk.ResourceClaimTracker
	devices *stockDevices
}

func (t reservingTracker) SignalClaimPendingAllocation(_ types.UID, claim *resourcev1.ResourceClaim) error {
	t.devices.reserved = append(t.devices.reserved, claim)
	return nil
}

// handFed is an informer that never runs. add does what it would for a new object.
type handFed struct {
	cache.SharedIndexInformer
	handlers []cache.ResourceEventHandler
}

func (i *handFed) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

func (i *handFed) AddEventHandlerWithOptions(
	handler cache.ResourceEventHandler, _ cache.HandlerOptions,
) (cache.ResourceEventHandlerRegistration, error) {
	i.handlers = append(i.handlers, handler)
	return neverSynced{}, nil
}

type neverSynced struct {
	cache.ResourceEventHandlerRegistration
	cache.DoneChecker
}

func (n neverSynced) HasSyncedChecker() cache.DoneChecker { return n }

func (neverSynced) Done() <-chan struct{} { return nil }

func (i *handFed) add(object kinds.Object) {
	if err := i.GetIndexer().Add(object); err != nil {
		panic(err)
	}
	for _, handler := range i.handlers {
		handler.OnAdd(object, false)
	}
}

func (d *stockDevices) load(ctx context.Context, w *world) {
	d.SharedDRAManager = noDevices()
	classes := all[*resourcev1.DeviceClass](w)
	if len(classes)+len(all[*resourcev1.ResourceClaim](w)) == 0 {
		return
	}
	factory := informers.NewSharedInformerFactory(noClient, 0)
	fed := map[kinds.Kind]*handFed{}
	for _, info := range kinds.All {
		if info.Is(kinds.Devices) {
			informer := &handFed{SharedIndexInformer: cache.NewSharedIndexInformer(&cache.ListWatch{}, info.New(), 0, cache.Indexers{})}
			factory.InformerFor(info.New(), func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer { return informer })
			fed[info.Kind] = informer
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	resources := factory.Resource().V1()
	tainted := must(tracker.StartTracker(ctx, tracker.Options{
		EnableDeviceTaintRules:   true,
		EnableConsumableCapacity: true,
		SliceInformer:            resources.ResourceSlices(),
		TaintInformer:            resources.DeviceTaintRules(),
	}))
	claims := assumecache.NewAssumeCache(klog.Background(), fed[kinds.ResourceClaim], "ResourceClaim", "", nil)
	manager := dynamicresources.NewDRAManager(ctx, claims, tainted, factory)
	for _, object := range w.objects {
		switch informer := fed[kindOf(object)]; {
		case informer == nil:
		case object.GetName() == inFlight:
			claim := object.(*resourcev1.ResourceClaim)
			must(claim, manager.ResourceClaims().SignalClaimPendingAllocation(claim.UID, claim))
		default:
			informer.add(object)
		}
	}
	// Which class backs a resource depends on the order of stock's events. In this one it is the documented class.
	slices.SortFunc(classes, func(a, b *resourcev1.DeviceClass) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	for _, class := range classes {
		manager.DeviceClassResolver().(*extendedresourcecache.ExtendedResourceCache).OnAdd(class, false)
	}
	d.SharedDRAManager = manager
}

// allocations returns the claims as stock's Reserve allocates them on a node that fits.
func (c *cycle) allocations(node string) []*resourcev1.ResourceClaim {
	c.devices.reserved = nil
	for _, plugin := range c.profile.EnqueueExtensions() {
		if devices, ok := plugin.(*dynamicresources.DynamicResources); ok {
			if status := devices.Reserve(c.ctx, c.state, c.pod, node); !status.IsSuccess() {
				panic(status.AsError())
			}
		}
	}
	// Stock also makes a claim for extended resources on a node where it needs none.
	return slices.DeleteFunc(c.devices.reserved, func(claim *resourcev1.ResourceClaim) bool {
		return len(claim.Spec.Devices.Requests) == 0
	})
}
