package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// byNode is in no order, and is filled only if nodes are drained or removed.
	byNode map[string][]*object.Pod
	// budgets has each namespace that has been asked about.
	budgets map[string]*namespaceBudgets
	// displaced are on drained or removed nodes.
	displaced   []*object.Pod
	pending     []*object.Pod
	terminating []*object.Pod
	// unready have a node.
	unready sets.Set[*object.Pod]
	// unsettledOf has each workload's pending and unready pods, and displacedOf its displaced ones. They are in no order.
	unsettledOf, displacedOf map[Ref][]*object.Pod
}

func (w *world) indexPods(byNode bool) {
	index := podIndex{
		byNamespace: map[string][]*object.Pod{},
		byWorkload:  map[string]map[Ref][]*object.Pod{},
		byNode:      map[string][]*object.Pod{},
		budgets:     map[string]*namespaceBudgets{},
		unready:     sets.New[*object.Pod](),
	}
	w.engine.Store().Select(kinds.Pod, func(record object.Record) bool {
		pod := record.Pod()
		switch {
		case pod.Terminating:
			index.terminating = append(index.terminating, pod)
			return false
		case pod.NodeName == "":
			index.pending = append(index.pending, pod)
		case record.Readiness() != kinds.Ready && record.Readiness() != kinds.Unreported:
			index.unready.Insert(pod)
		}
		if byNode {
			index.byNode[pod.NodeName] = append(index.byNode[pod.NodeName], pod)
		}
		index.byNamespace[pod.Namespace] = append(index.byNamespace[pod.Namespace], pod)
		return false
	})
	slices.SortFunc(index.pending, comparePods)
	index.unsettledOf = w.byWorkload(slices.Concat(index.pending, index.unready.UnsortedList()))
	w.pods = index
}

// findDisplaced follows the choice of nodes to drain and to remove.
func (w *world) findDisplaced() {
	w.pods.displaced = w.podsOn(slices.AppendSeq(w.drained.UnsortedList(), maps.Keys(w.removed)))
	slices.SortFunc(w.pods.displaced, comparePods)
	w.pods.displacedOf = w.byWorkload(w.pods.displaced)
}

// podsOn is in no order.
func (w *world) podsOn(nodes []string) (pods []*object.Pod) {
	for _, name := range nodes {
		pods = append(pods, w.pods.byNode[name]...)
	}
	return pods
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
	if w.pods.byWorkload[namespace] == nil {
		w.pods.byWorkload[namespace] = w.byWorkload(w.pods.byNamespace[namespace])
	}
	return w.pods.byWorkload[namespace]
}

// byWorkload keeps the order of each workload's pods.
func (w *world) byWorkload(pods []*object.Pod) map[Ref][]*object.Pod {
	workloads := map[Ref][]*object.Pod{}
	byOwner := map[Ref]Ref{}
	for _, pod := range pods {
		owner := Ref{pod.Owner().Kind, pod.Namespace, pod.Owner().Name}
		ref, known := byOwner[owner]
		if !known || ref.Kind == kindPod {
			ref = w.workloadOf(pod)
			byOwner[owner] = ref
		}
		workloads[ref] = append(workloads[ref], pod)
	}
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
