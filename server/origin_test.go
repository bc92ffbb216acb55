package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func TestAnswersFollowTheClustersVersion(t *testing.T) {
	var minor atomic.Int32
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if minor.Load() == 0 {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		_, _ = fmt.Fprintf(w, `{"major": "1", "minor": "%d"}`, minor.Load())
	}))
	defer apiServer.Close()
	gates := map[string]bool{"TaintTolerationComparisonOperators": true}
	service, err := New(threeNodeSource(t), Config{FeatureGates: gates})
	if err != nil {
		t.Fatal(err)
	}

	balance := map[string]int64{}
	for _, step := range []struct {
		minor            int32
		version, warning string
	}{
		{0, "1.37", "could not read"},
		{34, "1.37", "1.34 has no feature gate"},
		{35, "1.35", ""},
		{0, "1.35", ""},
		{36, "1.36", ""},
		{38, "1.37", "runs Kubernetes 1.38"},
	} {
		minor.Store(step.minor)
		_, _ = service.matchCluster(t.Context(), &rest.Config{Host: apiServer.URL}) // the warnings say the same
		resp, err := service.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef, Breakdown: true})
		if err != nil {
			t.Fatal(err)
		}
		warnings := strings.Join(service.matched.Load().warnings, "\n")
		if resp.GetKubernetesVersion() != step.version ||
			!strings.Contains(warnings, step.warning) || (warnings == "") != (step.warning == "") {
			t.Errorf("%+v: got %s, with the warnings %q", step, resp.GetKubernetesVersion(), warnings)
		}
		balance[step.version] = resp.GetScores()[0].GetRules()["NodeResourcesBalancedAllocation"]
	}
	if balance["1.35"] == balance["1.36"] || balance["1.36"] != balance["1.37"] {
		t.Errorf("got the balance scores %v, want them to change in 1.36 alone", balance)
	}
}
