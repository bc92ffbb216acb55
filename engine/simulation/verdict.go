package simulation

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// Other orders are tried within a budget of work, not of time, so that answers repeat.
// Its unit is a node that a scheduling cycle visits.
const (
	workBudget = 5_000_000
	cycleCost  = 200
	loadCost   = 20

	maxOtherOrders = 200
	// minOtherOrders are tried whatever they cost, unless all pods are alike.
	minOtherOrders = 2
)

// judge gives the result of the usual run its verdict.
func (r *run) judge(ctx context.Context, result *Result) error {
	failure := r.failure()
	certain := r.failsForCertain()
	doubts, err := r.tryOtherOrders(ctx, failure)
	if err != nil {
		return err
	}
	result.Unjudged = slices.Concat(r.unjudged, doubts)
	switch {
	case certain && len(doubts) == 0:
		result.Verdict = DoesNotFit
	case len(result.Unjudged) > 0:
		result.Verdict = NotJudged
	default:
		result.Verdict = Fits
	}
	return nil
}

// failure returns the first workload that lacks a pod or holds up the drain, or nil.
func (r *run) failure() *group {
	for _, g := range r.groups {
		if g.unplaced() > 0 {
			return g
		}
	}
	for _, p := range r.drain.pods {
		if p.active() {
			return p.group
		}
	}
	return nil
}

// failsForCertain reports whether the run has a failure that nothing unjudged could explain.
func (r *run) failsForCertain() bool {
	lacks := false
	for _, g := range r.groups {
		if g.unplaced() == 0 {
			continue
		}
		lacks = true
		waiting := slices.IndexFunc(g.pods, isPending)
		if waiting < 0 || !r.mightFitUnjudged(g.pods[waiting]) {
			return true
		}
	}
	// If pods are lacking, a budget may be waiting for them.
	return !lacks && r.failure() != nil
}

// mightFitUnjudged reports whether p might have found a node, had everything been known.
func (r *run) mightFitUnjudged(p *pod) bool {
	if p.pendingPod == nil {
		return false
	}
	return slices.ContainsFunc(r.unjudged, func(gap Unjudged) bool {
		if gap.Cause != MissingKind {
			return requiresPodAffinity(&p.pendingPod.Object.Spec) // it may be waiting for a pod that was passed over
		}
		switch kinds.Kind(gap.Object.Kind) {
		case kinds.PersistentVolumeClaim, kinds.PersistentVolume, kinds.StorageClass:
			return p.pendingPod.HasVolumes()
		case kinds.ResourceClaimTemplate:
			return p.lacksTemplate
		case kinds.PriorityClass:
			return p.pendingPod.Object.Spec.Priority == nil // it might preempt
		case kinds.RuntimeClass:
			return p.pendingPod.Object.Spec.RuntimeClassName != nil // it might bring tolerations
		case kinds.Node:
			return true
		}
		return false
	})
}

// tryOtherOrders says what the outcome depends on, if it is not the same in each order.
func (r *run) tryOtherOrders(ctx context.Context, failure *group) ([]Unjudged, error) {
	if r.sampling.hurried && r.isRoomy() {
		return nil, nil
	}
	uniform := r.isUniform() && len(r.shortfalls) == 0
	// Even alike pods can take a volume or device that suited only the next, or go where theirs cannot attach.
	settled := uniform && (r.work > workBudget || !slices.ContainsFunc(r.groups[0].pods, hasClaims))
	uneventful := r.arrivals == 0 && r.deletions == 0 && r.order.guesses == 0
	if uneventful || settled && len(r.pods.pending) == 0 {
		return nil, nil
	}
	r.undo()
	competitors, err := r.competitors(ctx)
	if err != nil {
		return nil, err
	}
	if settled && len(competitors) == 0 {
		return nil, nil
	}

	var orders []*order
	if r.order.guesses > 0 {
		orders = append(orders, &order{contrary: true})
	}
	required := len(orders)
	if !uniform || len(competitors) > 0 {
		required += minOtherOrders
	}
	for n := range maxOtherOrders {
		orders = append(orders, otherOrder(n))
	}
	spent := r.work
	for i, o := range orders {
		if i >= required && spent > r.sampling.budget {
			break
		}
		other := r.newRun(r.request, o)
		if err := other.play(ctx, competitors); err != nil {
			return nil, err
		}
		r.otherArrivals += other.arrivals
		if otherFailure := other.failure(); (otherFailure == nil) != (failure == nil) {
			r.dissent = other
			return o.blame(failure, otherFailure), nil
		}
		spent += other.work + cycleCost
		r.undo()
	}
	return nil, nil
}

func hasClaims(p *pod) bool {
	return p.parsed != nil && p.parsed.HasVolumes() || len(p.resourceClaims) > 0
}

// blame says why a run in this order came out unlike the usual one. One of the failures is nil.
func (o *order) blame(usual, other *group) []Unjudged {
	const cause = "it depends on the order in which pods arrive, or on how the scheduler breaks ties"
	switch {
	case len(o.unlikely) > 0:
		return o.unlikely
	case usual == nil:
		return []Unjudged{{DependsOnOrder, other.Ref, fmt.Sprintf("%s fits here, but need not: %s", other.Ref, cause)}}
	}
	return []Unjudged{{DependsOnOrder, usual.Ref, fmt.Sprintf("%s does not fit here, but could: %s", usual.Ref, cause)}}
}

// isUniform reports whether the run only added alike pods of one workload. As many of those fit in any order,
// unless the first ones decide where the rest may go.
func (r *run) isUniform() bool {
	if len(r.groups) != 1 || r.deletions > 0 || r.order.guesses > 0 {
		return false
	}
	g := r.groups[0]
	if g.target == nil || g.target.template == nil {
		return false
	}
	spec := &g.target.template.pod.Spec
	constraints := 0
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			constraints++
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		constraints += len(spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	sharesClaim := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	return constraints <= 1 && !requiresPodAffinity(spec) && !sharesClaim
}

func requiresPodAffinity(spec *corev1.PodSpec) bool {
	return spec.Affinity != nil && spec.Affinity.PodAffinity != nil &&
		len(spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}

// competitors are the pending pods that could take room. If the request frees none, only those that fit now can.
func (r *run) competitors(ctx context.Context) ([]*object.Pod, error) {
	if r.request.Pending || r.deletions > 0 {
		return r.pods.pending, nil
	}
	var fitting []*object.Pod
	for _, pod := range r.pods.pending {
		profile, err := r.request.Profiles(pod.SchedulerName)
		if err != nil {
			continue
		}
		// Any other error is about a pod that no run could place either.
		result, _ := r.engine.Place(ctx, engine.Query{Pod: pod.PendingPod(), Profile: profile})
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if result.Node != "" || result.Preemption.Outcome == engine.PreemptionFound {
			fitting = append(fitting, pod)
		}
	}
	return fitting, nil
}
