package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Backlog has as many pending pods as nodes, and they fit nowhere. Each node has one
// large pod, whose room would suit exactly one of them, and nine small ones.
var Backlog = Workload{Name: "backlog", Nodes: 1000, Pending: 1000, PodsPerNode: 10, shape: backlog}

const (
	smallMilliCPU, smallMebibytes = 100, 128
	largeMilliCPU, largeMebibytes = 12_000, 60 << 10
)

// backlog has every pending pod lack CPU. Every other one also lacks memory on a node with more
// than eight small pods, so the counts in its message change as those come and go.
func backlog(c *Cluster) {
	large, small := c.LargeAndSmall()
	for _, pod := range large {
		setRequests(pod, largeMilliCPU, largeMebibytes)
	}
	for _, pod := range small {
		setRequests(pod, smallMilliCPU, smallMebibytes)
	}
	for i, pod := range c.Pending {
		mebibytes := []int{1024, nodeMebibytes - largeMebibytes - 8*smallMebibytes}[i%2]
		setRequests(pod, 24_000+20*(i%pendingApps), mebibytes)
		c.Expected[pod.Name] = Refused
	}
}

// LargeAndSmall divides the running pods of Backlog. Both lists go round the nodes.
func (c *Cluster) LargeAndSmall() (large, small []*corev1.Pod) {
	var pods []*corev1.Pod
	for i := range len(c.Running) / len(c.Nodes) {
		for n := range c.Nodes {
			pods = append(pods, c.runningOn(n)[i])
		}
	}
	return pods[:len(c.Nodes)], pods[len(c.Nodes):]
}

// Replacement returns the ith pod that takes the place of a small one of Backlog. It spreads as those of "spread" do.
func Replacement(i int) *corev1.Pod {
	app := i % pendingApps
	pod := newPod(fmt.Sprintf("replacement-%d", i), app, requests(smallMilliCPU, smallMebibytes))
	spreadOver(pod, selectApp(app))
	return pod
}
