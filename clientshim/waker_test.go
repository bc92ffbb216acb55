package clientshim

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// onePodQueue notes when its pod is moved.
type onePodQueue struct {
	queue.SchedulingQueue
	pod   *corev1.Pod
	moved chan time.Time
}

func (q onePodQueue) MoveAllToActiveOrBackoffQueue(
	_ klog.Logger, _ fwk.ClusterEvent, _, _ any, preCheck queue.PreEnqueueCheck,
) {
	if preCheck(q.pod) {
		q.moved <- time.Now()
	}
}

func TestPodWithAnOutdatedMessageIsWokenLaterUnlessTheSchedulerHasStopped(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			q := onePodQueue{pod: podAt("web", "1"), moved: make(chan time.Time, 1)}
			w := &waker{SchedulingQueue: q, ctx: ctx, attempts: map[types.UID]*attempt{}}
			w.begin(&framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: q.pod}})

			start := time.Now()
			listener{ctx, &Shim{waker: w}}.WakeUp(&berthv1.WakeUp{Uids: []string{"web"}, Cause: berthv1.WakeUpOutdated})
			if stopped {
				stop()
			}
			select {
			case at := <-q.moved:
				if stopped || at.Sub(start) != outdatedRetryDelay {
					t.Errorf("With stopped %t, the pod was woken after %v", stopped, at.Sub(start))
				}
			case <-time.After(time.Hour):
				if !stopped {
					t.Error("The pod was not woken")
				}
			}
		})
	}
}
