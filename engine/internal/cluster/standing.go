package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
)

// AssumedNode names the node that a scheduler has chosen for a pod that is not
// bound yet, or is empty.
func (c *Cluster) AssumedNode(uid types.UID) string {
	if assumption, ok := c.assumed[uid]; ok {
		return assumption.pod.NodeName
	}
	return ""
}

// BelongsToNode reports whether the pod is a DaemonSet's or mirrors a static
// pod, and so cannot move. It decodes the pod, which is too slow for decisions.
func (p *Pod) BelongsToNode() bool {
	pod := p.decode()
	owner := metav1.GetControllerOfNoCopy(pod)
	return IsDaemon(pod) || owner != nil && owner.Kind == string(kinds.Node) || metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// IsDaemon reports whether a DaemonSet controls pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}
