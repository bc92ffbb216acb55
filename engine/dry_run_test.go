package engine

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// fullCluster has ten pods of one CPU on each node of ten CPUs, and a pod that
// needs three CPUs and has both anti-affinity and a spread constraint.
func fullCluster(nodes int) (*Engine, Query) {
	podWith := func(name, app, cpu string) *corev1.Pod {
		requests := corev1.ResourceList{"cpu": resource.MustParse(cpu)}
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"app": app}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
		}
	}
	var objects []Object
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}}
		node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelTopologyZone: fmt.Sprint("z", i%3)}
		node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("10"), "pods": resource.MustParse("110")}
		objects = append(objects, node)
		for j := range 10 {
			pod := podWith(fmt.Sprint("p", i, "-", j), "batch", "1")
			pod.Spec.NodeName = node.Name
			objects = append(objects, pod)
		}
	}
	pod := podWith("web", "web", "3")
	peers := &metav1.LabelSelector{MatchLabels: pod.Labels}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: peers},
	}
	apart := []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: peers}}
	pod.Spec.Affinity = &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart},
	}
	return engineWith(objects), Query{Pod: NewPendingPod(pod)}
}

// countVictims empties each node, puts its pods back one by one, and counts those that cannot stay.
func countVictims(c *cycle, dryRun *rule.DryRun) (victims int) {
	for id := range c.asked.All() {
		node := c.Cluster.Node(id)
		dryRun.Reset(node)
		for _, pod := range node.Pods {
			dryRun.RemovePod(pod)
		}
		for _, pod := range node.Pods {
			dryRun.AddPod(pod)
			if _, status := dryRun.Status(); !status.Fits() {
				dryRun.RemovePod(pod)
				victims++
			}
		}
	}
	return victims
}

func TestADryRunAllocatesNothingPerNode(t *testing.T) {
	const nodes = 100
	e, q := fullCluster(nodes)
	inCycle(t, e, q, func(c *cycle) {
		dryRun := c.NewDryRun(c.profile.Filters, c.asked)
		var victims int
		allocations := testing.AllocsPerRun(5, func() { victims = countVictims(c, dryRun) })
		if victims != 3*nodes || allocations > 0 {
			t.Errorf("got %d victims with %v allocations, want %d with none", victims, allocations, 3*nodes)
		}
	})
}

func BenchmarkDryRunOn5000Nodes(b *testing.B) {
	e, q := fullCluster(5000)
	b.ReportAllocs()
	for b.Loop() {
		must(decide(b.Context(), e, q, func(c *cycle) int { return countVictims(c, c.NewDryRun(c.profile.Filters, c.asked)) }))
	}
}
