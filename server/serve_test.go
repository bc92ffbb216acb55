package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// emptyCluster is an API server with no objects. It refuses to list pods
// unless podsListable is set.
func emptyCluster(t *testing.T, podsListable *atomic.Bool) *rest.Config {
	byPath := map[string]kinds.Info{}
	for _, info := range kinds.All {
		byPath[info.Resource.Resource] = info
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch info := byPath[path.Base(r.URL.Path)]; {
		case r.URL.Query().Has("sendInitialEvents"), info.Kind == kinds.Pod && !podsListable.Load():
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Query().Has("watch"):
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		default:
			_, _ = fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "metadata": {"resourceVersion": "1"}}`, info.Resource.GroupVersion(), info.Kind)
		}
	}))
	t.Cleanup(api.Close)
	return &rest.Config{Host: api.URL}
}

func watchHealth(t *testing.T, conn *grpc.ClientConn) (expect func(grpc_health_v1.HealthCheckResponse_ServingStatus)) {
	stream, err := grpc_health_v1.NewHealthClient(conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "berth.v1.DecisionService"})
	if err != nil {
		t.Fatal(err)
	}
	return func(want grpc_health_v1.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if got, err := stream.Recv(); got.GetStatus() != want {
			t.Fatalf("health: got %v, %v; want %v", got, err, want)
		}
	}
}

func httpGet(t *testing.T, handler http.Handler, target string, wantStatus int) string {
	t.Helper()
	resp := httptest.NewRecorder()
	handler.ServeHTTP(resp, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	if resp.Code != wantStatus {
		t.Errorf("%s: got status %d, want %d", target, resp.Code, wantStatus)
	}
	return resp.Body.String()
}

func TestServesOnlyWhileTheCacheIsWhole(t *testing.T) {
	var podsListable atomic.Bool
	service := runService(t, Source{Cluster: emptyCluster(t, &podsListable)}, Config{})
	conn, probes := service.dial(t, transport.ClientOptions{}), service.HTTPHandler(false)
	expectHealth := watchHealth(t, conn)
	filter := func() error {
		_, err := berthv1.NewDecisionServiceClient(conn).Filter(t.Context(),
			typed(t, &berthv1.FilterRequest{}, `{"pod": {"manifest": {"spec": {`+oneContainer+`}}}}`))
		return err
	}

	for range 2 { // at start, then after a rebuild
		expectHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
		wantReason(t, filter(), rpc.NotSynced)
		httpGet(t, probes, "/healthz", http.StatusOK)
		httpGet(t, probes, "/readyz", http.StatusServiceUnavailable)

		podsListable.Store(true)
		expectHealth(grpc_health_v1.HealthCheckResponse_SERVING)
		if err := filter(); err != nil {
			t.Fatal(err)
		}
		httpGet(t, probes, "/readyz", http.StatusOK)

		podsListable.Store(false)
		service.feed.Rebuild()
	}
	if got := testutil.CollectAndCount(stateCollector{service.Service}, "berth_cache_lag_seconds"); got != len(kinds.All) {
		t.Errorf("lag is reported for %d kinds, want %d", got, len(kinds.All))
	}
}

func TestShutdownFinishesCallsAndOutlivesNoStream(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	conn := service.dial(t, transport.ClientOptions{})
	expectHealth := watchHealth(t, conn) // stays open to the end
	expectHealth(grpc_health_v1.HealthCheckResponse_SERVING)

	release := service.occupy()
	inFlight, stopped := make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := berthv1.NewDecisionServiceClient(conn).Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef})
		inFlight <- err
	}()
	waitUntil(t, "a call is in flight", func() bool { return service.admission.waiting.Load() == 1 })

	go func() { stopped <- service.stop() }()
	expectHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	<-service.stopping()
	wantReason(t, service.ready(), rpc.ShuttingDown)
	release()
	if err := <-inFlight; err != nil {
		t.Errorf("the call in flight: %v", err)
	}
	waitUntil(t, "Serve returns", func() bool { return len(stopped) > 0 })
}

func TestMetrics(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	client := service.client(t)
	if _, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef}); err != nil {
		t.Fatal(err)
	}
	_, err := client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef, Limit: -1})
	wantInvalid(t, err, "limit")

	page := httpGet(t, service.HTTPHandler(false), "/metrics", http.StatusOK)
	for _, line := range []string{
		`berth_calls_total{code="OK",method="Filter"} 1`,
		`berth_calls_total{code="InvalidArgument",method="Score"} 1`,
		`berth_decision_duration_seconds_count{call="Filter"} 1`,
		`berth_refused_nodes_total{rule="TaintToleration"} 1`,
		`berth_cache_objects{kind="Node"} 3`,
		`berth_open_assumptions 0`,
		`berth_ready 1`,
	} {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("/metrics lacks %s", line)
		}
	}
	if problems, err := testutil.GatherAndLint(service.metrics.registry); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", problems, err)
	}
}

func TestProfilingIsOptIn(t *testing.T) {
	service := runService(t, Source{}, Config{})
	httpGet(t, service.HTTPHandler(false), "/debug/pprof/heap", http.StatusNotFound)
	httpGet(t, service.HTTPHandler(true), "/debug/pprof/heap", http.StatusOK)
}
