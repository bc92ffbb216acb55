package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/berth-sched/berth/test/testbed"
)

// callTimeout is short enough that a fault can outlast it, or not.
const callTimeout = 1500 * time.Millisecond

// A fault returns once its processes are back. Lags and bad bindings go on into the next ones.
type fault struct {
	name   string
	strike func(*saboteur, context.Context) error
}

var faults = []fault{
	{"kill a replica", (*saboteur).kill},
	{"kill both replicas", (*saboteur).killBoth},
	{"freeze a replica", (*saboteur).freeze},
	{"restart the replicas in turn", (*saboteur).roll},
	{"delay the watches", (*saboteur).delay},
	{"force a relist", (*saboteur).relist},
	{"swap the replicas", (*saboteur).swapMidBind},
	{"fail bindings", (*saboteur).failBindings},
	{"kill the leader", (*saboteur).killLeader},
	{"have the leader step down", (*saboteur).stepDown},
	{"freeze the leader", (*saboteur).freezeLeader},
	{"restore etcd", (*saboteur).restore},
	{"replay odd pods", (*saboteur).replayOddPods},
	{"flood a replica with reads", (*saboteur).flood},
}

// plan deals count faults from shuffled decks, so that a short run has every kind.
func plan(random *rand.Rand, count int) (planned []fault) {
	for len(planned) < count {
		for _, i := range random.Perm(len(faults)) {
			planned = append(planned, faults[i])
		}
	}
	return planned[:count]
}

type saboteur struct {
	*rig
	random   *rand.Rand
	workload *workload
	// backup is from the start of the round.
	backup backup
	// undone holds the histories that restores took back.
	undone []history
	totals totals
}

func (s *saboteur) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least)))
}

func (s *saboteur) kill(ctx context.Context) error {
	active, _ := s.serving()
	if err := active.kill(); err != nil {
		return err
	}
	time.Sleep(s.between(0, time.Second))
	return active.start(ctx)
}

// serviceDown is why the standby decides in an outage. With gangs it has other reasons too.
const serviceDown = "service_down"

// killBoth lasts until the standby has decided.
func (s *saboteur) killBoth(ctx context.Context) error {
	before, err := s.cycles(ctx)
	if err := errors.Join(err, s.replicas[0].kill(), s.replicas[1].kill()); err != nil {
		return err
	}
	time.Sleep(s.between(time.Second, 2*time.Second))
	err = testbed.Eventually(ctx, func(ctx context.Context) error {
		now, err := s.cycles(ctx)
		if err == nil && now.Standby[serviceDown] == before.Standby[serviceDown] {
			return errors.New("the standby decides nothing in an outage")
		}
		return err
	})
	return errors.Join(err, s.replicas[0].start(ctx), s.replicas[1].start(ctx))
}

func (s *saboteur) freeze(context.Context) error {
	active, _ := s.serving()
	if err := active.service.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	time.Sleep(s.between(callTimeout/3, 2*callTimeout))
	return active.service.Process.Signal(syscall.SIGCONT)
}

func (s *saboteur) roll(ctx context.Context) error {
	active, spare := s.serving()
	for _, replica := range []*replica{active, spare} {
		replica.stop()
		if err := replica.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// delay holds one replica's events back for seconds. The other's are late by
// less than a barrier may wait, so that it answers while it lags.
func (s *saboteur) delay(context.Context) error {
	resource := pick(s.random, []string{everyResource, "pods", "pods", "nodes", "persistentvolumes", "persistentvolumeclaims"})
	active, spare := s.serving()
	active.watch.delay(resource, s.between(time.Second, 4*time.Second), 5*time.Second)
	spare.watch.delay(resource, s.between(0, callTimeout/2), 5*time.Second)
	time.Sleep(time.Second)
	return nil
}

// relist first lets events pile up, so that the list has deletions to find.
func (s *saboteur) relist(context.Context) error {
	active, _ := s.serving()
	gap := s.between(100*time.Millisecond, time.Second)
	active.watch.delay(everyResource, time.Hour, time.Hour)
	time.Sleep(gap)
	active.watch.expire()
	active.watch.heal()
	return nil
}

// swapMidBind slows bindings down, so that the new stream has assumptions to replay.
func (s *saboteur) swapMidBind(context.Context) error {
	s.binds.disturb(s.between(time.Second, 2*time.Second), 0, 3*time.Second)
	time.Sleep(s.between(500*time.Millisecond, time.Second))
	defer s.swap()()
	time.Sleep(500 * time.Millisecond)
	return nil
}

// failBindings lasts until one has failed, and a while longer.
func (s *saboteur) failBindings(ctx context.Context) error {
	const share = 0.5
	hold := s.between(0, 500*time.Millisecond)
	_, before := s.binds.counts()
	return testbed.Eventually(ctx, func(context.Context) error {
		s.binds.disturb(hold, share, 3*time.Second)
		if _, failures := s.binds.counts(); failures == before {
			return errors.New("no binding has failed")
		}
		return nil
	})
}
