package chaos

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/berth-sched/berth/test/testbed"
)

var (
	faultCount = flag.Int("chaos.faults", len(faults), "How many faults to inject.")
	seed       = flag.Uint64("chaos.seed", 1, "Seeds the faults and the workload. An odd seed has gangs.")
	totalsFile = flag.String("chaos.totals", "", "A file in which to save the run's totals.")
)

// faultsPerRound is small because churn hides a lost wake-up: the next event wakes the pod.
const faultsPerRound = 3

// mostExtraRounds is for a run that has not met every sort of work yet, as a short one may not on a busy machine.
const mostExtraRounds = 20

func TestFaultsBreakNoRuleAndStrandNoPod(t *testing.T) {
	if *faultCount < len(faults) {
		t.Fatalf("-chaos.faults must be at least %d, for one of each kind", len(faults))
	}
	t.Logf("-chaos.seed=%d -chaos.faults=%d", *seed, *faultCount)
	ctx := t.Context()
	options := testbed.SchedulerOptions{
		Timeout: callTimeout,
		Flags:   append(slices.Clip(electionFlags), "--v=2"), // which logs why the standby decides
		Config:  "podMaxBackoffSeconds: 2",
	}
	if withGangs() {
		options.Flags = slices.Concat(options.Flags, schedulerGangFlags)
	}
	r := newRig(t, untouched, options)
	w := &workload{recorder: r.recorder, random: rand.New(rand.NewPCG(*seed, 2))}
	s := &saboteur{rig: r, random: rand.New(rand.NewPCG(*seed, 1)), workload: w, totals: totals{}}
	must(t, w.build(ctx))
	must(t, r.startElection(ctx))

	t.Cleanup(func() {
		t.Logf("totals:\n%v", s.totals)
		if *totalsFile != "" {
			must(t, s.totals.save(*totalsFile))
		}
		if t.Failed() {
			must(t, os.WriteFile(filepath.Join(cluster.Dir, "history.txt"), []byte(r.recorder.soFar().String()), 0o600))
		}
	})

	h := settle(t, r, w)
	play := func(round []fault) {
		must(t, s.takeBackup(h))
		strike(t, s, round)
		h = settle(t, r, w)
		for _, v := range h.violations() {
			t.Errorf("%s: %s", v.rule, v.detail)
		}
		if t.Failed() {
			t.FailNow()
		}
		s.countRound(round, h)
	}
	for round := range slices.Chunk(plan(s.random, *faultCount), faultsPerRound) {
		play(round)
	}
	must(t, s.countWork(ctx, h))
	for extra := 0; extra < mostExtraRounds && len(s.totals.lacking()) > 0; extra++ {
		play(plan(s.random, faultsPerRound))
		must(t, s.countWork(ctx, h))
	}
	if lacking := s.totals.lacking(); len(lacking) > 0 {
		t.Errorf("the checks had nothing to judge of %q", lacking)
	}
	// Otherwise the standby could hide a broken service.
	if service, standby := s.totals[serviceCycles], s.totals[standbyCycles]; 2*service < standby {
		t.Errorf("the service decided %d cycles and the standby %d; want a third or more", service, standby)
	}
}

// strike injects faults while the cluster changes.
func strike(t *testing.T, s *saboteur, round []fault) {
	t.Helper()
	s.workload.churn(t.Context())
	defer func() { must(t, s.workload.pause()) }()
	for _, f := range round {
		time.Sleep(s.between(0, 600*time.Millisecond)) // Many strike before the last one's harm is undone.
		t.Logf("%s %s", time.Now().Format(clock), f.name)
		must(t, f.strike(s, t.Context()))
	}
	time.Sleep(s.between(0, 600*time.Millisecond))
}

// settle ends the faults and waits for the cluster to come to rest.
func settle(t *testing.T, r *rig, w *workload) (h history) {
	t.Helper()
	r.heal()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		if err := w.tidy(ctx, r.recorder.soFar()); err != nil {
			return err
		}
		h, err = r.atRest(ctx)
		if err != nil {
			return err
		}
		return errors.Join(r.replicas[0].agrees(ctx, h), r.replicas[1].agrees(ctx, h))
	}))
	return h
}
