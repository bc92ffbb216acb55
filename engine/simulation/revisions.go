package simulation

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// templateMatch says which revision has a manifest's template.
type templateMatch struct {
	// hash is that of running pods, or a new one.
	hash string
	// unsure says that the pods with hash look the same, but may differ in what trimming drops, such as env.
	unsure bool
}

// newHash stands for the hash of a template that no running pod has. Each workload has its own.
func newHash(ref Ref) string { return fmt.Sprintf("new%08x", uint32(cluster.Hash(ref.String()))) }

func (w *world) matchTemplate(u *update) templateMatch {
	label := revisionLabel(u.Kind)
	if label == "" {
		return templateMatch{} // its controller replaces no pod for a new template
	}
	changed := templateMatch{hash: newHash(u.Ref)}
	if len(u.running) == 0 {
		return changed
	}
	applied := templateIn(u.object)
	latest := newest(u.running)

	// Each ReplicaSet has its template, so that going back to one in the middle of a rollout shows too.
	if _, isDeployment := u.object.(*appsv1.Deployment); isDeployment {
		seen := map[object.Owner]bool{}
		for _, pod := range u.running {
			if seen[pod.Owner()] {
				continue
			}
			seen[pod.Owner()] = true
			hashed := withLabels(applied, labels.Set{label: pod.Labels[label]})
			if own := w.madeFrom(pod); own != nil && kinds.SameTemplate(&hashed, own) {
				return templateMatch{hash: pod.Labels[label]}
			}
		}
		if w.madeFrom(latest) != nil {
			return changed
		}
	}
	if stored := templateIn(u.previous); stored != nil {
		if !kinds.SameTemplate(applied, stored) {
			return changed
		}
		return templateMatch{hash: hashOfStored(u, latest.Labels[label])}
	}
	if w.looksDifferent(u, latest) {
		return changed
	}
	return templateMatch{hash: latest.Labels[label], unsure: true}
}

// daemonGenerationLabel is on a DaemonSet's pods.
const daemonGenerationLabel = "pod-template-generation"

// hashOfStored is the revision of the cluster's own template, which its newest pod need not have yet.
func hashOfStored(u *update, newestHash string) string {
	switch stored := u.previous.(type) {
	case *appsv1.StatefulSet:
		if stored.Status.UpdateRevision != "" {
			return stored.Status.UpdateRevision
		}
	case *appsv1.DaemonSet:
		generation, counted := stored.Annotations[appsv1.DeprecatedTemplateGeneration]
		current := func(pod *object.Pod) bool { return pod.Labels[daemonGenerationLabel] == generation }
		if at := slices.IndexFunc(u.running, current); counted && at >= 0 {
			return u.running[at].Labels[appsv1.ControllerRevisionHashLabelKey]
		}
	}
	return newestHash
}

// templateIn returns a workload's template, or nil if that is not known.
func templateIn(obj kinds.Object) *corev1.PodTemplateSpec {
	var template *corev1.PodTemplateSpec
	switch o := obj.(type) {
	case *appsv1.Deployment:
		template = &o.Spec.Template
	case *appsv1.ReplicaSet:
		template = &o.Spec.Template
	case *appsv1.StatefulSet:
		template = &o.Spec.Template
	case *appsv1.DaemonSet:
		template = &o.Spec.Template
	case *batchv1.Job:
		template = &o.Spec.Template
	case *corev1.ReplicationController:
		template = o.Spec.Template
	}
	if template == nil || kinds.TemplateDigest(template) == "" {
		return nil
	}
	return template
}

// madeFrom returns the template of a pod's controller, or nil.
func (w *world) madeFrom(pod *object.Pod) *corev1.PodTemplateSpec {
	return templateIn(w.stored(Ref{pod.Owner().Kind, pod.Namespace, pod.Owner().Name}))
}

// looksDifferent reports whether a running pod cannot have been made from the manifest's template.
// Admission may have added to the pod, so only what the template says counts.
func (w *world) looksDifferent(u *update, running *object.Pod) bool {
	was := decode(running)
	now := kinds.Trim(w.admit(u.podOfRevision(running.Labels[revisionLabel(u.Kind)])).pod)
	written := kinds.Trim(u.pod)
	for container := range object.ContainersOf(written) {
		if !hasContainerLike(was, container) {
			return true
		}
	}
	if u.Kind == kindDaemonSet { // its controller overwrites node affinity
		was.Spec.Affinity = now.Spec.Affinity
	}
	sameAffinity := equality.Semantic.DeepEqual(
		ptr.Deref(now.Spec.Affinity, corev1.Affinity{}), ptr.Deref(was.Spec.Affinity, corev1.Affinity{}))
	return !sameAffinity ||
		!equality.Semantic.DeepEqual(now.Spec.TopologySpreadConstraints, was.Spec.TopologySpreadConstraints) ||
		!includes(was.Labels, written.Labels) || !includes(was.Spec.NodeSelector, written.Spec.NodeSelector)
}

func hasContainerLike(pod *corev1.Pod, written *corev1.Container) bool {
	for container := range object.ContainersOf(pod) {
		if container.Name != written.Name {
			continue
		}
		for name, amount := range written.Resources.Requests {
			if !amount.Equal(container.Resources.Requests[name]) {
				return false
			}
		}
		return container.Image == written.Image
	}
	return false
}

func includes(all, some labels.Set) bool { return labels.ValidatedSetSelector(some).Matches(all) }
