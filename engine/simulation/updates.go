package simulation

import (
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// update is a workload among the manifests, compared with what the cluster has.
type update struct {
	*workload
	// previous is the cluster's object, if any, and running its pods. Either shows that the workload exists.
	previous kinds.Object
	running  []*object.Pod
	uid      types.UID
	// total is the number of replicas after the update.
	total, totalBefore int
	match              templateMatch
	sidecars           admission.Sidecars
	// refusal says why admission refuses the workload's own object.
	refusal error
}

func (u *update) exists() bool { return u.previous != nil || len(u.running) > 0 }

// changesTemplate reports whether the cluster's object is known to have another template.
func (u *update) changesTemplate() bool {
	stored := templateIn(u.previous)
	return stored != nil && !kinds.SameTemplate(templateIn(u.object), stored)
}

func (u *update) isIndexed() bool {
	job, isJob := u.object.(*batchv1.Job)
	return isJob && ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (w *world) planUpdate(load *workload, replicas *int32, autoscalers map[Ref]*autoscaler) *update {
	u := &update{workload: load, uid: w.newUID()}
	if !load.generated && load.Kind != kindPod {
		u.previous = w.stored(load.Ref)
		u.running = w.podsOf(load.Ref)
	}
	w.createJobGroup(u, replicas)
	u.totalBefore = int(ptr.Deref(replicasOf(u.previous), int32(len(u.running))))
	u.total = load.count(replicas)
	if replicas == nil && load.replicas == nil && u.exists() {
		// kubectl apply leaves alone what the manifest does not mention, unless the last one did.
		if u.previous != nil && kinds.AppliedReplicas(u.previous) != nil {
			w.warn("the manifest of %s no longer sets replicas, so kubectl apply resets them to 1", u.Ref)
		} else {
			u.total = u.totalBefore
		}
	}
	if job, isJob := u.previous.(*batchv1.Job); isJob {
		u.total = min(u.total, podsLeft(job))
	}
	if scaler := autoscalers[load.Ref]; scaler != nil && u.total > 0 {
		w.autoscale(u, scaler)
	}

	if u.previous != nil && u.previous.GetUID() != "" {
		u.uid = u.previous.GetUID()
	}
	if len(u.running) > 0 {
		latest := newest(u.running)
		u.sidecars = admission.InjectedInto(decode(latest), w.madeFrom(latest))
	}
	u.match = w.matchTemplate(u)
	if !u.exists() && u.object != nil && u.Kind != kindRollout && u.Kind != kindCronJob {
		u.refusal = w.admission.Charge(u.object)
	}
	return u
}

// podsLeft is the most pods that a Job will yet run.
func podsLeft(job *batchv1.Job) int {
	if len(job.Status.Conditions) > 0 { // only those that end a Job are kept
		return 0
	}
	return max(int(ptr.Deref(job.Spec.Completions, math.MaxInt32)-job.Status.Succeeded), 0)
}

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

// autoscalers returns the HorizontalPodAutoscalers by their targets.
func (w *world) autoscalers() map[Ref]*autoscaler {
	byTarget := map[Ref]*autoscaler{}
	for _, scaler := range sorted[*autoscaler](w, kinds.HorizontalPodAutoscaler) {
		target := scaler.Spec.ScaleTargetRef
		byTarget[Ref{target.Kind, scaler.Namespace, target.Name}] = scaler
	}
	return byTarget
}

func (w *world) autoscale(u *update, scaler *autoscaler) {
	if least := int(ptr.Deref(scaler.Spec.MinReplicas, 1)); u.total < least {
		w.warn("HorizontalPodAutoscaler %s raises %s from %d to %d replicas", scaler.Name, u.Ref, u.total, least)
		u.total = least
	}
	if most := int(scaler.Spec.MaxReplicas); most > 0 && u.total > most {
		w.warn("HorizontalPodAutoscaler %s would later cut %s from %d to %d replicas", scaler.Name, u.Ref, u.total, most)
	}
}

// apply hands an update to the workload's controller.
func (r *run) apply(u *update) *group {
	g := r.load(u.Ref, u.running)
	g.update = u
	if !u.generated {
		r.groupsByRef[u.Ref] = g
	}
	g.target = g.revisionNamed(r.targetHash(u))
	r.putController(u, g.target.hash)

	switch o := u.object.(type) {
	case *appsv1.Deployment:
		g.controller = newDeployment(g, &o.Spec)
	case *appsv1.StatefulSet:
		g.controller = newStatefulSet(g, &o.Spec)
	case *appsv1.DaemonSet:
		g.controller = r.newDaemonSet(g, &o.Spec)
	default:
		g.target.replicas = u.total
		g.controller = replicaSet{g}
	}

	outdated := func(p *pod) bool { return p.revision != g.target }
	switch {
	case !u.exists():
		g.action = Created
	case slices.ContainsFunc(g.pods, outdated), len(g.pods) == 0 && u.changesTemplate():
		g.action = Updated
	case g.controller.desired() != u.totalBefore:
		g.action = Scaled
	default:
		g.action = Unchanged
	}
	for _, p := range g.pods {
		if p.phase == pending {
			r.enqueue(p)
		}
	}
	r.resync(g)
	return g
}

// targetHash names the revision that has the manifest's template.
func (r *run) targetHash(u *update) string {
	if !u.match.unsure {
		return u.match.hash
	}
	reason := fmt.Sprintf("only its pods show that %s exists, and they do not show whether its template changes", u.Ref)
	// Who changes the number of replicas seldom changes the template too.
	scalesOnly := u.total != u.totalBefore && u.Kind != kindDaemonSet
	if r.order.guess(scalesOnly, Unjudged{MissingKind, Ref{Kind: u.Kind}, reason}) {
		return u.match.hash
	}
	return newHash(u.Ref)
}

// putController stores the object whose selector default spread constraints use.
func (r *run) putController(u *update, hash string) {
	switch o := u.object.(type) {
	case nil, *batchv1.Job, *appsv1.DaemonSet:
	case *appsv1.Deployment:
		set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{Selector: o.Spec.Selector.DeepCopy()}}
		set.Namespace = u.Namespace
		set.Name = u.Name + "-" + hash
		set.Spec.Selector.MatchLabels = labels.Merge(set.Spec.Selector.MatchLabels, labels.Set{revisionLabel(u.Kind): hash})
		if !r.has(kinds.ReplicaSet, kinds.KeyOf(set)) {
			r.put(set)
		}
	default:
		r.put(o)
	}
}
