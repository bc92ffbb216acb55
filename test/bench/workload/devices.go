package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/nvidia"
)

const (
	gpusPerNode = 8
	// A partitioned GPU is published as 14 devices.
	partitionedGPUsPerNode = 2
	smallGPU, largeGPU     = 40, 80 // GiB
)

// gpus has pods that want one or two GPUs with enough memory. Nodes have from 2 to 6 taken.
func gpus(c *Cluster) {
	c.addGPUs(func(n, _ int) int { return 2 + n%5 })
	for i, pod := range c.Pending {
		app := i % pendingApps
		memory := []int{smallGPU, largeGPU}[app/2%2]
		c.addResourceClaim(pod, nvidia.Request("gpu", nvidia.GPUClass, int64(1+app%2), nvidia.MemoryAtLeast(memory)))
	}
}

// gpusAllTaken has pods that want large GPUs, while only small ones are free.
func gpusAllTaken(c *Cluster) {
	c.addGPUs(func(n, memory int) int {
		if memory == largeGPU {
			return gpusPerNode
		}
		return 2 + n%5
	})
	for i, pod := range c.Pending {
		c.addResourceClaim(pod, nvidia.Request("gpu", nvidia.GPUClass, int64(1+i%2), nvidia.MemoryAtLeast(largeGPU)))
		c.Expected[pod.Name] = Refused
	}
}

// addGPUs gives every other node large GPUs, and the rest small ones. Running pods hold one each of those that are taken.
func (c *Cluster) addGPUs(taken func(n, memory int) int) {
	class, _ := nvidia.Classes()
	c.add(class)
	for n, node := range c.Nodes {
		memory := []int{smallGPU, largeGPU}[n%2]
		c.add(nvidia.WholeGPUs(node.Name, gpusPerNode, memory))
		for i := range taken(n, memory) {
			c.allocate(c.runningOn(n)[i], nvidia.GPUClass, fmt.Sprint("gpu-", i))
		}
	}
}

// gpuPartitions has pods that want two partitions of one GPU. Each node has half of
// its first GPU taken, and a seventh of the second, at a place that varies.
func gpuPartitions(c *Cluster) {
	_, class := nvidia.Classes()
	c.add(class)
	for n, node := range c.Nodes {
		for _, slice := range nvidia.PartitionedGPUs(node.Name, partitionedGPUsPerNode) {
			c.add(slice)
		}
		c.allocate(c.runningOn(n)[0], nvidia.MIGClass, fmt.Sprint("gpu-0-mig-3g20gb-", 4*(n%2)))
		c.allocate(c.runningOn(n)[1], nvidia.MIGClass, fmt.Sprint("gpu-1-mig-1g5gb-", n%7))
	}
	for i, pod := range c.Pending {
		larger := []string{"2g.10gb", "3g.20gb"}[i%2]
		claim := c.addResourceClaim(pod,
			nvidia.Request("large", nvidia.MIGClass, 1, nvidia.Has("profile", larger)),
			nvidia.Request("small", nvidia.MIGClass, 1, nvidia.Has("profile", "1g.5gb")))
		claim.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(nvidia.ParentUUID)}}
	}
}

func (c *Cluster) runningOn(n int) []*corev1.Pod {
	each := len(c.Running) / len(c.Nodes)
	return c.Running[n*each : (n+1)*each]
}

// add gives object its TypeMeta, and makes it one of Others.
func (c *Cluster) add(object kinds.Object) {
	kind, _ := kinds.Of(object)
	object.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	c.Others = append(c.Others, object)
}

// addResourceClaim gives pod a ResourceClaim of its own, as if from a template.
func (c *Cluster) addResourceClaim(pod *corev1.Pod, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	const name = "gpu"
	claim := &resourcev1.ResourceClaim{ObjectMeta: namespaced(pod.Name + "-" + name)}
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, pod.GroupVersionKind())}
	claim.Spec.Devices.Requests = requests
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: name, ResourceClaimTemplateName: new(name)}}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: name, ResourceClaimName: &claim.Name}}
	c.add(claim)
	return claim
}

// allocate gives a running pod one device of its node.
func (c *Cluster) allocate(pod *corev1.Pod, class, device string) {
	node := pod.Spec.NodeName
	claim := c.addResourceClaim(pod, nvidia.Request("gpu", class, 1))
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	claim.Status.Allocation = &resourcev1.AllocationResult{
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{
			{Request: "gpu", Driver: nvidia.Driver, Pool: node, Device: device},
		}},
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
			},
		}}},
	}
}
