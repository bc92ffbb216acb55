package simulation

import (
	batchv1 "k8s.io/api/batch/v1"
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
	underQuota := func(obj kinds.Object) bool { return w.admission.HasQuota(obj.GetNamespace()) }
	for _, d := range w.deficits(underQuota) {
		if !updated.Has(d.top) {
			found = append(found, shortfall{d.Ref, w.admit(podOf(d.controller)), min(d.count, maxShortfall)})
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
