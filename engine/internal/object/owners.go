package object

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
)

// Owner names a pod's controller, within the pod's namespace.
type Owner struct{ Kind, Name string }

func ownerOf(pod *corev1.Pod) Owner {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return Owner{Kind: owner.Kind, Name: owner.Name}
	}
	return Owner{}
}

// Owner returns the pod's controller, or the zero Owner if it has none.
func (p *Pod) Owner() Owner { return p.owner.Value() }

// BelongsToNode reports whether the pod is a DaemonSet's or mirrors a static
// pod, and so cannot move. It reads the encoded pod, which is too slow for decisions.
func (p *Pod) BelongsToNode() bool {
	if owner := p.Owner(); owner.Kind == string(kinds.DaemonSet) || owner.Kind == string(kinds.Node) {
		return true
	}
	// Searching for the key spares decoding nearly every pod.
	return strings.Contains(p.wire, corev1.MirrorPodAnnotationKey) &&
		metav1.HasAnnotation(p.decode().ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// IsDaemon reports whether a DaemonSet controls pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// Controller names the object that controls the pod, if it is of a watched kind.
func (p *PendingPod) Controller() (kinds.Kind, Key) {
	owner := metav1.GetControllerOfNoCopy(p.Object)
	if owner == nil {
		return "", Key{}
	}
	info, watched := kinds.Lookup(kinds.Kind(owner.Kind))
	if !watched || info.Resource.GroupVersion().String() != owner.APIVersion {
		return "", Key{}
	}
	return info.Kind, Key{Namespace: p.Namespace, Name: owner.Name}
}
