package clientshim

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
)

type countingQueue struct {
	queue.SchedulingQueue
	moves atomic.Int64
}

func (q *countingQueue) MoveAllToActiveOrBackoffQueue(klog.Logger, fwk.ClusterEvent, any, any, queue.PreEnqueueCheck) {
	q.moves.Add(1)
}

func TestOutdatedMessagesAreRefreshedOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		moved := &countingQueue{}
		w := &waker{SchedulingQueue: moved, ctx: t.Context(), attempts: map[types.UID]*attempt{}}
		var attempts []*attempt
		for i := range 100 {
			a := &attempt{uid: types.UID(fmt.Sprint(i))}
			attempts = append(attempts, a)
			if i%10 == 0 { // The others are gone, and take no turn.
				w.attempts[a.uid] = a
			}
		}
		startRefresher(t.Context(), w).add(attempts)

		time.Sleep(refreshDelay - refreshInterval/2)
		for want := range int64(11) {
			if got := moved.moves.Load(); got != want {
				t.Fatalf("%d pods have been retried, want %d", got, want)
			}
			time.Sleep(refreshInterval)
		}
	})
}
