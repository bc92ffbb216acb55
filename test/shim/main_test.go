// Package shim tests kube-scheduler with the Berth plugin against a real API
// server and etcd.
//
// The tests share one cluster and so do not run in parallel. No controller runs:
// objects stay as a test wrote them, and a pod with a grace period stays terminating.
// Each test asserts who decided.
package shim

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/testbed"
)

var (
	cluster *testbed.Cluster
	anyKind dynamic.Interface
	// shared is the service of the tests that do theirs no harm.
	shared *testbed.Service
)

func TestMain(m *testing.M) {
	var err error
	// Without these two, pods keep the priority and tolerations that they are written with.
	flags := []string{"--disable-admission-plugins=Priority,DefaultTolerationSeconds"}
	if cluster, err = testbed.Start(context.Background(), testbed.Options{NoControllers: true, APIServerFlags: flags}); err != nil {
		log.Fatal(err)
	}
	if shared, err = cluster.StartService(context.Background(), testbed.ServiceOptions{}); err != nil {
		log.Fatal(err)
	}
	anyKind = dynamic.NewForConfigOrDie(cluster.Config)
	os.Exit(cluster.Finish(m.Run()))
}

// given creates objects, and empties the cluster when the test ends.
func given(t *testing.T, objects ...runtime.Object) {
	t.Helper()
	t.Cleanup(func() { reset(t) })
	create(t, objects...)
}

// reset also waits for the shared service, since no barrier covers what was
// deleted before a scheduler started.
func reset(t *testing.T) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	must(t, cluster.Reset(ctx))
	must(t, testbed.Eventually(ctx, func(context.Context) error {
		for _, record := range shared.Engine.Store().Records() {
			builtIn := record.Name() == "kubernetes" || record.Kind() == kinds.PriorityClass
			if record.Kind() != kinds.Namespace && !builtIn {
				return fmt.Errorf("the service still holds %s %s", record.Kind(), record.Name())
			}
		}
		return noAssumptions(shared)
	}))
}

func noAssumptions(service *testbed.Service) error {
	if count := service.Engine.Store().Stats().Assumptions; count > 0 {
		return fmt.Errorf("the service holds %d assumptions", count)
	}
	return nil
}

func create(t *testing.T, objects ...runtime.Object) {
	t.Helper()
	must(t, cluster.Create(t.Context(), objects...))
}

func createYAML(t *testing.T, documents string) {
	t.Helper()
	must(t, cluster.CreateYAML(t.Context(), strings.NewReader(documents)))
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error { return check() }))
}

// nowhere returns an endpoint where no service listens.
func nowhere(t *testing.T) []string {
	t.Helper()
	address, err := testbed.FreeAddress(t.Context())
	must(t, err)
	return []string{address}
}

func startService(t *testing.T, opts testbed.ServiceOptions) *testbed.Service {
	t.Helper()
	service, err := cluster.StartService(t.Context(), opts)
	must(t, err)
	t.Cleanup(service.Stop)
	return service
}

func execService(t *testing.T) *testbed.Service {
	t.Helper()
	service, err := cluster.ExecService(t.Context(), testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	return service
}

// intercept returns a kubeconfig whose requests go to handle if their path has the suffix.
func intercept(t *testing.T, suffix string, handle func(w http.ResponseWriter, req *http.Request, apiServer http.Handler)) string {
	t.Helper()
	proxy, err := cluster.StartProxy(func(apiServer http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if strings.HasSuffix(req.URL.Path, suffix) {
				handle(w, req, apiServer)
			} else {
				apiServer.ServeHTTP(w, req)
			}
		})
	})
	must(t, err)
	t.Cleanup(proxy.Stop)
	return proxy.Kubeconfig
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
