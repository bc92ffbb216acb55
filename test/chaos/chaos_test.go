package chaos

import (
	"context"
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
	faultCount = flag.Int("chaos.faults", 2*len(faults), "How many faults to inject.")
	seed       = flag.Uint64("chaos.seed", 1, "Seeds the faults and the workload.")
)

// faultsPerRound is small because churn hides a lost wake-up: the next event wakes the pod.
const faultsPerRound = 3

func TestFaultsBreakNoRuleAndStrandNoPod(t *testing.T) {
	if *faultCount < len(faults) {
		t.Fatalf("-chaos.faults must be at least %d, for one of each kind", len(faults))
	}
	t.Logf("-chaos.seed=%d -chaos.faults=%d", *seed, *faultCount)
	ctx := t.Context()
	r := newRig(t, untouched, testbed.SchedulerOptions{Timeout: callTimeout, Flags: electionFlags, Config: "podMaxBackoffSeconds: 2"})
	s := &saboteur{r, rand.New(rand.NewPCG(*seed, 1))}
	w := &workload{recorder: r.recorder, random: rand.New(rand.NewPCG(*seed, 2))}
	must(t, w.build(ctx))
	must(t, endLease(ctx))
	must(t, r.addScheduler(ctx))
	must(t, r.addFollower(ctx))

	t.Cleanup(func() {
		if t.Failed() {
			must(t, os.WriteFile(filepath.Join(cluster.Dir, "history.txt"), []byte(r.recorder.soFar().String()), 0o600))
		}
	})

	var h history
	struck, crowdedRounds := map[string]int{}, 0
	for round := range slices.Chunk(plan(s.random, *faultCount), faultsPerRound) {
		strike(t, s, w, round)
		for _, f := range round {
			struck[f.name]++
		}
		h = settle(t, r, w)
		for _, v := range h.violations() {
			t.Errorf("%s: %s", v.rule, v.detail)
		}
		if t.Failed() {
			t.FailNow()
		}
		if len(h.pending()) > 0 {
			crowdedRounds++
		}
	}

	for _, f := range faults {
		t.Logf("%4d × %s", struck[f.name], f.name)
	}
	t.Logf("%d rounds ended with pods that fit nowhere", crowdedRounds)
	if crowdedRounds == 0 {
		t.Error("the cluster was never full")
	}
	requireWorkDone(t, r, h)
	requireBothDecided(t, r)
	requireAnswersAhead(t, r)
}

// strike injects faults while the cluster changes.
func strike(t *testing.T, s *saboteur, w *workload, round []fault) {
	t.Helper()
	stopChurn := w.churn(t.Context())
	defer func() { must(t, stopChurn()) }()
	for _, f := range round {
		time.Sleep(s.between(500*time.Millisecond, 1500*time.Millisecond))
		t.Logf("%s %s", time.Now().Format(clock), f.name)
		must(t, f.strike(s, t.Context()))
	}
	time.Sleep(s.between(0, time.Second))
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
		return err
	}))
	return h
}

// requireWorkDone makes sure that the checks had something to judge.
func requireWorkDone(t *testing.T, r *rig, h history) {
	t.Helper()
	bound := map[string]int64{}
	for _, p := range h.pods {
		switch {
		case foreign(p.object):
			bound[anotherScheduler]++
		case p.bound != never:
			bound[p.object.Labels[appLabel]]++
		}
	}
	_, failed := r.binds.counts()
	relists := r.replicas[0].watch.relisted() + r.replicas[1].watch.relisted()
	t.Logf("%d of %d pods bound: %v", total(bound), len(h.pods), bound)
	t.Logf("%d nodes, %d volumes taken, %d writes failed, %d resources listed again", len(h.nodes), len(h.promised), failed, relists)
	for _, a := range append(apps, cell) {
		if bound[a.name] == 0 {
			t.Errorf("no pod of %s was bound", a.name)
		}
	}
	if bound[anotherScheduler] == 0 || relists == 0 {
		t.Error("the other scheduler bound nothing, or no watch was listed again")
	}
}

// requireBothDecided keeps the standby from hiding a broken service.
func requireBothDecided(t *testing.T, r *rig) {
	t.Helper()
	cycles, err := r.cycles(t.Context())
	must(t, err)
	standby := total(cycles.Standby)
	t.Logf("cycles: service %d, standby %d %v, told to wait %d %v", cycles.Service, standby, cycles.Standby, total(cycles.Waited), cycles.Waited)
	if standby == 0 || 3*cycles.Service < cycles.Service+standby {
		t.Errorf("the service decided %d cycles and the standby %d; want a third or more, and some", cycles.Service, standby)
	}
}

// requireAnswersAhead makes sure that the faults met answers given ahead, both
// those that held and those that did not.
func requireAnswersAhead(t *testing.T, r *rig) {
	t.Helper()
	for _, scheduler := range r.schedulers {
		must(t, r.countAhead(t.Context(), scheduler))
	}
	t.Logf("answers ahead: %v", r.ahead)
	if r.ahead["used"] == 0 || r.ahead["dropped"] == 0 {
		t.Error("want some answers ahead used, and some dropped")
	}
}
