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
	"strings"

	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/contestant"
)

const etcdName = "etcd"

// infoLines are the API server's chatter, which would bury the cause of a failure.
var infoLines = regexp.MustCompile(`(?m)^ *\S+\.go:\d+: I\d{4} .*\n`)

// throughput runs one contestant on one test case in a fresh process, and
// returns scheduler_perf's average of pods a second. A failed run leaves its logs.
func throughput(ctx context.Context, c testCase, who contestant.Contestant) (float64, error) {
	run := perfRun{Contestant: who}
	var err error
	if run.Definitions, err = definitionsDir(ctx, c.topic); err != nil {
		return 0, err
	}
	if run.Definition, err = readDefinition(run.Definitions, c.name, cmp.Or(*size, c.size)); err != nil {
		return 0, err
	}
	if *measuredPods > 0 {
		run.Definition.Workloads[0].Params["measurePods"] = []byte(strconv.Itoa(*measuredPods))
	}
	// The run has a working directory of its own.
	for target, path := range map[*string]string{&run.Bin: *bin, &run.CPUProfile: *cpuProfile, &run.ServiceProfile: *serviceProfile} {
		if path == "" {
			continue
		}
		if *target, err = filepath.Abs(path); err != nil {
			return 0, err
		}
	}
	if run.Scratch, err = os.MkdirTemp("", "berth-e2e"); err != nil {
		return 0, err
	}
	rate, err := run.spawn(ctx)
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
	if err := os.Symlink(cmd.Path, filepath.Join(r.Scratch, etcdName)); err != nil {
		return 0, err
	}
	log, err := os.Create(filepath.Join(r.Scratch, "output.log"))
	if err != nil {
		return 0, err
	}
	cmd.Dir, cmd.Stderr = r.Definitions, log
	cmd.Env = append(cmd.Environ(), "PATH="+r.Scratch, "TMPDIR="+r.Scratch, "ARTIFACTS="+r.Scratch)
	output, err := cmd.Output()
	if err := errors.Join(err, log.Close()); err != nil {
		return 0, fmt.Errorf("%s%w", infoLines.ReplaceAll(output, nil), err)
	}
	return readThroughput(r.Scratch)
}

// readThroughput averages scheduler_perf's samples over time. Each line of its
// file has the time, three counts and the rate since the line before.
func readThroughput(dir string) (float64, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.dat"))
	if err != nil {
		return 0, err
	}
	if len(paths) == 0 {
		return 0, errors.New("the run was too short for scheduler_perf to sample: raise -pods")
	}
	samples, err := os.ReadFile(paths[0])
	if err != nil {
		return 0, err
	}
	var pods, elapsed float64
	for line := range strings.Lines(string(samples)) {
		var (
			at, rate float64
			count    int
		)
		if _, err := fmt.Sscanf(line, "%fs %d %d %d %f", &at, &count, &count, &count, &rate); err != nil {
			return 0, fmt.Errorf("%s: %w", paths[0], err)
		}
		pods, elapsed = pods+rate*(at-elapsed), at
	}
	return pods / elapsed, nil
}
