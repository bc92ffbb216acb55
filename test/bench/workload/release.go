package workload

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Release is the cluster of the simulations: 150,000 running pods of 500 ReplicaSets, a fifth of them under a
// PodDisruptionBudget. Its pending pods are the replicas of one more, and so get default spreading.
var Release = Workload{Name: "release", Nodes: 5000, Pending: 10_000, PodsPerNode: 30, shape: released}

func released(c *Cluster) {
	for _, pod := range c.Pending {
		pod.Labels[appLabel] = appName(c.apps)
		setRequests(pod, 100, 128)
	}
	for _, pod := range slices.Concat(c.Running, c.Pending) {
		ownByReplicaSet(pod)
	}
	for app := range c.apps + 1 {
		c.Others = append(c.Others, replicaSetOf(app))
		if app%5 == 1 {
			c.Others = append(c.Others, &policyv1.PodDisruptionBudget{
				TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
				ObjectMeta: namespaced(appName(app)),
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selectApp(app), MinAvailable: new(intstr.FromInt32(1))},
			})
		}
	}
}

func ownByReplicaSet(pod *corev1.Pod) {
	app := pod.Labels[appLabel]
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)},
	}
}

func replicaSetOf(app int) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
		ObjectMeta: namespaced(appName(app)),
		Spec:       appsv1.ReplicaSetSpec{Selector: selectApp(app)},
	}
}
