package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
)

// crowdedCluster describes nodes that ten pods fill, and the pods that preempt there.
type crowdedCluster struct {
	nodes, budgets int
	// milliCPU is what the smallest of 50 sorts of preemptor requests. A running pod has 3000 on average.
	milliCPU int
	// unequal gives the running pods different sizes.
	unequal bool
	// spread gives preemptors hard zone spread and host anti-affinity.
	spread bool
}

const preemptorSorts = 50

func (f crowdedCluster) objects() []Object {
	random := rand.New(rand.NewPCG(1, 1))
	var objects []Object
	for n := range f.nodes {
		name := fmt.Sprint("node-", n)
		topology := map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: fmt.Sprint("zone-", n%10)}
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: topology},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse("30"), "pods": resource.MustParse("110")},
			},
		})
		for i := range 10 {
			size := 3000
			if f.unequal {
				size = 750 + 500*i
			}
			pod := appPod(fmt.Sprintf("running-%d-%d", n, i), random.IntN(500), size, 100*random.Int32N(3))
			pod.Spec.NodeName = name
			pod.Status.StartTime = new(metav1.Unix(1+random.Int64N(1e6), 0))
			objects = append(objects, pod)
		}
	}
	for app := range f.budgets {
		objects = append(objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("app-", app)},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: appLabels(app)}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: int32(app % 3)},
		})
	}
	return objects
}

func (f crowdedCluster) preemptor(i int) *corev1.Pod {
	app := i % preemptorSorts
	pod := appPod(fmt.Sprint("preemptor-", i), app, f.milliCPU+10*app, 1000)
	if f.spread {
		peers := &metav1.LabelSelector{MatchLabels: pod.Labels}
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: peers,
		}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: peers},
			},
		}}
	}
	return pod
}

func appLabels(app int) map[string]string { return map[string]string{"app": fmt.Sprint("app-", app)} }

func appPod(name string, app, milliCPU int, priority int32) *corev1.Pod {
	requests := corev1.ResourceList{"cpu": *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name), Labels: appLabels(app)},
		Spec: corev1.PodSpec{
			Priority:   &priority,
			Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

// BenchmarkPreemption times a failed cycle with its search, the evictions and the preemptor's assumption.
// Views start cold. Each preemption is undone 1,000 cycles later, so that the cluster never runs out of victims.
func BenchmarkPreemption(b *testing.B) {
	for _, c := range []struct {
		name string
		crowdedCluster
	}{
		{"one victim", crowdedCluster{milliCPU: 2400}},
		{"three victims", crowdedCluster{milliCPU: 8400}},
		{"budgets", crowdedCluster{milliCPU: 2400, budgets: 100}},
		{"budgets, three victims", crowdedCluster{milliCPU: 8400, budgets: 100}},
		{"spread", crowdedCluster{milliCPU: 2400, budgets: 100, spread: true}},
		{"spread, three victims", crowdedCluster{milliCPU: 8400, budgets: 100, spread: true}},
		{"spread, unequal victims", crowdedCluster{milliCPU: 8400, budgets: 100, spread: true, unequal: true}},
	} {
		c.nodes = 5000
		b.Run(c.name, c.benchmark)
	}
}

func (f crowdedCluster) benchmark(b *testing.B) {
	e := engineWith(f.objects())
	pods := make([]*PendingPod, 1000)
	for i := range pods {
		pods[i] = NewPendingPod(f.preemptor(i))
	}
	evicted := make([][]Record, len(pods))
	b.ReportAllocs()
	for i := 0; b.Loop(); i = (i + 1) % len(pods) {
		e.Simulator().Forget(pods[i].UID)
		for _, victim := range evicted[i] {
			e.Put(victim)
		}
		evicted[i] = nil

		result := must(e.Place(b.Context(), Query{Pod: pods[i]}))
		if result.Preemption.Outcome != PreemptionFound {
			b.Fatalf("got %+v, want victims", result)
		}
		for _, victim := range result.Preemption.Victims {
			record := e.Store().Lookup(kinds.Pod, victim.Key)
			evicted[i] = append(evicted[i], record)
			e.Delete(record)
		}
		e.Simulator().Assume(pods[i], result.Preemption.Node, nil)
	}
}

// BenchmarkPreemptionWithoutCandidate is about a pod that some pod of its own priority keeps off each node.
func BenchmarkPreemptionWithoutCandidate(b *testing.B) {
	shape := crowdedCluster{nodes: 5000, milliCPU: 30_000}
	e := engineWith(shape.objects())
	for _, node := range e.cluster.Names(e.cluster.Nodes()) {
		e.Simulator().Assume(NewPendingPod(appPod("daemon-"+node, 0, 1, 1000)), node, nil)
	}
	q := Query{Pod: NewPendingPod(shape.preemptor(0))}
	b.ReportAllocs()
	for b.Loop() {
		if result := must(e.Place(b.Context(), q)); result.Preemption.Outcome != PreemptionNoCandidate {
			b.Fatalf("got %+v, want no candidate", result)
		}
	}
}
