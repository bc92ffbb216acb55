package wake

import (
	"time"

	"github.com/berth-sched/berth/clientshim/internal/link"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// A scheduler never hears of what was deleted before its first list, so no
// barrier covers it and no event follows. A lagging service could refuse a pod
// over such an object. Early refusals are therefore asked about again, until
// any watch that still works must have caught up.
const (
	earlyDays       = 2 * time.Minute
	recheckInterval = 10 * time.Second
	rechecksPerTick = 256
)

func (w *Waker) doubtEarlyRefusal(p *parked) {
	if p.recheck = (time.Time{}); time.Since(w.started) < earlyDays && !p.StockHints {
		p.recheck = time.Now().Add(recheckInterval)
	}
}

// recheck asks whether the pods in doubt fit now, and wakes those that do.
func (w *Waker) recheck() {
	for _, p := range w.inDoubt() {
		asked := time.Now()
		resp, err := w.Link.Call(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Score{
			Score: &berthv1.ScoreRequest{Pod: link.Encode(p.pod), Profile: p.Profile, Limit: 1},
		}}, link.AllKinds)
		if link.Unavailable(err) {
			return
		}
		w.mu.Lock()
		if len(resp.GetScore().GetScores()) > 0 {
			w.wake(p, Doubt)
		} else if p.recheck.Before(asked) { // or else a new doubt arose meanwhile
			w.doubtEarlyRefusal(p)
		}
		w.mu.Unlock()
	}
}

func (w *Waker) inDoubt() (pods []*parked) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	now := time.Now()
	for _, p := range w.pods {
		if p.cohort != nil && !p.recheck.IsZero() && p.recheck.Before(now) {
			if pods = append(pods, p); len(pods) == rechecksPerTick {
				break
			}
		}
	}
	return pods
}
