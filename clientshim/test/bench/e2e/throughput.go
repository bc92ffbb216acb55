package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	perf "k8s.io/kubernetes/test/integration/scheduler_perf"

	"github.com/berth-sched/berth/clientshim/test/bench/child"
	"github.com/berth-sched/berth/clientshim/test/bench/contestant"
)

const etcdName = "etcd"

// throughput runs one contestant on one test case in a fresh process, and
// returns scheduler_perf's average of pods a second. A failed run leaves its logs.
func throughput(ctx context.Context, c testCase, who contestant.Contestant) (float64, error) {
	run := perfRun{Contestant: who}
	var err error
	if run.Definitions, err = definitionsDir(ctx, c.topic); err != nil {
		return 0, err
	}
	if run.Definition, err = readDefinition(run.Definitions, c.name, *size); err != nil {
		return 0, err
	}
	if *measuredPods > 0 {
		run.Definition.Workloads[0].Params["measurePods"] = *measuredPods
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
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.Definitions, log, log
	cmd.Env = append(cmd.Environ(), "PATH="+r.Scratch, "TMPDIR="+r.Scratch, "ARTIFACTS="+r.Scratch)
	if err := errors.Join(cmd.Run(), log.Close()); err != nil {
		return 0, err
	}
	return readThroughput(r.Scratch)
}

func readThroughput(dir string) (float64, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.json"))
	if err != nil || len(paths) != 1 {
		return 0, errors.Join(fmt.Errorf("found %d result files, want one", len(paths)), err)
	}
	file, err := os.ReadFile(paths[0])
	if err != nil {
		return 0, err
	}
	var results perf.DataItems
	if err := json.Unmarshal(file, &results); err != nil {
		return 0, err
	}
	for _, item := range results.DataItems {
		if item.Labels["Metric"] == "SchedulingThroughput" {
			return item.Data["Average"], nil
		}
	}
	return 0, errors.New("the run was too short for scheduler_perf to sample: raise -pods")
}
