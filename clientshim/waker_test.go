package clientshim

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestPodInDoubtIsRetriedUnlessTheSchedulerHasStopped(t *testing.T) {
	for stopped, want := range map[bool]int64{false: 1, true: 0} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			moved := &countingQueue{}
			w := &waker{SchedulingQueue: moved, ctx: ctx, attempts: map[types.UID]*attempt{"web": {uid: "web"}}}
			w.retryLater("web")
			if stopped {
				stop()
			}
			time.Sleep(2 * confirmAfter)
			if got := moved.moves.Load(); got != want {
				t.Errorf("With stopped %t the pod was retried %d times, want %d", stopped, got, want)
			}
		})
	}
}
