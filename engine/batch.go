package engine

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine/internal/cluster"
)

// ErrBatchEnded says that what follows an earlier answer cannot be known.
var ErrBatchEnded = fmt.Errorf("what follows an earlier answer is %w", ErrNotModelled)

// errBudgetsUnknown leaves preemption to a scheduler, which has its own watch of the budgets.
var errBudgetsUnknown = fmt.Errorf("preemption without a list of PodDisruptionBudgets is %w", ErrNotModelled)

// maxBatch bounds the answers that a scheduler may leave unused.
const maxBatch = 1024

// batch holds the answers that a scheduler has yet to assume, in order. To answer
// for one pod, the engine assumes the answers before it tentatively. Readers see
// such an assumption as any other. It usually becomes a real one moments later,
// and otherwise the scheduler's next call takes it back.
type batch struct {
	answers []answer
	// tentative says how many of the first answers are assumed.
	tentative int
	// ended is set after a rejection that may change a nomination.
	ended bool
}

type answer struct {
	pod     *PendingPod
	node    string
	volumes []ClaimPlan
	devices []DeviceAllocation
}

// PlaceBatch answers Place for each query as if the earlier answers had been
// assumed. With continues, those include the answers of earlier calls. It stops
// where it cannot know what follows, as after a rejection that may lead to
// preemption, and fails only if it has no answer at all. Rejected pods are woken; see WakeUps.
func (s *Scheduler) PlaceBatch(ctx context.Context, continues bool, queries iter.Seq[Query]) ([]ScheduleResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !continues {
		s.retractLocked()
		s.batch = batch{}
	}
	var results []ScheduleResult
	for q := range queries {
		result, err := s.placeNext(ctx, q)
		if err != nil && len(results) == 0 {
			return nil, err
		}
		if err != nil {
			break
		}
		results = append(results, result)
	}
	return results, nil
}

// placeNext decides q on top of the batch's answers, and adds to them.
func (s *Scheduler) placeNext(ctx context.Context, q Query) (ScheduleResult, error) {
	if s.closed || s.batch.ended || len(s.batch.answers) == maxBatch || !s.assumeTentatively() {
		return ScheduleResult{}, ErrBatchEnded
	}
	result, err := decide(ctx, s.engine, q, func(c *cycle) ScheduleResult {
		result := c.place()
		// Under the decision's lock, so that the pod hears of every later change.
		if !c.Cancelled() && !result.Preemption.BudgetsUnknown && !result.Preemption.InvolvesGroups {
			s.park(c.Cluster, q, result)
		}
		return result
	})
	switch {
	case err != nil:
		return result, err
	case result.Preemption.BudgetsUnknown:
		return ScheduleResult{}, errBudgetsUnknown
	case result.Preemption.InvolvesGroups:
		return ScheduleResult{}, errGroupPreemption
	case result.Node != "":
		s.batch.answers = append(s.batch.answers, answer{q.Pod, result.Node, result.Volumes, result.Devices})
	case result.Preemption.Outcome == PreemptionFound || q.Pod.NominatedNode != "":
		s.batch.ended = true
	}
	return result, nil
}

// assumeTentatively assumes the batch's answers, and reports whether it could.
func (s *Scheduler) assumeTentatively() bool {
	b := &s.batch
	if b.tentative == len(b.answers) {
		return true
	}
	s.engine.write(func(c *cluster.Cluster) {
		for _, a := range b.answers[b.tentative:] {
			if !c.AssumeTentatively(s.owner, a.pod, a.node, a.volumes, a.devices...) {
				return
			}
			b.tentative++
		}
	})
	return b.tentative == len(b.answers)
}

// Confirm is Assume for a pod that the batch has placed, exactly as it did.
// Answers before that one lapse.
func (s *Scheduler) Confirm(uid types.UID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &s.batch
	at := slices.IndexFunc(b.answers, func(a answer) bool { return a.pod.UID == uid })
	switch {
	case at < 0:
		return fmt.Errorf("an answer for pod %q: %w", uid, ErrNotFound)
	case at == 0 && b.tentative > 0:
		b.tentative--
	default:
		a := b.answers[at]
		s.reportLocked(func(c *cluster.Cluster) { c.Assume(s.owner, a.pod, a.node, a.volumes, a.devices...) })
	}
	b.answers = b.answers[at+1:]
	return nil
}

// Retract takes back the tentative assumptions, for a scheduler that has gone
// quiet. It can still confirm their answers.
func (s *Scheduler) Retract() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retractLocked()
}

func (s *Scheduler) retractLocked() {
	if s.batch.tentative > 0 {
		s.engine.write(s.retract)
	}
}

// retract frees the room of the tentative assumptions. That need not wake the scheduler's own pods: a rejection
// that came after an unused answer is never used either. But a recheck sees these assumptions too, and may
// have left a pod parked because of them.
func (s *Scheduler) retract(c *cluster.Cluster) {
	rechecked := s.rechecked.Swap(false)
	s.ignoresChanges = !rechecked
	for _, a := range s.batch.answers[:s.batch.tentative] {
		s.forget(c, a.pod.UID)
	}
	s.batch.tentative = 0
	s.ignoresChanges = false
}
