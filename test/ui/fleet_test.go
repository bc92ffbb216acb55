package ui

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
)

const gpu = "example.com/gpu"

func amounts(millicores, gibibytes int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(gibibytes<<30, resource.BinarySI),
	}
}

// newPod returns a pending pod of a ReplicaSet.
func newPod(namespace, app string, replica int, requests corev1.ResourceList) *corev1.Pod {
	name := fmt.Sprintf("%s-%d", app, replica)
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(name), Labels: map[string]string{"app": app},
			OwnerReferences:   []metav1.OwnerReference{owner},
			CreationTimestamp: metav1.NewTime(time.Now().Add(-time.Duration(len(app)) * 4 * time.Minute)),
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: app, Image: app, Resources: corev1.ResourceRequirements{Requests: requests}},
		}},
	}
}

// fleet is a busy cluster of three zones and three pools, in which pods are pending for several causes.
func fleet(nodes int) []engine.Object {
	random := rand.New(rand.NewPCG(1, 2))
	var objects []engine.Object
	for i := range nodes {
		node := fleetNode(i)
		objects = append(objects, node)
		free := min(int64(random.ExpFloat64()*6000), 11_500) // too little for shop/indexer
		left := node.Status.Allocatable.Cpu().MilliValue() - free
		for left >= 500 {
			size := min(left, 500*random.Int64N(6)+750) / 250 * 250
			app := []string{"web", "checkout", "search", "cart", "ledger"}[random.IntN(5)]
			pod := newPod("shop", app, len(objects), amounts(size, 1+size*(1+random.Int64N(4))/1200))
			pod.Spec.NodeName = node.Name
			objects = append(objects, pod)
			left -= size
		}
		if node.Labels["pool"] == "gpu" {
			pod := newPod("ml", "trainer", i, corev1.ResourceList{gpu: *resource.NewQuantity(3+random.Int64N(6), "")})
			pod.Spec.NodeName = node.Name
			objects = append(objects, pod)
		}
	}
	return append(objects, pendingPods()...)
}

func fleetNode(i int) *corev1.Node {
	pool := []string{"general", "general", "general", "general", "general", "memory", "memory", "gpu"}[i/3%8]
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%04d", pool, i)}}
	node.Labels = map[string]string{
		corev1.LabelHostname: node.Name, corev1.LabelTopologyZone: "zone-" + "abc"[i%3:i%3+1], "pool": pool,
	}
	node.Spec.Unschedulable = i%61 == 60
	node.Status.Allocatable = amounts(16_000, 64)
	switch pool {
	case "memory":
		node.Status.Allocatable = amounts(16_000, 128)
	case "gpu":
		node.Status.Allocatable[gpu] = resource.MustParse("8")
		node.Spec.Taints = []corev1.Taint{{Key: gpu, Effect: corev1.TaintEffectNoSchedule}}
	}
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	return node
}

func pendingPods() []engine.Object {
	var pods []engine.Object
	for i := range 12 {
		pods = append(pods, newPod("shop", "indexer", i, amounts(12_000, 8)), newPod("data", "etl-nightly", i, amounts(14_000, 4)))
	}
	for i := range 4 {
		pod := newPod("ml", "finetune", i, corev1.ResourceList{gpu: resource.MustParse("2")})
		pod.Spec.NodeSelector = map[string]string{"pool": "gpu"}
		pods = append(pods, pod)
	}
	misspelt := newPod("data", "cache", 0, amounts(500, 16))
	misspelt.Spec.NodeSelector = map[string]string{"pool": "memroy"}
	placeable := newPod("shop", "reports", 0, amounts(4000, 24))
	return append(pods, misspelt, placeable)
}
