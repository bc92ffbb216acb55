package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/trial"
	"github.com/berth-sched/berth/test/bench/workload"
)

const (
	// deployment takes a number of replicas and their CPU request. With 100m, they are the pending pods of workload.Release.
	deployment = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "release", "namespace": "bench"},
		"spec": {"replicas": %d, "selector": {"matchLabels": {"app": "release"}}, "template": {
			"metadata": {"labels": {"app": "release"}},
			"spec": {"containers": [{"name": "main", "image": "registry.example/app:1",
				"resources": {"requests": {"cpu": %q, "memory": "128Mi"}}}]}}}}`
	// tooMuchCPU leaves about half of the replicas without a node.
	tooMuchCPU = "12"
	largeNode  = `{"apiVersion": "v1", "kind": "Node",
		"metadata": {"name": "large", "labels": {"topology.kubernetes.io/zone": "zone-0"}},
		"status": {"allocatable": {"cpu": "64", "memory": "256Gi", "pods": "110"}}}`
)

// releaseCluster returns workload.Release without its pending pods, and their number.
func releaseCluster() (cluster *workload.Cluster, replicas int) {
	cluster = workload.Release.Scaled(*scale).Build()
	replicas = len(cluster.Pending)
	cluster.Pending = nil
	return cluster, replicas
}

// checkReplicas times simulations on a service whose fork is built, which leaves loading out.
func checkReplicas(ctx context.Context, stock []contestant.Contestant) error {
	var stockCycle time.Duration
	if slices.Contains(stock, contestant.Default) {
		result, err := trial.Isolated.Call(ctx,
			trial.Trial{Workload: workload.Release.Name, Scale: *scale, Contestant: contestant.Default, TimeBox: *duration})
		if err != nil {
			return err
		}
		stockCycle = result.PerCycle()
	}
	cluster, replicas := releaseCluster()
	return withRig(ctx, cluster, func(r *rig) error {
		awaitProfile := r.berth.Profile(ctx, *serviceProfile)
		_, elapsed, err := r.timeDeployment(ctx, replicas, "100m", nil)
		if err := errors.Join(err, awaitProfile()); err != nil {
			return err
		}
		row{
			work: fmt.Sprintf("`simulate` of %d replicas, loading left out", replicas), against: "default stock's cycles",
			baseline: podsPerSecond(1, stockCycle), berth: podsPerSecond(replicas, elapsed), unit: inPodsPerSecond, atLeast: 200,
		}.print()

		model := &berthv1.NodeCopies{Like: cluster.Nodes[0].Name, Auto: true}
		found, searching, err := r.timeDeployment(ctx, replicas, tooMuchCPU, model)
		if err != nil {
			return err
		}
		model = &berthv1.NodeCopies{Like: model.GetLike(), Count: int32(len(found.GetAddedNodes()))}
		_, once, err := r.timeDeployment(ctx, replicas, tooMuchCPU, model)
		if err != nil {
			return err
		}
		row{
			work: "`--add-nodes auto`, one model, loading left out", against: fmt.Sprintf("one run with %d", model.GetCount()),
			baseline: float64(once), berth: float64(searching), unit: nanoseconds, atMost: 5,
		}.print()
		return nil
	})
}

// podsPerSecond is zero for a run that was left out.
func podsPerSecond(pods int, elapsed time.Duration) float64 {
	if elapsed == 0 {
		return 0
	}
	return float64(pods) / elapsed.Seconds()
}

func inPodsPerSecond(rate float64) string { return report.Number(rate) + " pods/s" }

// timeDeployment gives the median of three simulations, after one of a single pod. Every replica must fit.
func (r *rig) timeDeployment(
	ctx context.Context, replicas int, cpu string, copies *berthv1.NodeCopies,
) (result *berthv1.Simulation, _ time.Duration, err error) {
	onePod, err := replicasRequest(1)
	if err != nil {
		return nil, 0, err
	}
	req := &berthv1.SimulateRequest{}
	text := fmt.Sprintf(`{"manifests": {"objects": [`+deployment+`]}}`, replicas, cpu)
	if err := protojson.Unmarshal([]byte(text), req); err != nil {
		return nil, 0, err
	}
	req.Replicas = new(int32(replicas))
	if copies != nil {
		req.Copies = []*berthv1.NodeCopies{copies}
	}
	times := make([]time.Duration, 3)
	for i := range times {
		// This also undoes the last simulation.
		if _, err := simulate(ctx, r.client, onePod); err != nil {
			return nil, 0, err
		}
		start := time.Now()
		result, err = simulate(ctx, r.client, req)
		if err != nil {
			return nil, 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return result, times[1], nil
}

// commandLine runs berth simulate on files in a directory of its own.
type commandLine struct{ dir string }

func withCommandLine(cluster *workload.Cluster, use func(commandLine) error) error {
	dir, err := os.MkdirTemp("", "berth-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	c := commandLine{dir}
	if err := cluster.WriteFile(c.path("cluster.json")); err != nil {
		return err
	}
	return use(c)
}

func (c commandLine) path(name string) string { return filepath.Join(c.dir, name) }

// simulate times the command from start to exit, and fails unless the answer is that it fits.
func (c commandLine) simulate(ctx context.Context, args ...string) (*berthv1.Simulation, time.Duration, error) {
	args = append([]string{"simulate", "--from", c.path("cluster.json"), "-o", "json"}, args...)
	cmd := exec.CommandContext(ctx, filepath.Join(*bin, "berth"), args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	output, err := cmd.Output()
	elapsed := time.Since(start)
	if err != nil {
		return nil, 0, fmt.Errorf("berth %v: %w\n%s", args, err, &stderr)
	}
	result := &berthv1.Simulation{}
	return result, elapsed, protojson.Unmarshal(output, result)
}

func checkDrainEach(ctx context.Context, _ []contestant.Contestant) error {
	cluster, _ := releaseCluster()
	return withCommandLine(cluster, func(c commandLine) error {
		_, once, err := c.simulate(ctx, "--drain", cluster.Nodes[0].Name)
		if err != nil {
			return err
		}
		result, each, err := c.simulate(ctx, "--drain-each", "node")
		if err != nil {
			return err
		}
		moved := 0
		for _, value := range result.GetEachValue().GetValues() {
			moved += int(value.GetPlaced())
		}
		if moved != len(cluster.Running) {
			return fmt.Errorf("%d of %d pods were moved", moved, len(cluster.Running))
		}
		row{
			work: fmt.Sprintf("`--drain-each` over %d nodes", len(cluster.Nodes)), against: "one `--drain`",
			baseline: float64(once), berth: float64(each), unit: nanoseconds, atMost: 5,
		}.print()
		return nil
	})
}

func checkAddNodes(ctx context.Context, _ []contestant.Contestant) error {
	cluster, replicas := releaseCluster()
	return withCommandLine(cluster, func(c commandLine) error {
		manifest := c.path("deployment.json")
		models := []string{cluster.Nodes[0].Name, c.path("large.json")}
		err := errors.Join(
			os.WriteFile(manifest, fmt.Appendf(nil, deployment, replicas, tooMuchCPU), 0o600),
			os.WriteFile(models[1], []byte(largeNode), 0o600),
		)
		if err != nil {
			return err
		}
		found, searching, err := c.simulate(ctx, "-f", manifest, "--add-nodes", "auto", "--like", models[0], "--like", models[1])
		if err != nil {
			return err
		}
		args := []string{"-f", manifest}
		for i, model := range found.GetFewestNodes().GetModels() {
			args = append(args, "--add-nodes", strconv.Itoa(int(model.GetCount())), "--like", models[i])
		}
		_, once, err := c.simulate(ctx, args...)
		if err != nil {
			return err
		}
		row{
			work: "`--add-nodes auto`, two models", against: fmt.Sprintf("one run with %d", len(found.GetAddedNodes())),
			baseline: float64(once), berth: float64(searching), unit: nanoseconds, atMost: 5,
		}.print()
		return nil
	})
}
