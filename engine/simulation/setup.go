package simulation

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

// The setup makes the changes that come out the same in any order. It has two halves,
// so that the trials of a search can share the first.

// newBase is the first half: it applies the manifests, and reads what no change to nodes affects.
func newBase(ctx context.Context, fork *engine.Engine, req *Request) (*world, error) {
	if err := req.Manifests.checkUpdates(fork); err != nil {
		return nil, err
	}
	w := newWorld(fork)
	w.unjudged = req.gaps(fork)
	w.kindGaps = kindsLeftOut(fork)
	if err := w.prepare(ctx, req, w.applyObjects, w.planUpdates); err != nil {
		return nil, err
	}
	w.finishDeletions()
	w.shortfalls = w.findShortfalls()
	return w, nil
}

// changeNodes is the second half. Claims are part of it, since they may bind to an added node's disks.
func (w *world) changeNodes(ctx context.Context, req *Request) error {
	err := w.prepare(ctx, req, w.chooseNodes, w.copyNodes, w.applyClaims, w.planDaemons, w.takeNodes)
	w.unjudged = append(w.unjudged, w.gapsOf(req)...)
	return err
}

// prepare takes steps whose changes outlast each run.
func (w *world) prepare(ctx context.Context, req *Request, steps ...func(context.Context, *Request) error) error {
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(ctx, req); err != nil {
			return err
		}
	}
	w.keepChanges()
	return nil
}

// applyObjects stores the manifests that make no pods, but for claims, and starts admission under them.
func (w *world) applyObjects(ctx context.Context, req *Request) error {
	for _, obj := range req.Manifests.objects {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch o := obj.(type) {
		case *corev1.PersistentVolumeClaim, *resourcev1.ResourceClaim:
		case *corev1.PersistentVolume:
			if !w.has(kinds.PersistentVolume, kinds.KeyOf(o)) { // applying it again would not unbind it
				w.put(o)
			}
		case *corev1.Node:
			if !w.has(kinds.Node, kinds.KeyOf(o)) {
				w.added = append(w.added, addedNode{Node: o})
			}
			w.put(o)
		default:
			w.put(o)
		}
	}
	w.admission = admission.New(w.engine.Store(), req.Features)

	for _, load := range req.Manifests.workloads {
		if !w.has(kinds.Namespace, cluster.Key{Name: load.Namespace}) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: load.Namespace}}
			manifest.Default(namespace)
			w.put(namespace)
		}
		if load.isOnePod(req.Replicas) {
			w.deletePod(cluster.Key{Namespace: load.Namespace, Name: load.Name})
		}
	}
	return nil
}

// isOnePod reports whether the manifest is a pod that keeps its name, and so replaces its namesake.
func (w *workload) isOnePod(replicas *int32) bool {
	return w.Kind == kindPod && !w.generated && w.count(replicas) == 1
}

// deletePod deletes one of the cluster's pods, if it exists, with no controller looking on.
func (w *world) deletePod(key cluster.Key) {
	pod := w.engine.Store().Lookup(kinds.Pod, key).Pod()
	if pod == nil {
		return
	}
	w.engine.Simulator().Forget(pod.UID)
	w.delete(kinds.Pod, key)
	w.releaseClaims(pod, resourceClaimNames(decode(pod)), w.admission)
	if w.admission.HasQuota(key.Namespace) {
		w.admission.Release(decode(pod))
	}
}

// applyClaims comes once the claims' classes and volumes exist.
func (w *world) applyClaims(ctx context.Context, req *Request) error {
	for _, obj := range req.Manifests.objects {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch claim := obj.(type) {
		case *resourcev1.ResourceClaim:
			w.applyResourceClaim(claim)
		case *corev1.PersistentVolumeClaim:
			if w.has(kinds.PersistentVolumeClaim, kinds.KeyOf(claim)) {
				continue
			}
			if _, err := w.createClaim(claim, w.admission); err != nil {
				w.warn("admission refuses claim %s: %v", kinds.KeyOf(claim), err)
			}
		}
	}
	return nil
}

func (w *world) planUpdates(ctx context.Context, req *Request) error {
	w.indexPods(req.TakesNodes())
	if len(req.Manifests.workloads) == 0 {
		return nil
	}
	autoscalers := w.autoscalers()
	total := 0
	for _, load := range req.Manifests.workloads {
		if err := ctx.Err(); err != nil {
			return err
		}
		u := w.planUpdate(load, req.Replicas, autoscalers)
		w.updates = append(w.updates, u)
		if u.Kind != kindDaemonSet {
			total += u.total
		}
	}
	return checkPods(total)
}

// finishDeletions lets the pods go that are terminating already, and withdraws what a scheduler has assumed
// of pending ones, since runs place those themselves.
func (w *world) finishDeletions() {
	for _, pod := range w.pods.terminating {
		w.deletePod(pod.Key)
	}
	for _, pod := range w.pods.pending {
		w.engine.Simulator().Forget(pod.UID)
	}
	w.keepChanges()
}
