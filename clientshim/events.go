package clientshim

import (
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/features"

	"github.com/berth-sched/berth/internal/kinds"
)

// eventHandlers follow the scheduler's own informers, and raise the barrier for each event that a decision could notice.
type eventHandlers struct {
	shim   *Shim
	byKind map[kinds.Kind]*kindHandler
	// listed holds the handlers' first lists, until they have been handled.
	listed []cache.DoneChecker
}

type kindHandler struct {
	store cache.Store
	// handled is the newest version that the handler has finished with.
	handled atomic.Pointer[string]
}

// event is one change. A side that does not exist is nil.
type event struct {
	was, now kinds.Object
	version  string
}

func (e event) changesTrimmedObject() bool {
	return e.was == nil || e.now == nil || kinds.Changed(e.was, e.now)
}

func newEventHandlers(shim *Shim, factory informers.SharedInformerFactory) (*eventHandlers, error) {
	h := &eventHandlers{shim: shim, byKind: map[kinds.Kind]*kindHandler{}}
	// An informer of a kind that the cluster does not serve would keep the scheduler from starting.
	withDevices := utilfeature.DefaultFeatureGate.Enabled(features.DynamicResourceAllocation)
	withTaintRules := utilfeature.DefaultFeatureGate.Enabled(features.DRADeviceTaintRules)
	for _, info := range kinds.All {
		turnedOff := info.Is(kinds.Devices) && !withDevices || info.Kind == kinds.DeviceTaintRule && !withTaintRules
		if info.Is(kinds.Advisory) || turnedOff {
			continue
		}
		informer, err := factory.ForResource(info.Resource)
		if err != nil {
			return nil, err
		}
		if err := h.register(info.Kind, informer.Informer()); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *eventHandlers) register(kind kinds.Kind, informer cache.SharedIndexInformer) error {
	handler := &kindHandler{store: informer.GetStore()}
	handler.handled.Store(new(""))
	h.byKind[kind] = handler
	handle := func(e event) {
		if h.matters(kind, e) {
			h.shim.service.Raise(kind, e.version)
		}
		if kinds.Newer(e.version, *handler.handled.Load()) {
			handler.handled.Store(&e.version)
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) {
			now := added.(kinds.Object)
			handle(event{now: now, version: now.GetResourceVersion()})
		},
		UpdateFunc: func(before, after any) {
			was, now := before.(kinds.Object), after.(kinds.Object)
			switch version := now.GetResourceVersion(); {
			case was.GetUID() != now.GetUID(): // a relist hid a delete and an add
				handle(event{was: was, version: version})
				handle(event{now: now, version: version})
			case was != now:
				handle(event{was, now, version})
			}
		},
		DeleteFunc: func(deleted any) {
			// A delete that a relist found carries the object's old version, so the store's
			// stands in for it. Other events must not use the store's version: bookmarks
			// advance it too, and the service may get its own bookmark much later.
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				handle(event{was: missed.Obj.(kinds.Object), version: handler.store.LastStoreSyncResourceVersion()})
				return
			}
			was := deleted.(kinds.Object)
			handle(event{was: was, version: was.GetResourceVersion()})
		},
	})
	if err != nil {
		return err
	}
	h.listed = append(h.listed, registration.HasSyncedChecker())
	return nil
}

// matters reports whether later answers must reflect an event.
func (h *eventHandlers) matters(kind kinds.Kind, e event) bool {
	switch kind {
	case kinds.Pod:
		was, _ := e.was.(*corev1.Pod)
		now, _ := e.now.(*corev1.Pod)
		return h.shim.onPodEvent(was, now)
	case kinds.ResourceClaim:
		return h.shim.onClaimEvent(e)
	}
	return e.changesTrimmedObject()
}

// catchUp makes the barrier cover what the informers first listed, and every pod
// event up to pod's own: the scheduler's handlers may be ahead of these. Only
// the scheduling goroutine may call it.
func (h *eventHandlers) catchUp(ctx context.Context, pod *corev1.Pod) {
	if h.listed != nil && cache.WaitFor(ctx, "", h.listed...) {
		h.listed = nil
	}
	if !h.hasHandled(kinds.Pod, pod.ResourceVersion) {
		h.shim.service.Raise(kinds.Pod, pod.ResourceVersion)
	}
	h.shim.requireClaims(pod)
	if selectsByTopologyLabels(pod) {
		h.shim.service.RaiseToBindings()
	}
}

func (h *eventHandlers) hasHandled(kind kinds.Kind, version string) bool {
	handler := h.byKind[kind]
	return handler == nil || !kinds.Newer(version, *handler.handled.Load())
}

// synced returns the version that kind's informer has reached. After a restore of etcd that is lower than before.
func (h *eventHandlers) synced(kind kinds.Kind) string {
	handler := h.byKind[kind]
	handled := handler.handled.Load()
	version := handler.store.LastStoreSyncResourceVersion()
	if version != "" && kinds.Newer(*handled, version) {
		handler.handled.CompareAndSwap(handled, new(""))
	}
	return version
}
