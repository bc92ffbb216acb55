package clientshim

import (
	"context"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/berth-sched/berth/engine"
)

// laggingCache learns that a pod has left only when the shim asks for another snapshot.
type laggingCache struct {
	cache.Cache
	left *corev1.Pod
	once sync.Once
}

func (c *laggingCache) UpdateSnapshot(logger klog.Logger, snapshot *cache.Snapshot) error {
	c.once.Do(func() { _ = c.RemovePod(logger, c.left) }) // A failure shows as a cycle of the standby.
	return c.Cache.UpdateSnapshot(logger, snapshot)
}

func TestServiceThatIsAheadIsNotOverruled(t *testing.T) {
	for name, residents := range map[string][]string{"placement": {"left"}, "preemption": {"victim", "left"}} {
		t.Run(name, func(t *testing.T) {
			cluster := newInProcessCluster(t)
			cpus := func(n int) corev1.ResourceList {
				return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
			}
			podOf := func(name string, n int) *corev1.Pod {
				pod := podAt(name, "")
				pod.Spec.SchedulerName = corev1.DefaultSchedulerName
				pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: cpus(n)}}}
				return pod
			}
			room := cpus(2)
			room[corev1.ResourcePods] = resource.MustParse("10")
			must(t, cluster.put(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Allocatable: room},
			}))
			pods := map[string]*corev1.Pod{}
			for _, name := range residents {
				pods[name] = podOf(name, 1)
				pods[name].Spec.NodeName = "node"
				must(t, cluster.put(pods[name]))
			}
			cluster.service.Engine().Delete(engine.NewRecord(pods["left"]))
			ctx, shim := cluster.schedule(t, Enforce, func(s *Shim) {
				s.cache = &laggingCache{Cache: s.cache, left: pods["left"]}
			})

			web := podOf("web", 2)
			web.Spec.Priority = new(int32(1))
			must(t, cluster.put(web))
			var cycles Cycles
			must(t, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
				cycles = shim.Cycles()
				return cycles.Service > 0 || len(cycles.Standby) > 0, nil
			}))
			if len(cycles.Standby) > 0 {
				t.Errorf("Got %+v, want the service to decide", cycles)
			}
		})
	}
}
