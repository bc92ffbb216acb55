package observe

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kinds"
)

// Refused pods are tried this often, or as much less often as keeps that to one part in sweepShare of the time.
const (
	sweepInterval = time.Second
	sweepShare    = 10
)

// parkedPods follows the refused pods that fit.
type parkedPods struct {
	nextSweep time.Time
	fitting   map[types.UID]fittingPod
}

type fittingPod struct {
	since    time.Time
	reported bool
}

// findParked reports, once, each refused pod that has had a node to go to for long enough.
func (r *replay) findParked(ctx context.Context, now time.Time) {
	if now.Before(r.parked.nextSweep) {
		return
	}
	start := time.Now()
	fitting := map[types.UID]fittingPod{}
	for key, waiting := range r.finder.waiting {
		if !r.isParked(key) {
			continue
		}
		d := r.finder.decide(waiting, "")
		if d.query.Profile == nil || !refusalsAreModelled(d.query) {
			continue
		}
		review, err := r.engine.Inspector().Review(ctx, d.query, "")
		if err != nil || review.Node == "" {
			continue
		}
		pod, fitted := r.parked.fitting[d.query.Pod.UID]
		if !fitted {
			pod.since = now
		}
		if !pod.reported && now.Sub(pod.since) >= r.options.ParkedAfter {
			pod.reported = true
			r.results.parked(d, review.Objection, pod.since)
		}
		fitting[d.query.Pod.UID] = pod
	}
	r.parked.fitting = fitting
	r.parked.nextSweep = now.Add(max(sweepInterval, sweepShare*time.Since(start)))
}

// isParked reports whether a pod has been refused, and nothing shows that it is on its way to a node.
func (r *replay) isParked(key kinds.Key) bool {
	record := r.engine.Store().Lookup(kinds.Pod, key)
	_, refused := record.Unschedulable()
	return refused && isPending(record) && record.Pod().NominatedNode == "" && !record.Pod().Terminating
}
