package engine

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

func replicaWithCPU(name, set, node, cpu string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: name, UID: types.UID(name),
		Labels: map[string]string{"app": set, "pod-template-hash": "1"},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set + "-1", Controller: new(true)},
		},
	}}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	pod.Spec = corev1.PodSpec{
		NodeName:   node,
		Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{Requests: requests}}},
	}
	return pod
}

// nearlyFull has nodes with 32 CPUs, and pods with one on each.
func nearlyFull(nodes, podsPerNode int) *Engine {
	e := New()
	for n := range nodes {
		name := fmt.Sprint("node-", n)
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("32"), "pods": resource.MustParse("110")}
		e.Put(NewRecord(node))
		for p := range podsPerNode {
			e.Put(NewRecord(replicaWithCPU(fmt.Sprint(name, "-", p), fmt.Sprint("set-", (n+p)%500), name, "1")))
		}
	}
	return e
}

func TestTrialsKeepAssumptionsAndWakeNobody(t *testing.T) {
	e := nearlyFull(2, 28)
	assumed := replicaWithCPU("assumed", "other", "", "3")
	e.Put(NewRecord(assumed))
	e.Simulator().Assume(NewPendingPod(assumed), "node-0", nil)
	e.cluster.Observer = func(change cluster.Change) { t.Errorf("observed %v", change) }
	log := e.openLog()

	q := Query{Pod: NewPendingPod(replicaWithCPU("new", "web", "", "4")), Nodes: []string{"node-0"}}
	changes := must(e.Explain(t.Context(), q, 1)).Misses[0].Findings[0].Changes
	if len(changes) == 0 || changes[0].Text != "move pod assumed away" || !changes[0].Checked {
		t.Fatalf("got the changes %v, want to move the assumed pod", changes)
	}
	q = Query{Pod: NewPendingPod(replicaWithCPU("new", "web", "", "40"))}
	if fix := must(e.Explain(t.Context(), q, 1)).Diagnosis.Fixes[0]; !addsNode(fix) {
		t.Fatalf("got the fix %v, want to add a node", fix)
	}
	pods := len(e.cluster.PodsOn("node-0")) + len(e.cluster.PodsOn("node-1"))
	if e.Store().Stats().Assumptions != 1 || pods != 57 || e.cluster.Nodes().Len() != 2 || log.Len() != 0 {
		t.Errorf("left %v, with %d placed pods and %d logged changes", e.Store().Stats(), pods, log.Len())
	}
}

// BenchmarkExplain compares a pending pod's explanation with and without advice, among 5,000 nodes and 150,000 pods.
func BenchmarkExplain(b *testing.B) {
	e := nearlyFull(5000, 30)
	q := Query{Pod: NewPendingPod(replicaWithCPU("new", "set-1", "", "4"))}
	b.Run("Describe", func(b *testing.B) {
		for b.Loop() {
			must(e.Describe(b.Context(), q, 1))
		}
	})
	b.Run("Explain", func(b *testing.B) {
		for b.Loop() {
			must(e.Explain(b.Context(), q, 1))
		}
	})
}
