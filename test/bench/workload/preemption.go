package workload

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const budgets = 100

// nearlyFull leaves one CPU free on each node. Every other pending pod fits
// there, and the rest have to evict.
func nearlyFull(c *Cluster) {
	for _, pod := range c.Running {
		setRequests(pod, 31_000*len(c.Nodes)/len(c.Running), 1024)
	}
	for i, pod := range c.Pending {
		pod.Spec.Priority = new(int32(1000))
		if i%2 == 1 {
			setRequests(pod, 2000+10*(i%pendingApps), 1024)
			c.Expected[pod.Name] = Nominated
		}
	}
}

// budgeted makes every pending pod evict. The running pods have three priorities and
// distinct start times. The first 100 apps have a budget that allows 0, 1 or 2 disruptions.
func budgeted(c *Cluster) {
	nearlyFull(c)
	epoch := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	for i, pod := range c.Running {
		// A prime step keeps the order of starts apart from the order of nodes.
		started := time.Duration(i*7919%len(c.Running)) * time.Second
		pod.Status.StartTime = new(metav1.NewTime(epoch.Add(started)))
		pod.Spec.Priority = new(int32(100 * (i % 3)))
	}
	for i, pod := range c.Pending {
		setRequests(pod, 2000+10*(i%pendingApps), 1024)
		c.Expected[pod.Name] = Nominated
	}
	for app := range budgets {
		allowed := int32(app % 3)
		c.Others = append(c.Others, &policyv1.PodDisruptionBudget{
			TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
			ObjectMeta: namespaced(appName(app)),
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:       selectApp(app),
				MaxUnavailable: new(intstr.FromInt32(allowed)),
			},
			Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		})
	}
}

func budgetedAndSpread(c *Cluster) {
	budgeted(c)
	antiAffinity(c)
	for i, pod := range c.Pending {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       corev1.LabelTopologyZone,
			WhenUnsatisfiable: corev1.DoNotSchedule,
			LabelSelector:     selectApp(i % pendingApps),
		}}
	}
}
