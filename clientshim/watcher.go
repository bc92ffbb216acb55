package clientshim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/wake"
)

// watcher follows the scheduler's own informers. For each event that a decision
// could notice, it raises the barrier and only then queues the wake-up, so that
// no retry is answered from older state.
type watcher struct {
	link  *link.Link
	waker *wake.Waker
	// expects reports whether a pending pod is on its way into the queue.
	expects  func(*corev1.Pod) bool
	handlers []cache.DoneChecker
	synced   bool
	// handled is the newest version that onPod has finished with.
	handled atomic.Pointer[string]
}

type object interface {
	comparable
	metav1.Object
	link.Object
}

// event is one change. A missing side is nil.
type event[T object] struct {
	kind     link.Kind
	was, now T
	version  string
}

func newWatcher(factory informers.SharedInformerFactory, service *link.Link, waker *wake.Waker, expects func(*corev1.Pod) bool) (*watcher, error) {
	w := &watcher{link: service, waker: waker, expects: expects}
	core, apps, storage := factory.Core().V1(), factory.Apps().V1(), factory.Storage().V1()
	return w, errors.Join(
		listen(w, link.Pod, core.Pods().Informer(), func(e event[*corev1.Pod]) {
			if w.onPod(e); e.now != nil && !w.hasHandled(e.now.ResourceVersion) {
				w.handled.Store(&e.now.ResourceVersion)
			}
		}),
		follow(w, "Node", core.Nodes().Informer(), nodeChanged),
		follow(w, "Namespace", core.Namespaces().Informer(), func(a, b *corev1.Namespace) bool { return !maps.Equal(a.Labels, b.Labels) }),
		follow(w, "Service", core.Services().Informer(), func(a, b *corev1.Service) bool { return !maps.Equal(a.Spec.Selector, b.Spec.Selector) }),
		follow(w, "ReplicationController", core.ReplicationControllers().Informer(), func(a, b *corev1.ReplicationController) bool {
			return !maps.Equal(a.Spec.Selector, b.Spec.Selector)
		}),
		follow(w, "ReplicaSet", apps.ReplicaSets().Informer(), never[*appsv1.ReplicaSet]),
		follow(w, "StatefulSet", apps.StatefulSets().Informer(), never[*appsv1.StatefulSet]),
		follow(w, link.PersistentVolume, core.PersistentVolumes().Informer(), always[*corev1.PersistentVolume]),
		follow(w, link.PersistentVolumeClaim, core.PersistentVolumeClaims().Informer(), always[*corev1.PersistentVolumeClaim]),
		follow(w, link.StorageClass, storage.StorageClasses().Informer(), always[*storagev1.StorageClass]),
		follow(w, link.CSINode, storage.CSINodes().Informer(), always[*storagev1.CSINode]),
		follow(w, link.CSIDriver, storage.CSIDrivers().Informer(), always[*storagev1.CSIDriver]),
		follow(w, link.CSIStorageCapacity, storage.CSIStorageCapacities().Informer(), always[*storagev1.CSIStorageCapacity]),
		follow(w, link.VolumeAttachment, storage.VolumeAttachments().Informer(), never[*storagev1.VolumeAttachment]),
	)
}

// These say whether an update matters. What decisions read of some kinds cannot change.
func always[T object](_, _ T) bool { return true }
func never[T object](_, _ T) bool  { return false }

func nodeChanged(a, b *corev1.Node) bool {
	return !maps.Equal(a.Labels, b.Labels) || !slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures) ||
		!slices.EqualFunc(a.Status.Images, b.Status.Images, func(x, y corev1.ContainerImage) bool {
			return x.SizeBytes == y.SizeBytes && slices.Equal(x.Names, y.Names)
		}) ||
		!equality.Semantic.DeepEqual(a.Spec, b.Spec) || !equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

// await makes the barrier cover what the informers first listed, and every pod
// event up to pod's own: the scheduler's handlers may be ahead of these. Only
// the scheduling goroutine may call it.
func (w *watcher) await(ctx context.Context, pod *corev1.Pod) {
	w.synced = w.synced || cache.WaitFor(ctx, "", w.handlers...)
	if !w.hasHandled(pod.ResourceVersion) {
		w.link.Raise(link.Pod, pod.ResourceVersion)
	}
}

func (w *watcher) hasHandled(version string) bool {
	handled := w.handled.Load()
	if handled == nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(version, *handled)
	return err != nil || order <= 0
}

