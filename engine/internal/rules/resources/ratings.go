package resources

import (
	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/feature"
	"github.com/berth-sched/berth/engine/internal/nodeset"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/engine/internal/rule"
)

// rater scores one node from its own load, so a score stands until that changes.
type rater interface {
	rate(loads []load, id nodeset.ID) int64
}

// load is a scored resource's columns, with what the pod adds to them.
type load struct {
	*cluster.Resource
	name            corev1.ResourceName
	request, weight int64
}

type ratingsKey struct {
	rater    rater
	requests string
}

// ratings holds every node's score for one set of requests.
type ratings struct {
	cluster    *cluster.Cluster
	accounting feature.Accounting
	rater      rater
	loads      []load
	scores     []uint8
	keyBytes   int
}

func scoreNodes(c *rule.Cycle, r rater, resources []configv1.ResourceSpec, requests object.Amounts) rule.Scores {
	view := cluster.Derive(c.Cluster, ratingsKey{r, requests.String()}, c.Cluster.LoadChanges.Now(), func() *ratings {
		view := &ratings{
			cluster:    c.Cluster,
			accounting: c.Features.Accounting(),
			rater:      r,
			scores:     make([]uint8, c.Cluster.Capacity()),
			keyBytes:   requests.Bytes(),
		}
		for _, spec := range resources {
			name := corev1.ResourceName(spec.Name)
			// An extended resource counts only for pods that ask for it.
			if request := requests.Of(name); name != corev1.ResourcePods && (request != 0 || !object.IsScalar(name)) {
				view.loads = append(view.loads, load{name: name, request: request, weight: spec.Weight})
			}
		}
		return view
	})
	if scores, backed := scoreWithDevices(c, r, view.loads); backed {
		return scores
	}
	return rule.ByNode(view.scores)
}

func (r *ratings) Bytes() int { return len(r.scores) + r.keyBytes }

func (r *ratings) CatchUp(seen cluster.Revision) {
	for i := range r.loads {
		r.loads[i].Resource = r.cluster.ResourceUnder(r.accounting, r.loads[i].name)
	}
	for id := range r.cluster.LoadChanges.Since(seen) {
		r.scores[id] = rate(r.rater, r.loads, id)
	}
}

func rate(r rater, loads []load, id nodeset.ID) uint8 {
	// Requests that overflow an int64 can put a score out of range.
	return uint8(min(max(r.rate(loads, id), 0), rule.MaxScore))
}
