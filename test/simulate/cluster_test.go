package simulate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

// build creates the case's cluster.
func (c *controlPlane) build(ctx context.Context, s *scenario) error {
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}); err != nil {
		return err
	}
	if err := c.Create(ctx, s.objects...); err != nil {
		return err
	}
	err := testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(s.name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	for _, w := range s.workloads {
		if err == nil {
			err = c.Create(ctx, w)
		}
	}
	return err
}

func (c *controlPlane) pods(s *scenario) []*corev1.Pod {
	return must(c.informers.Core().V1().Pods().Lister().Pods(s.name).List(labels.Everything()))
}

// limit gives a case that runs its quota.
func (c *controlPlane) limit(ctx context.Context, s *scenario) error {
	if s.quotaRoom < 0 {
		return nil
	}
	hard := int64(s.quotaRoom)
	for _, pod := range c.pods(s) {
		hard += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() + pod.Spec.Overhead.Cpu().MilliValue()
	}
	quota := &corev1.ResourceQuota{ObjectMeta: s.meta("cpu"), Spec: corev1.ResourceQuotaSpec{Hard: cpu(int(hard))}}
	if err := c.Create(ctx, quota); err != nil {
		return err
	}
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		stored, err := c.Client.CoreV1().ResourceQuotas(s.name).Get(ctx, quota.Name, metav1.GetOptions{})
		if err == nil && len(stored.Status.Used) == 0 {
			return fmt.Errorf("quota of %s has no status", s.name)
		}
		return err
	})
}

// manifest is the workload that the case applies, in JSON.
func (s *scenario) manifest() (metav1.TypeMeta, []byte) {
	kinds, _, _ := scheme.Scheme.ObjectKinds(s.applied)
	s.applied.GetObjectKind().SetGroupVersionKind(kinds[0])
	return metav1.TypeMeta{APIVersion: "apps/v1", Kind: kinds[0].Kind}, must(json.Marshal(s.applied))
}

// makeChange returns at once. A drain goes on until ctx ends.
func (c *controlPlane) makeChange(ctx context.Context, s *scenario) error {
	switch {
	case s.drained != "":
		cordon := []byte(`{"spec": {"unschedulable": true}}`)
		_, err := c.Client.CoreV1().Nodes().Patch(ctx, s.drained, types.MergePatchType, cordon, metav1.PatchOptions{})
		if err != nil {
			return err
		}
		time.AfterFunc(nodeDelay, func() {
			for _, pod := range c.podsToEvict(s) {
				go c.evict(ctx, pod)
			}
		})
		return nil
	case s.removed != "":
		time.AfterFunc(nodeDelay, func() { c.deleteOrphans(ctx, s) })
		return c.Client.CoreV1().Nodes().Delete(ctx, s.removed, metav1.DeleteOptions{})
	}
	meta, data := s.manifest()
	return c.Client.AppsV1().RESTClient().Patch(types.ApplyPatchType).
		Namespace(s.name).Resource(strings.ToLower(meta.Kind)+"s").Name(s.applied.GetName()).
		Param("fieldManager", "test").Param("force", "true").Body(data).Do(ctx).Error()
}

// nodeDelay lets the scheduler hear of a change to a node before its pods go.
const nodeDelay = time.Second

func (c *controlPlane) podsToEvict(s *scenario) (pods []*corev1.Pod) {
	for _, pod := range c.pods(s) {
		if s.drained != "" && pod.Spec.NodeName == s.drained && metav1.GetControllerOf(pod).Kind != "DaemonSet" {
			pods = append(pods, pod)
		}
	}
	return pods
}

// evict asks until the pod is gone, as kubectl drain does.
func (c *controlPlane) evict(ctx context.Context, pod *corev1.Pod) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	// It fails only when the test ends.
	_ = wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := c.Client.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).
			Resource("pods").Name(pod.Name).SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
		return err == nil || apierrors.IsNotFound(err), nil
	})
}

// deleteOrphans does the pod garbage collector's part.
func (c *controlPlane) deleteOrphans(ctx context.Context, s *scenario) {
	for _, pod := range c.pods(s) {
		if pod.Spec.NodeName == s.removed {
			// A DaemonSet may have deleted its pod already.
			_ = c.Client.CoreV1().Pods(s.name).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		}
	}
}

// running counts each workload's running pods, but for daemons that go with their node.
func (c *controlPlane) running(s *scenario) map[string]int {
	counts := map[string]int{}
	for _, pod := range c.pods(s) {
		goesWithNode := pod.Spec.NodeName == s.removed && metav1.GetControllerOf(pod).Kind == "DaemonSet"
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !goesWithNode {
			counts[pod.Labels["app"]]++
		}
	}
	return counts
}

// shortfall says how the change has not worked out so far, and is nil if it has.
func (c *controlPlane) shortfall(s *scenario, before map[string]int) error {
	if left := c.podsToEvict(s); len(left) > 0 {
		return fmt.Errorf("the drain waits for %s", left[0].Name)
	}
	now := c.running(s)
	for app, count := range before {
		if now[app] < count && (s.applied == nil || app != s.applied.GetName()) {
			return fmt.Errorf("%s went from %d to %d pods", app, count, now[app])
		}
	}
	if s.applied != nil && !c.rolledOut(s) {
		return fmt.Errorf("%s is not rolled out", s.applied.GetName())
	}
	return nil
}

// rolledOut is what kubectl rollout status waits for.
func (c *controlPlane) rolledOut(s *scenario) bool {
	apps, name := c.informers.Apps().V1(), s.applied.GetName()
	switch s.applied.(type) {
	case *appsv1.Deployment:
		d := must(apps.Deployments().Lister().Deployments(s.name).Get(name))
		want, got := *d.Spec.Replicas, d.Status
		return got.ObservedGeneration == d.Generation &&
			got.Replicas == want && got.UpdatedReplicas == want && got.AvailableReplicas == want
	case *appsv1.StatefulSet:
		set := must(apps.StatefulSets().Lister().StatefulSets(s.name).Get(name))
		want, got := *set.Spec.Replicas, set.Status
		rolling := ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		return got.ObservedGeneration == set.Generation &&
			got.Replicas == want && got.ReadyReplicas == want && got.UpdatedReplicas >= want-ptr.Deref(rolling.Partition, 0)
	}
	set := must(apps.DaemonSets().Lister().DaemonSets(s.name).Get(name))
	want, got := set.Status.DesiredNumberScheduled, set.Status
	return got.ObservedGeneration == set.Generation && got.UpdatedNumberScheduled == want && got.NumberAvailable == want
}

// describe lists the case's pods, for a failure's message.
func (c *controlPlane) describe(s *scenario) string {
	var text strings.Builder
	for _, pod := range c.pods(s) {
		fmt.Fprintf(&text, "  %s cpu=%s priority=%d node=%s %s\n", pod.Name, pod.Spec.Containers[0].Resources.Requests.Cpu(),
			*pod.Spec.Priority, pod.Spec.NodeName, testbed.Scheduled(pod).Message)
	}
	return text.String()
}
