package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// patience is generous for a busy machine, yet well short of the five minutes
// after which a scheduler retries a pod that no event woke.
const patience = 2 * time.Minute

// Eventually repeats check until it succeeds. After two minutes, or when ctx
// ends, it gives up with the last reason.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last error
	for {
		start := time.Now()
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil { // A check that was cut short says nothing new.
			last = err
		}
		// On a busy machine, checking must leave the processors to what it waits for.
		pause := min(max(4*time.Since(start), 50*time.Millisecond), time.Second)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		}
	}
}

// AwaitPod returns the pod once check accepts it.
func (c *Cluster) AwaitPod(
	ctx context.Context, namespace, name string, check func(*corev1.Pod) error,
) (*corev1.Pod, error) {
	var pod *corev1.Pod
	err := Eventually(ctx, func(ctx context.Context) (err error) {
		pod, err = c.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return check(pod)
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for pod %s/%s: %w", namespace, name, err)
	}
	return pod, nil
}

// AwaitBound returns the pod once it has a node.
func (c *Cluster) AwaitBound(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return c.AwaitPod(ctx, namespace, name, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName == "" {
			return fmt.Errorf("it has no node: %q", Scheduled(pod).Message)
		}
		return nil
	})
}

// AwaitRefused returns the pod once it is unschedulable with a message that
// holds every one of reasons. Earlier refusals may differ, since a scheduler can
// hear of a pod before the objects that were created ahead of it.
func (c *Cluster) AwaitRefused(ctx context.Context, namespace, name string, reasons ...string) (*corev1.Pod, error) {
	return c.AwaitPod(ctx, namespace, name, func(pod *corev1.Pod) error {
		condition := Scheduled(pod)
		if condition.Reason != corev1.PodReasonUnschedulable {
			return fmt.Errorf("it is not unschedulable: node %q, message %q", pod.Spec.NodeName, condition.Message)
		}
		for _, reason := range reasons {
			if !strings.Contains(condition.Message, reason) {
				return fmt.Errorf("its refusal %q lacks %q", condition.Message, reason)
			}
		}
		return nil
	})
}

// Scheduled returns the pod's PodScheduled condition, which is zero until a
// scheduler has tried the pod.
func Scheduled(pod *corev1.Pod) corev1.PodCondition {
	if _, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); condition != nil {
		return *condition
	}
	return corev1.PodCondition{}
}
