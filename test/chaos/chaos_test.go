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

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/test/testbed"
)

var (
	faultCount = flag.Int("chaos.faults", len(faults), "How many faults to inject.")
	seed       = flag.Uint64("chaos.seed", 1, "Seeds the faults and the workload. An odd seed has gangs.")
	totalsFile = flag.String("chaos.totals", "", "A file in which to save the run's totals.")
)

// faultsPerRound is small because churn hides a lost wake-up: the next event wakes the pod.
const faultsPerRound = 3

const crowdedRounds = "rounds that ended with pods that fit nowhere"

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
	for round := range slices.Chunk(plan(s.random, *faultCount), faultsPerRound) {
		must(t, s.takeBackup(h))
		strike(t, s, round)
		h = settle(t, r, w)
		for _, v := range h.violations() {
			t.Errorf("%s: %s", v.rule, v.detail)
		}
		if t.Failed() {
			t.FailNow()
		}
		for _, f := range round {
			s.totals.addParts(allFaults, map[string]int64{f.name: 1})
		}
		s.totals["rounds"]++
		if len(h.pending()) > 0 {
			s.totals[crowdedRounds]++
		}
	}

	if s.totals[crowdedRounds] == 0 {
		t.Error("the cluster was never full")
	}
	requireWorkDone(t, s, append(s.undone, h))
	requireBothDecided(t, s)
	requireAnswersAhead(t, s)
	requirePreemptions(t, s, append(s.undone, h))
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

// requireWorkDone makes sure that the checks had something to judge.
func requireWorkDone(t *testing.T, s *saboteur, histories []history) {
	t.Helper()
	pods := map[types.UID]podLife{}
	for _, h := range histories {
		for _, p := range h.pods {
			if p.bound != never {
				pods[p.object.UID] = p
			}
		}
	}
	bound := map[string]int64{}
	gangs := sets.New[gang]()
	for _, p := range pods {
		if g, isMember := gangOf(p.object); isMember {
			gangs.Insert(g)
		}
		if foreign(p.object) {
			bound[anotherScheduler]++
		} else {
			bound[p.object.Labels[appLabel]]++
		}
	}
	_, failures := s.binds.counts()
	relists := s.replicas[0].watch.relisted() + s.replicas[1].watch.relisted()
	s.totals.addParts("pods bound", bound)
	s.totals["writes failed"] = int64(failures)
	s.totals["resources listed again"] = int64(relists)
	expected := append(slices.Clip(apps), cell)
	if withGangs() {
		expected = append(expected, ring)
		s.totals["gangs bound"] = int64(gangs.Len())
	}
	for _, a := range expected {
		if bound[a.name] == 0 {
			t.Errorf("no pod of %s was bound", a.name)
		}
	}
	if bound[anotherScheduler] == 0 || relists == 0 {
		t.Error("the other scheduler bound nothing, or no watch was listed again")
	}
}

// requireBothDecided keeps the standby from hiding a broken service.
func requireBothDecided(t *testing.T, s *saboteur) {
	t.Helper()
	cycles, err := s.cycles(t.Context())
	must(t, err)
	standby := total(cycles.Standby)
	s.totals["cycles by the service"] = cycles.Service
	s.totals.addParts("cycles by the standby", cycles.Standby)
	s.totals.addParts("cycles told to wait", cycles.Waited)
	if standby == 0 || 3*cycles.Service < cycles.Service+standby {
		t.Errorf("the service decided %d cycles and the standby %d; want a third or more, and some", cycles.Service, standby)
	}
}

// requireAnswersAhead makes sure that the faults met answers given ahead, both
// those that held and those that did not.
func requireAnswersAhead(t *testing.T, s *saboteur) {
	t.Helper()
	for _, scheduler := range s.schedulers {
		must(t, s.countAhead(t.Context(), scheduler))
	}
	s.totals.addParts("answers ahead", s.ahead)
	if s.ahead["used"] == 0 || s.ahead["dropped"] == 0 {
		t.Error("want some answers ahead used, and some dropped")
	}
}

// requirePreemptions makes sure that there were evictions to judge, and that the service chose some.
func requirePreemptions(t *testing.T, s *saboteur, histories []history) {
	t.Helper()
	cycles, err := s.cycles(t.Context())
	must(t, err)
	judged := sets.New[eviction]()
	for _, h := range histories {
		judged.Insert(h.completedEvictions()...)
	}
	s.totals["evictions judged"] = int64(judged.Len())
	s.totals["preemptions by the service"] = cycles.Preemptions.Service
	s.totals["preemptions by the standby"] = cycles.Preemptions.Standby
	if judged.Len() == 0 || cycles.Preemptions.Service == 0 {
		t.Error("want some evictions, with victims that the service chose")
	}
}
