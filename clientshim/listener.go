package clientshim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// listener is the shim as its stream sees it.
type listener struct {
	ctx context.Context
	*Shim
}

func (l listener) Synced(kind kinds.Kind) string { return l.events.synced(kind) }

func (l listener) Connected(connected bool) { l.waker.streamChanged(connected) }

// WakeUp waits for the scheduler to see the event too, or its check of the node would overrule the retry.
func (l listener) WakeUp(wakeUp *berthv1.WakeUp) {
	attempts := l.waker.find(wakeUp.GetUids()...)
	if wakeUp.GetCause() == berthv1.WakeUpOutdated {
		l.refresher.add(attempts)
		return
	}
	seen := func(context.Context) (bool, error) {
		return l.events.hasHandled(kinds.Kind(wakeUp.GetKind()), wakeUp.GetResourceVersion()), nil
	}
	go func() {
		_ = wait.PollUntilContextTimeout(l.ctx, time.Millisecond, l.service.WatchTimeout(), true, seen)
		l.waker.wake(attempts, wakeUp.GetCause())
	}()
}
