package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/test/testbed"
)

// The lease is long, so that a busy machine does not cost a leader its place.
// The faults shorten or end it instead.
var electionFlags = []string{
	"--leader-elect=true",
	"--leader-elect-resource-name=" + leaseName,
	"--leader-elect-lease-duration=5m",
	"--leader-elect-renew-deadline=1m",
	"--leader-elect-retry-period=500ms",
}

const leaseName = "berth-chaos"

func getLease(ctx context.Context) (*coordinationv1.Lease, error) {
	return cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, leaseName, metav1.GetOptions{})
}

func endLease(ctx context.Context) error {
	leases := cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem)
	return unlessGone(leases.Delete(ctx, leaseName, metav1.DeleteOptions{}))
}

// startElection starts a leader and a follower where no scheduler runs.
func (r *rig) startElection(ctx context.Context) error {
	if err := endLease(ctx); err != nil {
		return err
	}
	if err := r.addScheduler(ctx); err != nil {
		return err
	}
	return r.addFollower(ctx)
}

// addFollower starts a second scheduler once the only one has taken the lease.
func (r *rig) addFollower(ctx context.Context) error {
	if err := testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := getLease(ctx)
		return err
	}); err != nil {
		return fmt.Errorf("no scheduler leads: %w", err)
	}
	return r.addScheduler(ctx)
}

// depose freezes the leader, cuts its lease to two seconds, and waits for the
// follower to take over. Once thawed it schedules on until its renew deadline.
func (r *rig) depose(ctx context.Context) (thaw func() error, err error) {
	leader := r.schedulers[0]
	if err := leader.Process.Signal(syscall.SIGSTOP); err != nil {
		return nil, err
	}
	r.recorder.update(func(h *history) { h.deposed[leader.id] = time.Now() })
	patch := []byte(`{"spec":{"leaseDurationSeconds":2}}`)
	leases := cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem)
	short, err := leases.Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, err
	}
	return func() error { return leader.Process.Signal(syscall.SIGCONT) }, awaitSuccessor(ctx, short)
}

func awaitSuccessor(ctx context.Context, old *coordinationv1.Lease) error {
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		lease, err := getLease(ctx)
		if err != nil {
			return err
		}
		if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder == "" || holder == *old.Spec.HolderIdentity {
			return errors.New("the follower has not taken over")
		}
		return nil
	})
}

// stepDown ends the leader as a rollout does, with assumptions open. It must give up its lease.
func (s *saboteur) stepDown(ctx context.Context) error {
	leader := s.schedulers[0].id
	lease, err := getLease(ctx)
	if err != nil {
		return err
	}
	s.binds.disturb(s.between(100*time.Millisecond, 500*time.Millisecond), 0, 3*time.Second)
	if err := s.binds.awaitWrites(ctx, 1, from(leader)); err != nil {
		return err
	}
	// Its successor starts at once, and so may not have seen its last bindings.
	s.recorder.update(func(h *history) { h.deposed[leader] = time.Now().Add(-requestSlack / 3) })
	if err := s.endOldest(ctx, func(leader scheduler) error {
		leader.Stop()
		return nil
	}); err != nil {
		return err
	}
	if err := awaitSuccessor(ctx, lease); err != nil {
		return err
	}
	return s.addScheduler(ctx)
}

func (s *saboteur) killLeader(ctx context.Context) error {
	if err := s.killOldest(ctx); err != nil {
		return err
	}
	// A lease's remaining time is what lets a successor see the last bindings.
	time.Sleep(requestSlack / 2)
	if err := endLease(ctx); err != nil {
		return err
	}
	return s.addFollower(ctx)
}