func follow[T object](w *watcher, kind link.Kind, informer cache.SharedIndexInformer, matters func(was, now T) bool) error {
	return listen(w, kind, informer, func(e event[T]) {
		if none := *new(T); e.was == none || e.now == none || matters(e.was, e.now) {
			w.link.Raise(kind, e.version)
			w.waker.Observe(e.change())
		}
	})
}

func listen[T object](w *watcher, kind link.Kind, informer cache.SharedIndexInformer, handle func(event[T])) error {
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(added any) {
			now := added.(T)
			handle(event[T]{kind: kind, now: now, version: now.GetResourceVersion()})
		},
		UpdateFunc: func(before, after any) {
			was, now := before.(T), after.(T)
			switch version := now.GetResourceVersion(); {
			case was.GetUID() != now.GetUID(): // a relist hid a delete and an add
				handle(event[T]{kind: kind, was: was, version: version})
				handle(event[T]{kind: kind, now: now, version: version})
			case was != now:
				handle(event[T]{kind, was, now, version})
			}
		},
		DeleteFunc: func(deleted any) {
			// A delete that a relist found carries the object's old version. The
			// store's is right here, and only here: it also advances on bookmarks,
			// which the service gets at its own time.
			if missed, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
				handle(event[T]{kind: kind, was: missed.Obj.(T), version: informer.GetStore().LastStoreSyncResourceVersion()})
				return
			}
			was := deleted.(T)
			handle(event[T]{kind: kind, was: was, version: was.GetResourceVersion()})
		},
	})
	if err == nil {
		w.handlers = append(w.handlers, registration.HasSyncedChecker())
	}
	return err
}

func (e event[T]) change() wake.Change {
	change, none := wake.Change{Kind: e.kind}, *new(T)
	if e.was != none {
		change.Old = e.was
	}
	if e.now != none {
		change.New = e.now
	}
	return change
}

// onPod keeps most pod events out of the barrier, or every cycle would wait: the
// scheduler's own bindings, which assumptions cover, and pods that hold nothing.
func (w *watcher) onPod(e event[*corev1.Pod]) {
	was, now, change := e.was, e.now, e.change()
	raise := func() { w.link.Raise(link.Pod, e.version) }
	if now != nil && now.Spec.NodeName == "" && w.expects(now) {
		w.link.Expect(now, was == nil || len(was.Spec.SchedulingGates) > 0)
	}
	switch {
	case now == nil:
		w.waker.Drop(was.UID)
		_, held := w.link.Settle(was, true)
		if !held && was.Spec.NodeName+was.Status.NominatedNodeName == "" {
			return
		}
		if raise(); held {
			w.waker.Release()
		}
	case now.Spec.NodeName != "" && (was == nil || was.Spec.NodeName == ""):
		w.waker.Drop(now.UID)
		asAssumed, held := w.link.Settle(now, false)
		if !asAssumed || was != nil && wake.Edited(was, now) {
			raise()
		} else {
			change.Arrival = was == nil || !nominatedElsewhere(was, now.Spec.NodeName)
		}
		if held && !asAssumed {
			w.waker.Release()
		}
	case now.Spec.NodeName != "":
		if !placedPodChanged(was, now) {
			return
		}
		raise()
	case w.link.Assumed(now.UID):
		// A nomination that moves frees the room that it held.
		moved := was != nil && nominatedElsewhere(was, now.Status.NominatedNodeName)
		if moved || was != nil && wake.Edited(was, now) {
			raise()
		}
		if !moved {
			return
		}
	case was == nil && now.Status.NominatedNodeName != "", was != nil && was.Status.NominatedNodeName != now.Status.NominatedNodeName:
		w.link.Nominate(now, now.Status.NominatedNodeName)
		raise()
	case was != nil && wake.Edited(was, now):
		if raise(); now.Status.NominatedNodeName == "" {
			change.Only = now.UID
		}
	default:
		return
	}
	w.waker.Observe(change)
}

func nominatedElsewhere(pod *corev1.Pod, node string) bool {
	return pod.Status.NominatedNodeName != "" && pod.Status.NominatedNodeName != node
}

// placedPodChanged passes over the kubelet's routine status reports.
func placedPodChanged(was, now *corev1.Pod) bool {
	options := resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	return wake.Edited(was, now) || (was.DeletionTimestamp == nil) != (now.DeletionTimestamp == nil) ||
		!equality.Semantic.DeepEqual(resourcehelper.PodRequests(was, options), resourcehelper.PodRequests(now, options))
}
