// Command explain times berth explain and berth snapshot from start to exit, on a
// JSON file and on a real API server. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/bench/child"
	"github.com/berth-sched/berth/test/bench/report"
	"github.com/berth-sched/berth/test/bench/workload"
	"github.com/berth-sched/berth/test/testbed"
)

var (
	bin      = flag.String("bin", "../bin", "`directory` that holds berth")
	previous = flag.String("previous", "", "berth `binary` of the last release, as the baseline for memory")
	kubectl  = flag.String("kubectl", "kubectl", "kubectl `binary`; its row has no baseline if there is none")
	sources  = flag.String("sources", "file,live", "where the cluster comes from, comma-separated")
	scale    = flag.Float64("scale", 1, "`factor` on the 5,000 nodes, 150,000 running pods and 10,000 pending ones")
	runs     = flag.Int("runs", 3, "how often to run each command; the median counts")
	keep     = flag.String("keep", "", "write the JSON `file` here, and leave it")
)

const (
	onePod    = workload.Namespace + "/pending-0"
	fitsNone  = "fits 0 of"
	firstKind = "kind: "
)

func main() {
	measurer.Serve()
	flag.Parse()
	child.Main(run)
}

func run(ctx context.Context) error {
	if *runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	checks := map[string]func(context.Context) error{"file": checkFile, "live": checkLive}
	report.Machine()
	report.Header("Work", "Baseline", "Baseline's figure", "Berth", "Ratio", "Target", "Result")
	for source := range strings.SplitSeq(*sources, ",") {
		if checks[source] == nil {
			return fmt.Errorf("unknown source %q: want file or live", source)
		}
		if err := checks[source](ctx); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
	}
	return nil
}

func berth() string { return filepath.Join(*bin, "berth") }

func checkFile(ctx context.Context) error {
	path := *keep
	if path == "" {
		dir, err := os.MkdirTemp("", "berth-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		path = filepath.Join(dir, "cluster.json")
	}
	cluster, err := buildCluster(*scale)
	if err != nil {
		return err
	}
	pending := len(cluster.Pending)
	if err := writeList(path, cluster.Objects()); err != nil {
		return err
	}
	debug.FreeOSMemory() // This program's collector must not run beside the commands.

	pass, err := median(func() (usage, error) {
		start := time.Now()
		err := passOver(path)
		return usage{Time: time.Since(start)}, err
	})
	if err != nil {
		return err
	}
	one, err := measure(ctx, fitsNone, berth(), "explain", onePod, "--from", path)
	if err != nil {
		return err
	}
	timeRow("`explain` of one pod, from a JSON file", "one `encoding/json` pass", pass, one, 1.5)
	var before usage
	if *previous != "" {
		before, err = measure(ctx, fitsNone, *previous, "explain", onePod, "--from", path)
		if err != nil {
			return err
		}
	}
	memoryRow("Its peak memory", "the last release", before, one, 0.5)
	return checkOtherCommands(ctx, "from a JSON file", one, pending, "--from="+path)
}

func checkLive(ctx context.Context) (err error) {
	plane, err := testbed.Start(ctx, testbed.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Remove()) }()
	pending, err := seed(ctx, plane)
	if err != nil {
		return err
	}
	debug.FreeOSMemory()

	source := "--kubeconfig=" + plane.Kubeconfig
	one, err := measure(ctx, fitsNone, berth(), "explain", onePod, source)
	if err != nil {
		return err
	}
	var get usage
	if _, missing := exec.LookPath(*kubectl); missing == nil {
		cache := "--cache-dir=" + filepath.Join(plane.Dir, "kubectl")
		get, err = measure(ctx, `"items"`, *kubectl, "get", resourcesRead(), "--all-namespaces", "--output=json", source, cache)
		if err != nil {
			return err
		}
	}
	timeRow("`explain` of one pod, on a live cluster", "`kubectl get -o json`", get, one, 0.25)
	return checkOtherCommands(ctx, "on a live cluster", one, pending, source)
}

// seed returns once the API server's cache has the last pod. It says how many are pending.
func seed(ctx context.Context, plane *testbed.Cluster) (pending int, err error) {
	cluster, err := buildCluster(*scale)
	if err != nil {
		return 0, err
	}
	objects := cluster.Objects()
	for _, object := range objects {
		object.SetResourceVersion("")
	}
	if err := plane.Seed(ctx, objects); err != nil {
		return 0, err
	}
	last := objects[len(objects)-1].GetName()
	return len(cluster.Pending), testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := plane.Client.CoreV1().Pods(workload.Namespace).Get(ctx, last, metav1.GetOptions{ResourceVersion: "0"})
		return err
	})
}

// resourcesRead leaves out the optional kinds, since kubectl fails on one that is not served.
func resourcesRead() string {
	var resources []string
	for _, info := range kinds.All {
		if !info.Is(kinds.Optional) {
			resources = append(resources, info.Resource.GroupResource().String())
		}
	}
	return strings.Join(resources, ",")
}

func checkOtherCommands(ctx context.Context, where string, one usage, pending int, source string) error {
	all, err := measure(ctx, fmt.Sprintf("%d pods pending", pending), berth(), "explain", "-A", source)
	if err != nil {
		return err
	}
	work := fmt.Sprintf("`explain -A` of %s pods of %d workloads, %s",
		report.Number(float64(pending)), min(pending, pendingWorkloads), where)
	timeRow(work, "one pod", one, all, 1.5)

	asJSON, err := measure(ctx, `"kind"`, berth(), "snapshot", "--output=json", source)
	if err != nil {
		return err
	}
	asYAML, err := measure(ctx, firstKind, berth(), "snapshot", "--output=yaml", source)
	if err != nil {
		return err
	}
	timeRow("`snapshot` as YAML, "+where, "as JSON", asJSON, asYAML, 1.5)
	return nil
}
