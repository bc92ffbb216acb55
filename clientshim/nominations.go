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

// report tells the service what became of the last refused pod. The framework
// says who is nominated on a node but not where a pod is, hence the search.
func (n *nominations) report(nodes []fwk.NodeInfo) {
	pod := n.refused
	if n.refused = nil; pod == nil {
		return
	}
	latest, err := n.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	if err != nil || latest.UID != pod.UID || latest.Spec.NodeName != "" {
		return
	}
	for _, node := range nodes {
		for _, nominee := range n.handle.NominatedPodsForNode(node.Node().Name) {
			if nominee.GetPod().UID == pod.UID {
				n.link.Nominate(pod, node.Node().Name)
				return
			}
		}
	}
	n.link.Nominate(pod, "")
}
