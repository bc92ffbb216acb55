package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func TestCallsAreTimedButScheduleIsNot(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	client := service.client(t)
	if err := sayHello(t, client); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef}); err != nil {
		t.Fatal(err)
	}
	stream, err := client.Simulate(t.Context(), &berthv1.SimulateRequest{})
	for err == nil {
		_, err = stream.Recv()
	}

	page := httptest.NewRecorder()
	service.HTTPHandler(false).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	const series = `grpc_server_handling_seconds_count{grpc_method="%s",grpc_service="berth.v1.DecisionService",grpc_type="%s"} 1`
	for _, want := range []string{
		fmt.Sprintf(series, "Score", "unary"),
		fmt.Sprintf(series, "Simulate", "server_stream"),
		`berth_calls_total{code="OK",method="Score"} 1`,
		"berth_forks 1",
	} {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(page.Body.String(), `grpc_method="Schedule"`) {
		t.Error("Schedule is timed")
	}
}
