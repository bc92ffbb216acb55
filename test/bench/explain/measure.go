package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/report"
)

// usage is what a command took, from its start to its exit.
type usage struct {
	Time      time.Duration
	PeakBytes int64
}

// command is a program to measure. Its output must contain Want.
type command struct {
	Args []string
	Want string
}

// measurer starts the command from a small process. Linux counts the memory of
// the starting process in the peak, and this one holds a whole cluster.
var measurer = child.Role[command, usage]{Name: "measure", Do: measureHere}

func measureHere(ctx context.Context, c command) (usage, error) {
	var stdout head
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	took := time.Since(start)
	if err != nil {
		return usage{}, fmt.Errorf("%s: %w: %s", strings.Join(c.Args, " "), err, &stderr)
	}
	if !bytes.Contains(stdout, []byte(c.Want)) {
		return usage{}, fmt.Errorf("%s: the output lacks %q: %.500s", strings.Join(c.Args, " "), c.Want, stdout)
	}
	// Linux counts in KiB. Elsewhere only the ratio holds.
	return usage{took, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}, nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	const size = 64 << 10
	*h = append(*h, data[:min(len(data), size-len(*h))]...)
	return len(data), nil
}

// median measures work -runs times.
func median(work func() (usage, error)) (usage, error) {
	var times []time.Duration
	var peaks []int64
	for range *runs {
		u, err := work()
		if err != nil {
			return usage{}, err
		}
		times = append(times, u.Time)
		peaks = append(peaks, u.PeakBytes)
	}
	slices.Sort(times)
	slices.Sort(peaks)
	return usage{times[len(times)/2], peaks[len(peaks)/2]}, nil
}

func measure(ctx context.Context, want string, args ...string) (usage, error) {
	return median(func() (usage, error) { return measurer.Call(ctx, command{args, want}) })
}

func timeRow(work, against string, baseline, berth usage, atMost float64) {
	show := func(n float64) string { return report.Duration(time.Duration(n)) }
	row(work, against, float64(baseline.Time), float64(berth.Time), atMost, show)
}

func memoryRow(work, against string, baseline, berth usage, atMost float64) {
	show := func(n float64) string { return report.Number(n/(1<<20)) + " MiB" }
	row(work, against, float64(baseline.PeakBytes), float64(berth.PeakBytes), atMost, show)
}

// row takes a baseline of zero as one that was not run.
func row(work, against string, baseline, berth, atMost float64, show func(float64) string) {
	target := "≤ " + report.Times(atMost)
	if baseline == 0 {
		report.Row(work, against, report.Absent, show(berth), report.Absent, target, report.Absent)
		return
	}
	ratio := berth / baseline
	report.Row(work, against, show(baseline), show(berth), report.Times(ratio), target, report.Verdict(ratio <= atMost))
}
