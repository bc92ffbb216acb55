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

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/test/testbed"
)

var (
	faultCount = flag.Int("chaos.faults", len(faults), "How many faults to inject.")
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
	r := newRig(t, untouched, testbed.SchedulerOptions{
		Timeout: callTimeout,
		Flags:   electionFlags,
		Config:  "podMaxBackoffSeconds: 2",
	})
	w := &workload{recorder: r.recorder, random: rand.New(rand.NewPCG(*seed, 2))}
	s := &saboteur{rig: r, random: rand.New(rand.NewPCG(*seed, 1)), workload: w}
	must(t, w.build(ctx))
	must(t, r.startElection(ctx))

	t.Cleanup(func() {
		if t.Failed() {
			must(t, os.WriteFile(filepath.Join(cluster.Dir, "history.txt"), []byte(r.recorder.soFar().String()), 0o600))
		}
	})

	h := settle(t, r, w)
	struck := map[string]int{}
	crowdedRounds := 0
	for round := range slices.Chunk(plan(s.random, *faultCount), faultsPerRound) {
		must(t, s.takeBackup(h))
		strike(t, s, round)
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
	requireWorkDone(t, r, append(s.undone, h))
	requireBothDecided(t, r)
	requireAnswersAhead(t, r)
	requirePreemptions(t, r, append(s.undone, h))
}

// strike injects faults while the cluster changes.
func strike(t *testing.T, s *saboteur, round []fault) {
	t.Helper()
	s.workload.churn(t.Context())
	defer func() { must(t, s.workload.pause()) }()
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
func requireWorkDone(t *testing.T, r *rig, histories []history) {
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
	for _, p := range pods {
		if foreign(p.object) {
			bound[anotherScheduler]++
		} else {
			bound[p.object.Labels[appLabel]]++
		}
	}
	_, failures := r.binds.counts()
	relists := r.replicas[0].watch.relisted() + r.replicas[1].watch.relisted()
	t.Logf("%d pods bound: %v", len(pods), bound)
	t.Logf("%d writes failed, %d resources listed again", failures, relists)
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
	t.Logf("cycles: service %d, standby %d %v, told to wait %d %v",
		cycles.Service, standby, cycles.Standby, total(cycles.Waited), cycles.Waited)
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

// requirePreemptions makes sure that there were evictions to judge, and that the service chose some.
func requirePreemptions(t *testing.T, r *rig, histories []history) {
	t.Helper()
	cycles, err := r.cycles(t.Context())
	must(t, err)
	judged := sets.New[eviction]()
	for _, h := range histories {
		judged.Insert(h.completedEvictions()...)
	}
	t.Logf("%d evictions judged; preemptions: %+v", judged.Len(), cycles.Preemptions)
	if judged.Len() == 0 || cycles.Preemptions.Service == 0 {
		t.Error("want some evictions, with victims that the service chose")
	}
}
