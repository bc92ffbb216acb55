package testbed

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// finishPodDeletions removes each terminating pod, as its kubelet would once the
// containers have stopped. A finalizer keeps a pod terminating.
func finishPodDeletions(ctx context.Context, client kubernetes.Interface, pods cache.SharedInformer) error {
	return onChange(pods, func(pod *corev1.Pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return
		}
		now := metav1.NewDeleteOptions(0)
		now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *now)
		if err != nil && !apierrors.IsNotFound(err) {
			klog.ErrorS(err, "Could not finish deleting a pod", "pod", klog.KObj(pod))
		}
	})
}