// freezeLeader freezes it with assumptions open. Its successor must bind every
// pod that fits, and then for a while both schedule.
func (s *saboteur) freezeLeader(ctx context.Context) error {
	leader := s.schedulers[0].id
	release := s.binds.single(from(leader), held)
	defer release()
	if err := s.binds.awaitWrites(ctx, 3, from(leader)); err != nil {
		return err
	}
	thaw, err := s.depose(ctx)
	if err := errors.Join(err, s.workload.pause()); err != nil {
		return err
	}
	if err := testbed.Eventually(ctx, func(ctx context.Context) error {
		if err := s.workload.tidy(ctx, s.recorder.soFar()); err != nil {
			return err
		}
		return errorOf(s.recorder.completeWith(ctx, history.stranded))
	}); err != nil {
		return fmt.Errorf("while the old leader is frozen: %w", err)
	}

	// See intrude for why no race may book a host port twice.
	defer s.binds.single(func(w write) bool {
		return w.scheduler == leader && strings.HasPrefix(w.pod, ingress.name)
	}, refused)()
	s.workload.churn(ctx)
	release()
	if err := thaw(); err != nil {
		return err
	}
	time.Sleep(s.between(500*time.Millisecond, 1500*time.Millisecond))
	if err := s.killOldest(ctx); err != nil {
		return err
	}
	return s.addFollower(ctx)
}

// newFrozenLeaderScene returns once the first of two schedulers has assumed the
// pod store-1 on the favourite node. Both use one replica, and every binding is held.
func newFrozenLeaderScene(t *testing.T) *rig {
	t.Helper()
	ctx := t.Context()
	r := newEmptyScene(t, untouched, testbed.SchedulerOptions{Flags: electionFlags})
	r.replicas[1].endpoint.route("")
	must(t, r.startElection(ctx))
	r.binds.disturb(time.Hour, 0, time.Hour)
	must(t, cluster.Create(ctx, store.pod(1)))
	must(t, r.binds.awaitWrites(ctx, 1, from(0)))
	return r
}

func requireOnlyServiceDecided(t *testing.T, s scheduler, want int64) {
	t.Helper()
	cycles, err := s.Cycles(t.Context())
	must(t, err)
	if cycles.Service != want || total(cycles.Standby) > 0 {
		t.Errorf("cycles are %+v, want %d, all by the service", cycles, want)
	}
}

func TestFrozenLeadersAssumptionsEndWithItsLease(t *testing.T) {
	ctx := t.Context()
	r := newFrozenLeaderScene(t)
	// It goes ahead of store-1 in the new leader's queue, and fits only where that was assumed.
	urgent := store.pod(2)
	urgent.Spec.PriorityClassName = highPriority
	urgent.Spec.NodeSelector = map[string]string{corev1.LabelHostname: favourite}
	must(t, r.schedulers[0].Process.Signal(syscall.SIGSTOP))
	must(t, cluster.Create(ctx, urgent))

	thaw, err := r.depose(ctx)
	must(t, err)
	must(t, r.binds.awaitWrites(ctx, 2, from(1)))
	requireOnlyServiceDecided(t, r.schedulers[1], 2)

	r.binds.single(from(0), refused)
	must(t, thaw())
	must(t, r.killOldest(ctx))
	requireAllBoundSafely(t, r)
}

func TestThawedLeaderCannotEraseItsSuccessorsAssumption(t *testing.T) {
	ctx := t.Context()
	r := newFrozenLeaderScene(t)
	thaw, err := r.depose(ctx)
	must(t, err)
	must(t, r.binds.awaitWrites(ctx, 1, from(1)))

	// The old leader has forgotten store-1 by the time that it tries to bind it again.
	r.binds.single(from(0), refused)
	must(t, thaw())
	must(t, testbed.Eventually(ctx, func(context.Context) error {
		attempts := slices.Clone(r.recorder.soFar().attempts)
		if len(slices.DeleteFunc(attempts, func(a attempt) bool { return a.scheduler != 0 })) < 2 {
			return errors.New("the old leader has not tried again")
		}
		return nil
	}))
	must(t, r.killOldest(ctx))

	must(t, cluster.Create(ctx, store.pod(2)))
	must(t, r.binds.awaitWrites(ctx, 2, from(1)))
	requireOnlyServiceDecided(t, r.schedulers[0], 2)
	// None of the old leader's bindings took effect, so every pod is to be judged.
	r.recorder.update(func(h *history) { clear(h.deposed) })
	requireAllBoundSafely(t, r)
}
