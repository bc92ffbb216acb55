package testbed

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// liftNotReadyTaints stands in for the node lifecycle controller, which would also
// declare every node lost, since no kubelet sends heartbeats.
func liftNotReadyTaints(ctx context.Context, client kubernetes.Interface, nodes cache.SharedInformer) error {
	return onChange(nodes, func(node *corev1.Node) {
		if !slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) {
			return
		}
		if err := liftNotReadyTaint(ctx, client, node.Name); err != nil {
			klog.ErrorS(err, "Could not lift the not-ready taint", "node", klog.KObj(node))
		}
	})
}

// liftNotReadyTaint removes the taint that admission gives every new node, unless
// the node reports that it is not ready.
func liftNotReadyTaint(ctx context.Context, client kubernetes.Interface, name string) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if reportsNotReady(node) || !slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) {
			return nil
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isNotReadyTaint)
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func isNotReadyTaint(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeNotReady && taint.Effect == corev1.TaintEffectNoSchedule
}

func reportsNotReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status != corev1.ConditionTrue
	})
}
