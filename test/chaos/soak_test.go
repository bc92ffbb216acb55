package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	soakFaults = flag.Int("soak.faults", 0,
		"In place of the tests, inject this many faults, in runs of -chaos.faults from -chaos.seed on.")
	soakParallel = flag.Int("soak.parallel", 3*runtime.GOMAXPROCS(0), "How many of those runs go on side by side.")
)

// soak is many runs of the faults. Each has a process of its own, since a control plane has global state.
type soak struct {
	dir   string
	start time.Time

	mu     sync.Mutex
	totals totals
	passed int
	failed []uint64
}

// runSoak goes on past a run that fails. An interrupt drops the runs in progress, and reports on the others.
func runSoak() error {
	if *soakParallel < 1 || *faultCount < len(faults) {
		return fmt.Errorf("-soak.parallel must be at least 1, and -chaos.faults at least %d", len(faults))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "berth-soak-")
	if err != nil {
		return err
	}
	s := &soak{dir: dir, start: time.Now(), totals: totals{}}
	fmt.Printf("Injecting %d faults, %d for each seed, with %d seeds at a time\n", *soakFaults, *faultCount, *soakParallel)

	var runs errgroup.Group
	runs.SetLimit(*soakParallel)
	next := *seed
	for left := *soakFaults; left > 0 && ctx.Err() == nil; left -= *faultCount {
		seed := next
		next++
		runs.Go(func() error { return s.run(ctx, seed, max(min(left, *faultCount), len(faults))) })
	}
	err = runs.Wait()

	elapsed := time.Since(s.start)
	fmt.Printf("\n%v\n%d seeds passed and %d failed in %v, at %.0f faults a minute\n",
		s.totals, s.passed, len(s.failed), elapsed.Round(time.Second), float64(s.totals[allFaults])/elapsed.Minutes())
	if len(s.failed) > 0 {
		slices.Sort(s.failed)
		return errors.Join(err, fmt.Errorf("seeds %v failed: their output, history and logs are in %s", s.failed, dir))
	}
	return errors.Join(err, os.RemoveAll(dir), context.Cause(ctx))
}

// run keeps a seed's directory only if the seed fails. Its error is about the files.
func (s *soak) run(ctx context.Context, seed uint64, faults int) error {
	dir := filepath.Join(s.dir, fmt.Sprint("seed-", seed))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	output, err := os.Create(filepath.Join(dir, "output.txt"))
	if err != nil {
		return err
	}
	defer output.Close()
	totalsFile := filepath.Join(dir, "totals.json")

	cmd := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run=^TestFaults", "-test.timeout=1h",
		fmt.Sprint("-chaos.seed=", seed), fmt.Sprint("-chaos.faults=", faults), "-chaos.totals="+totalsFile)
	// Processors limit a soak, and the heaps are small.
	cmd.Env = append(os.Environ(), "TMPDIR="+dir, "GOGC=400")
	cmd.Stdout = output
	cmd.Stderr = output
	failure := cmd.Run()
	if ctx.Err() != nil {
		return os.RemoveAll(dir)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := errors.Join(failure, s.totals.addSaved(totalsFile)); err != nil {
		s.failed = append(s.failed, seed)
		s.report(fmt.Sprintf("seed %d FAILED: see %s", seed, output.Name()))
		return nil // The report has it.
	}
	s.passed++
	s.report(fmt.Sprintf("seed %d passed", seed))
	return os.RemoveAll(dir)
}

func (s *soak) report(news string) {
	fmt.Printf("%8v %6d faults  %s\n", time.Since(s.start).Round(time.Second), s.totals[allFaults], news)
}
