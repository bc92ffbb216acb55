package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/berth-sched/berth/test/bench/child"
)

// infoLines are the API server's chatter, which would bury the cause of a failure.
var infoLines = regexp.MustCompile(`(?m)^ *\S+\.go:\d+: I\d{4} .*\n`)

// runSchedulerPerf returns one contestant's pods a second. A failed run leaves its logs.
func runSchedulerPerf(ctx context.Context, c testCase, s settings) (rate float64, err error) {
	run := perfRun{settings: s, Writers: c.writers}
	run.Definitions, err = definitionsDir(ctx, c.topic)
	if err != nil {
		return 0, err
	}
	run.Definition, err = readDefinition(run.Definitions, c.name, cmp.Or(*size, c.size))
	if err != nil {
		return 0, err
	}
	run.Definition.Workloads[0].scale(s.Scale)
	if *measuredPods > 0 {
		run.Definition.Workloads[0].setCount("measurePods", *measuredPods)
	}
	run.Scratch, err = os.MkdirTemp("", "berth-e2e")
	if err != nil {
		return 0, err
	}
	rate, err = run.spawn(ctx)
	if err != nil {
		return 0, fmt.Errorf("%w (logs are in %s)", err, run.Scratch)
	}
	return rate, os.RemoveAll(run.Scratch)
}

func (r perfRun) spawn(ctx context.Context) (float64, error) {
	cmd, err := child.Command(ctx, schedulerPerf.Name, r)
	if err != nil {
		return 0, err
	}
	// scheduler_perf insists on starting etcd from the PATH.
	if _, err := link(r.Scratch, etcdName); err != nil {
		return 0, err
	}
	log, err := os.Create(filepath.Join(r.Scratch, "output.log"))
	if err != nil {
		return 0, err
	}
	cmd.Dir = r.Definitions
	cmd.Stderr = log
	cmd.Env = append(cmd.Environ(), "PATH="+r.Scratch, "TMPDIR="+r.Scratch, "ARTIFACTS="+r.Scratch)
	output, err := cmd.Output()
	rate, noRate := os.ReadFile(r.ratePath())
	if err := errors.Join(err, noRate, log.Close()); err != nil {
		return 0, fmt.Errorf("%s%w", infoLines.ReplaceAll(output, nil), err)
	}
	return strconv.ParseFloat(string(rate), 64)
}

// ratePath names a file that only a valid run writes.
func (r perfRun) ratePath() string { return filepath.Join(r.Scratch, "rate") }
