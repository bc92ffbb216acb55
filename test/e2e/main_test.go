// Package e2e runs Berth's binaries against a real control plane.
//
// The tests share one cluster and so do not run in parallel. Each starts its own
// service and scheduler, and asserts who decided.
package e2e

import (
	"context"
	"log"
	"os"
	"testing"
	"time"

	"github.com/berth-sched/berth/test/testbed"
)

var cluster *testbed.Cluster

func TestMain(m *testing.M) {
	var err error
	if cluster, err = testbed.Start(context.Background(), testbed.Options{ControllerResync: 2 * time.Second}); err != nil {
		log.Fatal(err)
	}
	os.Exit(cluster.Finish(m.Run()))
}

// startBerth runs the berth and berth-scheduler binaries until the test ends.
func startBerth(t *testing.T, opts testbed.SchedulerOptions) *testbed.Scheduler {
	t.Helper()
	service, err := cluster.ExecService(t.Context(), testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	opts.Endpoints = []string{service.Address}
	scheduler, err := cluster.ExecScheduler(t.Context(), opts)
	must(t, err)
	t.Cleanup(scheduler.Stop)
	return scheduler
}

// resetAfter empties the cluster when the test ends.
func resetAfter(t *testing.T) {
	t.Cleanup(func() { must(t, cluster.Reset(context.WithoutCancel(t.Context()))) })
}

// requireServiceDecides fails the test unless, from now until it ends, the
// service decides every cycle, and at least one.
func requireServiceDecides(t *testing.T, scheduler *testbed.Scheduler) {
	t.Helper()
	before, err := scheduler.Cycles(t.Context())
	must(t, err)
	t.Cleanup(func() {
		after, err := scheduler.Cycles(context.WithoutCancel(t.Context()))
		must(t, err)
		if after.Service == before.Service {
			t.Error("the service decided no cycle")
		}
		for reason, count := range after.Standby {
			if count > before.Standby[reason] {
				t.Errorf("the standby decided %d cycles, for the reason %q", count-before.Standby[reason], reason)
			}
		}
		// A wrong answer can also show as a pod that waits while the service rebuilds.
		for reason, count := range after.Waited {
			if count > before.Waited[reason] {
				t.Errorf("nobody decided %d cycles, for the reason %q", count-before.Waited[reason], reason)
			}
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
