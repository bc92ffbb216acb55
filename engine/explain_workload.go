package engine

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/advice"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
	"github.com/berth-sched/berth/internal/kinds"
)

const cronJob kinds.Kind = "CronJob"

// owningWorkload is where a change to the pod must be made.
type owningWorkload struct {
	Ref
	pod *PendingPod
	// template is nil if it is not known.
	template *corev1.PodSpec
	// replacesPods says that the workload's controller replaces a pending pod when the template changes.
	replacesPods bool
}

// targetWorkload turns every edit of the pod in x into edits of its workload, and drops the effects.
func (a *advisor) targetWorkload(x *Explanation) {
	var w owningWorkload
	a.engine.read(func(state *cluster.Cluster) { w = workloadOf(state, a.query.Pod) })
	retarget := func(changes []Change) {
		for i := range changes {
			changes[i].Effects = nil
			if at := slices.IndexFunc(changes[i].Edits, a.editsPod); at >= 0 {
				changes[i] = w.retarget(changes[i], at)
			}
		}
	}
	retarget(x.Diagnosis.Fixes)
	for finding := range x.findings() {
		retarget(finding.Changes)
	}
}

func workloadOf(state *cluster.Cluster, pod *PendingPod) owningWorkload {
	w := owningWorkload{Ref: rule.WorkloadOf(state, pod.Pod), pod: pod}
	w.replacesPods = w.Kind == kinds.Deployment || w.Kind == kinds.DaemonSet
	stored := state.Lookup(w.Kind, w.Key)
	if !stored.Exists() {
		stored = state.Lookup(pod.Controller()) // a ReplicaSet or Job has a copy of the template
	}
	if stored.Kind() == kinds.Pod {
		return w
	}
	if template := templateOf(stored.Object()); template != nil && len(template.Spec.Containers) > 0 {
		w.template = &template.Spec
	}
	if set, ok := stored.Object().(*appsv1.DaemonSet); ok {
		w.replacesPods = set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	}
	return w
}

// templateOf returns nil for an object that has no pod template.
func templateOf(workload kinds.Object) *corev1.PodTemplateSpec {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		return &w.Spec.Template
	case *appsv1.ReplicaSet:
		return &w.Spec.Template
	case *appsv1.StatefulSet:
		return &w.Spec.Template
	case *appsv1.DaemonSet:
		return &w.Spec.Template
	case *batchv1.Job:
		return &w.Spec.Template
	case *batchv1.CronJob:
		return &w.Spec.JobTemplate.Spec.Template
	case *corev1.ReplicationController:
		return w.Spec.Template
	}
	return nil
}

// with returns the workload with nothing but its name and spec as its template. It is nil for a custom resource.
func (w owningWorkload) with(spec *corev1.PodSpec) kinds.Object {
	var workload kinds.Object
	switch info, known := kinds.Lookup(w.Kind); {
	case w.Kind == cronJob:
		workload = &batchv1.CronJob{TypeMeta: metav1.TypeMeta{Kind: string(cronJob)}}
	case w.Kind == kinds.ReplicationController:
		workload = &corev1.ReplicationController{Spec: corev1.ReplicationControllerSpec{Template: &corev1.PodTemplateSpec{}}}
	case known:
		workload = info.New()
	}
	template := templateOf(workload)
	// Other projects have kinds named like those of Kubernetes.
	if controller, _ := w.pod.Controller(); template == nil || controller == "" {
		return nil
	}
	workload.SetNamespace(w.Namespace)
	workload.SetName(w.Name)
	template.Spec = *spec
	return workload
}

// retarget replaces change.Edits[at], which is of the pod. A change that cannot be written as
// a patch of the workload loses all its edits.
func (w owningWorkload) retarget(change Change, at int) Change {
	was := change.Edits[at].Old.(*corev1.Pod)
	now := change.Edits[at].New.(*corev1.Pod)
	rest := slices.Delete(slices.Clone(change.Edits), at, at+1)
	if w.Kind == kinds.Pod {
		change.Edits = slices.Insert(rest, at, editOfBarePod(was, now))
		return change
	}
	subject := string(w.Kind) + " " + w.Name
	change.Edits = nil
	before, after, ok := advice.EditTemplate(w.template, was, now)
	switch {
	case !ok:
		change.Text += " (the template of " + subject + " differs from the pod in this, so see what sets it)"
		return change
	case w.with(before) == nil:
		change.Text += " (in " + subject + ")"
		return change
	}
	change.Edits = slices.Insert(rest, at, Edit{Old: w.with(before), New: w.with(after), Recreate: w.Kind == kinds.Job})
	switch {
	case w.Kind == kinds.Job:
		change.Text += " (in " + subject + ", which must be created again)"
	case w.Kind == cronJob:
		change.Text += " (in " + subject + ", for its next Job)"
	case w.replacesPods:
		change.Text += " (in " + subject + ")"
	default:
		change.Text += " (in " + subject + ", and then delete the pending pod)"
		change.Edits = append(change.Edits, rule.Deletions([]*object.Pod{w.pod.Pod})...)
	}
	return change
}

// editOfBarePod patches the pod if it only gains tolerations. Nothing else can change while it is pending.
func editOfBarePod(was, now *corev1.Pod) Edit {
	same := now.DeepCopy()
	same.Spec.Tolerations = was.Spec.Tolerations
	if slices.Equal(kinds.Marshal(same), kinds.Marshal(was)) {
		return Edit{Old: was, New: now}
	}
	return Edit{Old: advice.AsWritten(was), New: advice.AsWritten(now), Recreate: true}
}
