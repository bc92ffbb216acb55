package clientshim

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/link"
)

// nominations finds out where preemption nominated a pod. The next cycle must
// leave that room alone, and runs before any watch shows the pod's status.
// Only the scheduling goroutine may use it.
type nominations struct {
	link   *link.Link
	handle fwk.Handle
	// refused is the last cycle's pod, if its nomination may have changed.
	refused *corev1.Pod
}

// report tells the service what became of the last refused pod.
func (n *nominations) report(nodes []fwk.NodeInfo) {
	pod := n.refused
	if n.refused = nil; pod == nil || !n.pending(pod) {
		return
	}
	n.link.Nominate(pod, n.find(pod, nodes))
	// If the watch settled the pod meanwhile, nothing else would free that room.
	if !n.pending(pod) {
		n.link.Nominate(pod, "")
		n.link.Settle(pod, true)
	}
}

func (n *nominations) pending(pod *corev1.Pod) bool {
	latest, err := n.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	return err == nil && latest.UID == pod.UID && latest.Spec.NodeName == ""
}

// find searches, because the framework says who is nominated on a node but not where a pod is.
func (n *nominations) find(pod *corev1.Pod, nodes []fwk.NodeInfo) string {
	for _, node := range nodes {
		for _, nominee := range n.handle.NominatedPodsForNode(node.Node().Name) {
			if nominee.GetPod().UID == pod.UID {
				return node.Node().Name
			}
		}
	}
	return ""
}
