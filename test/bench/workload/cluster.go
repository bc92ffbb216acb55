package workload

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
)

// Namespace holds every generated pod and claim.
const Namespace = "bench"

const (
	zones       = 10
	pendingApps = 50
	appLabel    = "app"

	nodeMebibytes = 128 << 10
)

// Outcome is what one scheduling cycle does with a pod.
type Outcome int

const (
	// Placed means that the pod got a node.
	Placed Outcome = iota
	// Refused means that it fits nowhere and no eviction helps.
	Refused
	// Nominated means that preemption chose a node and victims for it.
	Nominated
)

func (o Outcome) String() string { return [...]string{"placed", "refused", "nominated"}[o] }

// Cluster holds a workload's objects. Each has its TypeMeta and no resourceVersion.
type Cluster struct {
	Nodes   []*corev1.Node
	Running []*corev1.Pod
	// Pending is in queue order: pod i belongs to app i mod 50.
	Pending []*corev1.Pod
	// Others are the objects of all remaining kinds.
	Others []kinds.Object
	// Expected names the pending pods whose outcome is not Placed.
	Expected map[string]Outcome

	apps int
}

// plainCluster has pods that ask for CPU and memory and nothing else. The
// pending apps are the first 50 of the running ones.
func plainCluster(w Workload) *Cluster {
	c := &Cluster{apps: max(pendingApps, w.Nodes/10), Expected: map[string]Outcome{}}
	c.Others = append(c.Others, &corev1.Namespace{
		TypeMeta:   coreType("Namespace"),
		ObjectMeta: metav1.ObjectMeta{Name: Namespace, Labels: map[string]string{corev1.LabelMetadataName: Namespace}},
	})
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Runs must repeat.
	for n := range w.Nodes {
		node := newNode(n)
		c.Nodes = append(c.Nodes, node)
		for range w.PodsPerNode {
			app := random.IntN(c.apps)
			// Nodes end up about a third full, however many pods they run.
			milliCPU, mebibytes := 2500*(1+app%8)/w.PodsPerNode, 2560*(1+app%15)/w.PodsPerNode
			pod := newPod(fmt.Sprintf("running-%d", len(c.Running)), app, requests(milliCPU, mebibytes))
			pod.Spec.NodeName, pod.Status.Phase = node.Name, corev1.PodRunning
			c.Running = append(c.Running, pod)
		}
	}
	for i := range w.Pending {
		app := i % pendingApps
		c.Pending = append(c.Pending, newPod(fmt.Sprintf("pending-%d", i), app, requests(100+10*app, 128+16*app)))
	}
	return c
}

func newNode(n int) *corev1.Node {
	name := fmt.Sprintf("node-%d", n)
	size := requests(32_000, nodeMebibytes)
	size[corev1.ResourcePods] = resource.MustParse("110")
	return &corev1.Node{
		TypeMeta: coreType("Node"),
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{
			corev1.LabelHostname:     name,
			corev1.LabelTopologyZone: zoneName(n),
		}},
		Status: corev1.NodeStatus{Capacity: size, Allocatable: size.DeepCopy()},
	}
}

func newPod(name string, app int, needs corev1.ResourceList) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   coreType("Pod"),
		ObjectMeta: namespaced(name),
		Spec: corev1.PodSpec{
			SchedulerName: corev1.DefaultSchedulerName,
			Containers: []corev1.Container{{
				Name: "main", Image: "registry.example/app:1", Resources: corev1.ResourceRequirements{Requests: needs},
			}},
		},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	pod.Labels = map[string]string{appLabel: appName(app)}
	return pod
}

func requests(milliCPU, mebibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

func coreType(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func namespaced(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: types.UID(name)}
}

func appName(app int) string { return fmt.Sprintf("app-%d", app) }

func zoneName(n int) string { return fmt.Sprintf("zone-%d", n%zones) }

// Objects returns the whole cluster, pending pods last.
func (c *Cluster) Objects() []kinds.Object {
	objects := append([]kinds.Object(nil), c.Others...)
	for _, node := range c.Nodes {
		objects = append(objects, node)
	}
	for _, pods := range [][]*corev1.Pod{c.Running, c.Pending} {
		for _, pod := range pods {
			objects = append(objects, pod)
		}
	}
	return objects
}

// WriteFile writes the cluster as JSON documents, for berth serve --from.
func (c *Cluster) WriteFile(path string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriter(file)
	encoder := json.NewEncoder(out)
	for _, object := range c.Objects() {
		if err := encoder.Encode(object); err != nil {
			return err
		}
	}
	return out.Flush()
}
