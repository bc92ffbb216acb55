package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Uncreated is the pods that a controller should have, and has not created.
type Uncreated struct {
	// Controller is the ReplicaSet, ReplicationController, StatefulSet, DaemonSet or Job,
	// or a Deployment that has no ReplicaSet.
	Controller kinds.Object
	// Pod is such a pod, without a name.
	Pod *corev1.Pod
	// Count says how many there are, and Refused how many of them admission would refuse, for Refusal.
	Count, Refused int
	Refusal        error
	// Quota is set if it is what they exceed, and Needed has the limits that would admit them all.
	Quota  *corev1.ResourceQuota
	Needed corev1.ResourceList
}

// FindUncreated reports on each of the controllers for which include holds, as if it alone were
// to create pods. It does not change the cluster.
func FindUncreated(ctx context.Context, cluster *engine.Engine, include func(kinds.Object) bool) ([]Uncreated, error) {
	w := newWorld(cluster)
	// Features bear only on the quota of ResourceClaims, and none is made here.
	w.admission = admission.New(cluster.Store(), engine.Features{})
	w.indexPods(false)
	var found []Uncreated
	for _, d := range slices.Concat(w.deficits(include), w.daemonDeficits(include)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		found = append(found, w.tryCreating(d))
	}
	return found, nil
}

// deficit is how many pods one of the cluster's controllers lacks.
type deficit struct {
	Ref
	// top is a ReplicaSet's controller, and otherwise Ref.
	top        Ref
	controller kinds.Object
	count      int
}

// deficits covers the controllers whose template is known, but for DaemonSets.
func (w *world) deficits(include func(kinds.Object) bool) (found []deficit) {
	// A Deployment's ReplicaSets, which come first, show its surge too.
	hasReplicaSets := sets.New[Ref]()
	for _, kind := range []kinds.Kind{
		kinds.ReplicaSet, kinds.Deployment, kinds.ReplicationController, kinds.StatefulSet, kinds.Job,
	} {
		for _, obj := range sortedWhere(w, kind, include) {
			ref := Ref{string(kind), obj.GetNamespace(), obj.GetName()}
			top := ref
			if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && kind == kinds.ReplicaSet {
				top = Ref{owner.Kind, ref.Namespace, owner.Name}
				hasReplicaSets.Insert(top)
			}
			count := podsWanted(obj)
			if count == 0 || hasReplicaSets.Has(ref) {
				continue
			}
			for _, pod := range w.workloadsIn(ref.Namespace)[top] {
				if top == ref || pod.Owner().Name == ref.Name {
					count--
				}
			}
			if count > 0 && hasTemplate(obj) {
				found = append(found, deficit{ref, top, obj, count})
			}
		}
	}
	return found
}

func (w *world) daemonDeficits(include func(kinds.Object) bool) (found []deficit) {
	daemonSets := sortedWhere(w, kinds.DaemonSet, func(set kinds.Object) bool { return include(set) && hasTemplate(set) })
	if len(daemonSets) == 0 {
		return nil
	}
	nodes := sorted[*corev1.Node](w, kinds.Node)
	for _, set := range daemonSets {
		ref := Ref{kindDaemonSet, set.GetNamespace(), set.GetName()}
		served := sets.New[string]()
		for _, pod := range w.workloadsIn(ref.Namespace)[ref] {
			served.Insert(nodeOfDaemon(pod))
		}
		daemon := object.NewPendingPod(podOf(set))
		count := 0
		for _, node := range nodes {
			if !served.Has(node.Name) && runsOn(daemon, node) {
				count++
			}
		}
		if count > 0 {
			found = append(found, deficit{ref, ref, set, count})
		}
	}
	return found
}

func hasTemplate(controller kinds.Object) bool {
	template := templateIn(controller)
	return template != nil && len(template.Spec.Containers) > 0
}

// podOf returns a new pod from the template of one of the cluster's controllers.
func podOf(controller kinds.Object) *corev1.Pod {
	from := templateIn(controller).DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: controller.GetNamespace(), Labels: from.Labels}, Spec: from.Spec}
	if _, isDaemon := controller.(*appsv1.DaemonSet); isDaemon {
		tolerateAsDaemon(pod)
	}
	return pod
}

// tryCreating sends the missing pods through admission, and takes back what they were charged.
func (w *world) tryCreating(d deficit) Uncreated {
	template := w.admit(podOf(d.controller))
	u := Uncreated{Controller: d.controller, Pod: template.pod, Count: d.count, Refused: d.count, Refusal: template.err}
	if template.err != nil {
		return u
	}
	// A StatefulSet's controller creates no pod until it has the claims.
	for _, claim := range w.nextClaims(d) {
		if refusal := w.try(claim, d.count); refusal.Refused == d.count {
			u.Refusal = fmt.Errorf("claim %s: %w", claim.Name, refusal.Refusal)
			u.Quota = refusal.Quota
			u.Needed = refusal.Needed
			return u
		}
	}
	outcome := w.try(template.pod, d.count)
	outcome.Controller = d.controller
	outcome.Pod = template.pod
	return outcome
}

// try says what admission makes of count objects like obj.
func (w *world) try(obj kinds.Object, count int) Uncreated {
	u := Uncreated{Count: count}
	quota, needed := w.admission.Shortage(obj, count)
	tries := 1 // without a shortage, one stands for all
	if quota != nil {
		tries = min(count, MaxPods)
	}
	admitted := 0
	for ; admitted < tries; admitted++ {
		u.Refusal = w.admission.Charge(obj)
		if u.Refusal != nil {
			u.Refused = count - admitted
			break
		}
	}
	for range admitted {
		w.admission.Release(obj)
	}
	if errors.Is(u.Refusal, admission.ErrQuotaExceeded) {
		u.Quota = quota
		u.Needed = needed
	}
	return u
}

// nextClaims returns the claims that a StatefulSet has yet to create for its first missing pod.
func (w *world) nextClaims(d deficit) (claims []*corev1.PersistentVolumeClaim) {
	set, ok := d.controller.(*appsv1.StatefulSet)
	if !ok || len(set.Spec.VolumeClaimTemplates) == 0 {
		return nil
	}
	if w.storage.unbound == nil {
		w.readStorage()
	}
	ordinal := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	for w.has(kinds.Pod, kinds.Key{Namespace: set.Namespace, Name: fmt.Sprintf("%s-%d", set.Name, ordinal)}) {
		ordinal++
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Namespace = set.Namespace
		claim.Name = fmt.Sprintf("%s-%s-%d", template.Name, set.Name, ordinal)
		if w.storage.defaultClass != nil && !storagehelpers.PersistentVolumeClaimHasClass(claim) {
			claim.Spec.StorageClassName = new(w.storage.defaultClass.Name)
		}
		if !w.has(kinds.PersistentVolumeClaim, kinds.KeyOf(claim)) {
			claims = append(claims, claim)
		}
	}
	return claims
}
