package rule

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// WorkloadOf names the object at the top of pod's controllers, or pod itself if it has none.
func WorkloadOf(state *cluster.Cluster, pod *object.Pod) Ref {
	named := func(kind, name string) Ref {
		return Ref{kinds.Kind(kind), cluster.Key{Namespace: pod.Namespace, Name: name}}
	}
	owner := pod.Owner()
	if owner == (object.Owner{}) {
		return Ref{kinds.Pod, pod.Key}
	}
	controller := named(owner.Kind, owner.Name)
	if controller.Kind != kinds.ReplicaSet && controller.Kind != kinds.Job {
		return controller
	}
	if record := state.Lookup(controller.Kind, controller.Key); record.Exists() {
		if top := metav1.GetControllerOfNoCopy(record.Object()); top != nil {
			return named(top.Kind, top.Name)
		}
		return controller
	}
	// Files often lack the ReplicaSet. A Deployment names it after itself and the hash.
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && controller.Kind == kinds.ReplicaSet {
		return named(string(kinds.Deployment), name)
	}
	return controller
}

// RevisionLabel returns the label that tells pod's revision from its workload's others, or "".
func RevisionLabel(pod *object.Pod) string {
	for _, key := range []string{
		appsv1.DefaultDeploymentUniqueLabelKey, "rollouts-pod-template-hash", appsv1.ControllerRevisionHashLabelKey,
	} {
		if pod.Labels.Has(key) {
			return key
		}
	}
	return ""
}
