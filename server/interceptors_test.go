package server

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/metadata"

	"github.com/berth-sched/berth/internal/transport"
	"github.com/berth-sched/berth/internal/transport/testca"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// sayHello opens a scheduler's stream, and closes it once it is accepted or refused.
func sayHello(t *testing.T, client berthv1.DecisionServiceClient) error {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stream, err := client.Schedule(ctx)
	if err != nil {
		return err
	}
	// Recv reports why a Send failed.
	_ = stream.Send(&berthv1.ScheduleRequest{Id: 1, Call: &berthv1.ScheduleRequest_Hello{Hello: &berthv1.Hello{}}})
	resp, err := stream.Recv()
	if err == nil && resp.GetWelcome() == nil {
		t.Errorf("got %v, want a welcome", resp)
	}
	return err
}

func TestOnlyNamedIdentitiesMaySchedule(t *testing.T) {
	ca := testca.New(t)
	cert, key := ca.Issue("berth")
	serverTLS := transport.ServerOptions{CAFile: ca.File, CertFile: cert, KeyFile: key}
	named := runService(t, threeNodeSource(t), Config{
		Transport:           serverTLS,
		SchedulerIdentities: []string{"scheduler", "scheduler.example", "spiffe://example/scheduler", ""},
	})
	nobody := runService(t, threeNodeSource(t), Config{Transport: serverTLS})

	for _, test := range []struct {
		name                string
		service             running
		commonName, altName string
		schedules           bool
	}{
		{"common name", named, "scheduler", "other.example", true},
		{"DNS name", named, "other", "scheduler.example", true},
		{"URI", named, "other", "spiffe://example/scheduler", true},
		{"similar names", named, "scheduler2", "*.example", false},
		{"no common name", named, "", "other.example", false},
		{"no identity is configured", nobody, "scheduler", "scheduler.example", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			cert, key := ca.Issue(test.commonName, test.altName)
			client := berthv1.NewDecisionServiceClient(test.service.dial(t, transport.ClientOptions{CAFile: ca.File, CertFile: cert, KeyFile: key}))
			if _, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef}); err != nil {
				t.Errorf("reading: %v", err)
			}
			if err := sayHello(t, client); !test.schedules {
				wantReason(t, err, rpc.NotScheduler)
			} else if err != nil {
				t.Errorf("scheduling: %v", err)
			}
		})
	}
}

func TestAnUntrustedClientIsRefusedAndLogged(t *testing.T) {
	ca := testca.New(t)
	cert, key := ca.Issue("berth")
	service := runService(t, threeNodeSource(t), Config{
		Transport:           transport.ServerOptions{CAFile: ca.File, CertFile: cert, KeyFile: key},
		SchedulerIdentities: []string{"scheduler"},
	})
	cert, key = testca.New(t).Issue("scheduler")
	client := berthv1.NewDecisionServiceClient(service.dial(t, transport.ClientOptions{CAFile: ca.File, CertFile: cert, KeyFile: key}))
	if _, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef}); err == nil {
		t.Error("a certificate of another authority could read")
	}
	waitUntil(t, "the cause is logged", func() bool { return strings.Contains(service.logs.String(), "unknown authority") })
}

func TestIdentitiesNeedTLS(t *testing.T) {
	if _, err := New(Source{}, Config{SchedulerIdentities: []string{"scheduler"}}); err == nil {
		t.Error("identities that nothing would enforce were accepted")
	}
}

func TestAPanicFailsOneCall(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	client := service.client(t)
	if _, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef}); err != nil {
		t.Fatal(err)
	}
	decisions := service.metrics.decisions
	service.metrics.decisions = nil // The handler reaches it while it holds a processor.

	panics := cap(service.admission.processors) + 1 // enough to show a leaked slot
	for range panics {
		_, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef})
		wantReason(t, err, rpc.Internal)
	}
	service.metrics.decisions = decisions
	if _, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef}); err != nil {
		t.Errorf("the next call: %v", err)
	}
	if got := testutil.ToFloat64(service.metrics.panics); got != float64(panics) {
		t.Errorf("counted %v panics, want %d", got, panics)
	}
	if logs := service.logs.String(); !strings.Contains(logs, "(*Service).Filter") {
		t.Errorf("the log lacks the stack:\n%s", logs)
	}
}

func TestSuccessIsLoggedOnlyAtDebugLevel(t *testing.T) {
	for _, level := range []slog.Level{slog.LevelInfo, slog.LevelDebug} {
		logs := &logBuffer{}
		client := runService(t, threeNodeSource(t), Config{Log: slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: level}))}).client(t)
		if _, err := client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef}); err != nil {
			t.Fatal(err)
		}
		_, err := client.Filter(t.Context(), &berthv1.FilterRequest{})
		wantInvalid(t, err, "pod")

		text := logs.String()
		if strings.Contains(text, "grpc.code=OK") != (level == slog.LevelDebug) || !strings.Contains(text, "grpc.code=InvalidArgument") {
			t.Errorf("at level %v the log is:\n%s", level, text)
		}
	}
}

func TestUnaryCallsJoinTheCallersTrace(t *testing.T) {
	const traceID = "0102030405060708090a0b0c0d0e0f10"
	spans := tracetest.NewSpanRecorder()
	client := runService(t, threeNodeSource(t), Config{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))}).client(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-0102030405060708-01")
	if _, err := client.Score(ctx, &berthv1.ScoreRequest{Pod: pendingRef}); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "a span ends", func() bool { return len(spans.Ended()) > 0 })
	if span := spans.Ended()[0]; span.Name() != "berth.v1.DecisionService/Score" || span.SpanContext().TraceID().String() != traceID {
		t.Errorf("got %s in trace %s", span.Name(), span.SpanContext().TraceID())
	}
}
