package engine_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/simulation"
)

func nodeWithCPU(name, cpu string) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse(cpu), "pods": resource.MustParse("110")}
	return node
}

// podWithCPU sets only a limit. As in a cluster, the request follows from it.
func podWithCPU(name, cpu string) *corev1.Pod {
	container := corev1.Container{Name: "main", Image: "web"}
	container.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse(cpu)}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pod.Spec.Containers = []corev1.Container{container}
	return pod
}

// twoNodes has a node with 2 CPUs, and one with 8 of which a pod holds 3.
func twoNodes() *engine.Engine {
	running := podWithCPU("batch", "3")
	running.Spec.NodeName = "large"
	e := engine.New()
	if err := e.Load(nodeWithCPU("small", "2"), nodeWithCPU("large", "8"), running); err != nil {
		log.Fatal(err)
	}
	return e
}

func queryForCPU(cpu string) engine.Query {
	pod := engine.NewPendingPod(podWithCPU("web", cpu))
	return engine.Query{Pod: pod}
}

func Example() {
	e := engine.New()
	if err := e.Load(nodeWithCPU("small", "2"), nodeWithCPU("large", "8")); err != nil {
		log.Fatal(err)
	}
	pod := engine.NewPendingPod(podWithCPU("web", "4"))
	result, err := e.Place(context.Background(), engine.Query{Pod: pod})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Node)
	// Output: large
}

func ExampleEngine_Load() {
	e := engine.New()
	err := e.Load(nodeWithCPU("small", "2"), podWithCPU("odd", "-1"))
	fmt.Println("refused:", err != nil)

	// One invalid object keeps all of them out.
	filtered, err := e.Filter(context.Background(), queryForCPU("1"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(filtered.Summary)
	// Output:
	// refused: true
	// no nodes available to schedule pods
}

func ExampleEngine_Filter() {
	filtered, err := twoNodes().Filter(context.Background(), queryForCPU("4"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("feasible:", filtered.Feasible)
	for _, rejection := range filtered.Rejections {
		fmt.Println(rejection.Rule, "rejects", rejection.Nodes, rejection.Reasons)
	}
	// Output:
	// feasible: [large]
	// NodeResourcesFit rejects [small] [Insufficient cpu]
}

func ExampleEngine_Score() {
	ranking, err := twoNodes().Score(context.Background(), queryForCPU("500m"), 0, true)
	if err != nil {
		log.Fatal(err)
	}
	for _, score := range ranking.Scores {
		fmt.Println(score.Node, score.Rules["NodeResourcesFit"])
	}
	// Output:
	// small 75
	// large 56
}

func ExampleEngine_Preempt() {
	urgent := podWithCPU("urgent", "6")
	urgent.Spec.Priority = new(int32(1000))
	preemption, err := twoNodes().Preempt(context.Background(), engine.Query{Pod: engine.NewPendingPod(urgent)})
	if err != nil {
		log.Fatal(err)
	}
	for _, victim := range preemption.Victims {
		fmt.Println("evict", victim.Key.Name, "from", preemption.Node)
	}
	// Output: evict batch from large
}

func ExampleEngine_Explain() {
	explanation, err := twoNodes().Explain(context.Background(), queryForCPU("6"), 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(explanation.Headline)
	for _, change := range explanation.Diagnosis.Fixes {
		fmt.Println("-", change.Text)
	}
	// Output:
	// the nearest miss, large, lacks 1 CPU
	// - lower the pod's request to 5 CPU
	// - add a node like large
}

// A simulation places whole workloads on a copy of the cluster.
func Example_simulate() {
	const deployment = `{
		"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
		"spec": {
			"replicas": 4,
			"selector": {"matchLabels": {"app": "web"}},
			"template": {
				"metadata": {"labels": {"app": "web"}},
				"spec": {"containers": [{"name": "main", "image": "web", "resources": {"limits": {"cpu": "2"}}}]}
			}
		}
	}`
	var request simulation.Request
	_, err := request.Manifests.Add(metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, []byte(deployment))
	if err != nil {
		log.Fatal(err)
	}
	result, err := simulation.Run(context.Background(), twoNodes(), request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Placed, "placed,", result.Unplaced, "left")
	// Output: 3 placed, 1 left
}
