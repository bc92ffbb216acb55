package clientshim

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const (
	// refreshDelay is how long a parked pod's message keeps the wrong counts of nodes, if no others are ahead of it.
	refreshDelay = 30 * time.Second
	// refreshInterval spaces out the retries. Each holds up the queue for a write of the pod's status,
	// and one event can outdate the message of every parked pod.
	refreshInterval = 200 * time.Millisecond
)

// refresher retries pods that still fit nowhere, only to correct their messages.
type refresher struct {
	outdated workqueue.TypedDelayingInterface[*attempt]
}

func startRefresher(ctx context.Context, w *waker) *refresher {
	r := &refresher{outdated: workqueue.NewTypedDelayingQueue[*attempt]()}
	context.AfterFunc(ctx, r.outdated.ShutDown)
	go r.run(ctx, w)
	return r
}

func (r *refresher) add(attempts []*attempt) {
	for _, a := range attempts {
		r.outdated.AddAfter(a, refreshDelay)
	}
}

func (r *refresher) run(ctx context.Context, w *waker) {
	for ctx.Err() == nil {
		a, shutDown := r.outdated.Get()
		if shutDown {
			return
		}
		r.outdated.Done(a)
		if latest := w.find(string(a.uid)); len(latest) == 0 || latest[0] != a {
			continue // it has been tried again, or is gone
		}
		w.wake([]*attempt{a}, berthv1.WakeUpOutdated)
		select {
		case <-ctx.Done():
		case <-time.After(refreshInterval):
		}
	}
}
