package simulation

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// rolloutHashLabel is Argo Rollouts' counterpart of pod-template-hash.
const rolloutHashLabel = "rollouts-pod-template-hash"

// podIndex holds the cluster's pods as they are before any run. Lists of pods are in order of name, unless noted.
type podIndex struct {
	// byNamespace is in no order. Like the other fields, it leaves out terminating pods.
	byNamespace map[string][]*object.Pod
	// byWorkload has each namespace that has been asked about.
	byWorkload map[string]map[Ref][]*object.Pod
	// displaced are on drained or removed nodes.
	displaced   []*object.Pod
	pending     []*object.Pod
	terminating []*object.Pod
}

func (w *world) indexPods() {
	index := podIndex{byNamespace: map[string][]*object.Pod{}, byWorkload: map[string]map[Ref][]*object.Pod{}}
	w.engine.Select(kinds.Pod, func(record object.Record) bool {
		pod := record.Pod()
		switch {
		case pod.Terminating:
			index.terminating = append(index.terminating, pod)
			return false
		case pod.NodeName == "":
			index.pending = append(index.pending, pod)
		case w.isTaken(pod.NodeName):
			index.displaced = append(index.displaced, pod)
		}
		index.byNamespace[pod.Namespace] = append(index.byNamespace[pod.Namespace], pod)
		return false
	})
	slices.SortFunc(index.pending, comparePods)
	slices.SortFunc(index.displaced, comparePods)
	w.pods = index
}

func comparePods(a, b *object.Pod) int { return compareKeys(a.Key, b.Key) }

// podsOf returns the pods that a workload has in the cluster.
func (w *world) podsOf(ref Ref) []*object.Pod {
	pods := w.workloadsIn(ref.Namespace)[ref]
	slices.SortFunc(pods, comparePods)
	return pods
}

// workloadsIn returns a namespace's pods by workload, in no order.
func (w *world) workloadsIn(namespace string) map[Ref][]*object.Pod {
	if workloads, done := w.pods.byWorkload[namespace]; done {
		return workloads
	}
	workloads := map[Ref][]*object.Pod{}
	refs := map[object.Owner]Ref{}
	for _, pod := range w.pods.byNamespace[namespace] {
		ref, known := refs[pod.Owner()]
		if !known || ref.Kind == kindPod {
			ref = w.workloadOf(pod)
			refs[pod.Owner()] = ref
		}
		workloads[ref] = append(workloads[ref], pod)
	}
	w.pods.byWorkload[namespace] = workloads
	return workloads
}

// workloadOf names the workload that a pod counts under: its controller, its ReplicaSet's controller, or itself.
func (w *world) workloadOf(pod *object.Pod) Ref {
	owner := pod.Owner()
	if owner.Kind == "" {
		return Ref{kindPod, pod.Namespace, pod.Name}
	}
	direct := Ref{owner.Kind, pod.Namespace, owner.Name}
	if owner.Kind != string(kinds.ReplicaSet) {
		return direct
	}
	if set := w.stored(direct); set != nil && metav1.GetControllerOfNoCopy(set) != nil {
		above := metav1.GetControllerOfNoCopy(set)
		return Ref{above.Kind, pod.Namespace, above.Name}
	}
	// Without the ReplicaSet's object, its name still tells: it ends in the template's hash.
	for _, kind := range []string{kindDeployment, kindRollout} {
		name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels[revisionLabel(kind)])
		if found {
			return Ref{kind, pod.Namespace, name}
		}
	}
	return direct
}

// revisionLabel is the label by which a kind's controller tells its templates apart, if it does.
func revisionLabel(kind string) string {
	switch kind {
	case kindDeployment:
		return appsv1.DefaultDeploymentUniqueLabelKey
	case kindRollout:
		return rolloutHashLabel
	case kindStatefulSet, kindDaemonSet:
		return appsv1.ControllerRevisionHashLabelKey
	}
	return ""
}

// newest returns the pod that was created last, of one or more.
func newest(pods []*object.Pod) *object.Pod {
	return slices.MaxFunc(pods, func(a, b *object.Pod) int { return cmp.Compare(a.Created, b.Created) })
}

// decode returns a pod's trimmed object, which the caller may change.
func decode(pod *object.Pod) *corev1.Pod { return pod.Record().Object().(*corev1.Pod) }
