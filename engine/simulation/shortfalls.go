package simulation

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kinds"
)

// maxShortfall bounds the pods that one workload adds to a run.
const maxShortfall = 1000

// shortfall is the pods that a workload outside the manifests has yet to create under a quota.
// They compete for the quota and the room that a request frees.
type shortfall struct {
	Ref
	template *template
	count    int
}

// findShortfalls must see the cluster as it is before a run.
func (w *world) findShortfalls() (found []shortfall) {
	updated := sets.New[Ref]()
	for _, u := range w.updates {
		updated.Insert(u.Ref)
	}
	// A Deployment's ReplicaSets, which come first, show its surge too.
	hasReplicaSets := sets.New[Ref]()
	underQuota := func(obj kinds.Object) bool { return w.admission.HasQuota(obj.GetNamespace()) }
	for _, kind := range []kinds.Kind{
		kinds.ReplicaSet, kinds.Deployment, kinds.ReplicationController, kinds.StatefulSet, kinds.Job,
	} {
		for _, obj := range sortedWhere(w, kind, underQuota) {
			ref := Ref{string(kind), obj.GetNamespace(), obj.GetName()}
			top := ref
			if owner := metav1.GetControllerOfNoCopy(obj); owner != nil && kind == kinds.ReplicaSet {
				top = Ref{owner.Kind, ref.Namespace, owner.Name}
				hasReplicaSets.Insert(top)
			}
			if updated.Has(top) || hasReplicaSets.Has(ref) {
				continue
			}
			count := podsWanted(obj)
			for _, pod := range w.workloadsIn(ref.Namespace)[top] {
				if top == ref || pod.Owner().Name == ref.Name {
					count--
				}
			}
			from := templateIn(obj)
			if count > 0 && from != nil && len(from.Spec.Containers) > 0 {
				pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Labels: from.Labels}, Spec: from.Spec}
				found = append(found, shortfall{ref, w.admit(pod.DeepCopy()), min(count, maxShortfall)})
			}
		}
	}
	return found
}

// podsWanted is how many pods a stored workload should have now.
func podsWanted(obj kinds.Object) int {
	job, isJob := obj.(*batchv1.Job)
	switch {
	case !isJob:
		return int(ptr.Deref(replicasOf(obj), 1))
	case ptr.Deref(job.Spec.Suspend, false):
		return 0
	}
	return min(int(ptr.Deref(job.Spec.Parallelism, 1)), podsLeft(job))
}

// addShortfall has a controller try to create the pods. It is no failure if they do not run.
func (r *run) addShortfall(s shortfall) {
	g := r.load(s.Ref, nil)
	c := &replacer{group: g}
	for range s.count {
		c.planned = append(c.planned, plannedPod{template: s.template})
	}
	g.controller = c
	r.work += s.count * loadCost
	r.resync(g)
}
