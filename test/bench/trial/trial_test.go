package trial

import (
	"slices"
	"strings"
	"testing"

	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
	"github.com/berth-sched/berth/test/bench/workload"
)

// tiny shrinks every workload to the smallest size that Scaled allows.
const tiny = 0.001

// A trial checks each pod's outcome and who decided it, so this shows that the
// workloads mean the same to stock and to the service.
func TestEveryWorkloadIsValidForStockAndBerth(t *testing.T) {
	bin := service.BinForTest(t)
	for _, w := range slices.Concat(workload.Targeted, workload.Untuned) {
		for _, c := range []contestant.Contestant{contestant.Default, contestant.Berth} {
			t.Run(w.Name+"/"+string(c), func(t *testing.T) {
				t.Parallel()
				result, err := run(t.Context(), Trial{Workload: w.Name, Scale: tiny, Contestant: c, Bin: bin, TimeBox: 1 << 62})
				if err != nil {
					t.Fatal(err)
				}
				if want := w.Scaled(tiny).Pending; result.Cycles != want {
					t.Errorf("ran %d cycles, want %d", result.Cycles, want)
				}
			})
		}
	}
}

func TestWrongOutcomeSpoilsTheRun(t *testing.T) {
	w, err := workload.Named("no-fit")
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := contestant.Default.Configuration()
	if err != nil {
		t.Fatal(err)
	}
	sched, err := NewScheduler(t.Context(), newStillClient(w.Scaled(tiny).Build()), cfg, nil)
	if err != nil {
		t.Fatal(err)
	}
	outcomes := observe(sched, &evictions{})
	sched.ScheduleOne(t.Context())
	if err := outcomes.check(nil, false); err == nil || !strings.Contains(err.Error(), "was refused, want placed") {
		t.Errorf("check() = %v, want a complaint about the refused pod", err)
	}
}

func TestNominationWithoutVictimsSpoilsTheRun(t *testing.T) {
	w, err := workload.Named("preemption-budgets")
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := contestant.Default.Configuration()
	if err != nil {
		t.Fatal(err)
	}
	cluster := w.Scaled(tiny).Build()
	sched, err := NewScheduler(t.Context(), newStillClient(cluster), cfg, nil)
	if err != nil {
		t.Fatal(err)
	}
	// These are not the client's evictions, so none shows.
	outcomes := observe(sched, &evictions{})
	sched.ScheduleOne(t.Context())
	if err := outcomes.check(cluster.Expected, false); err == nil || !strings.Contains(err.Error(), "0 victims") {
		t.Errorf("check() = %v, want a complaint about the missing victims", err)
	}
}
