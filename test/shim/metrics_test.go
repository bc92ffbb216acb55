package shim

import (
	"errors"
	"slices"
	"testing"

	dto "github.com/prometheus/client_model/go"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/berth-sched/berth/server"
)

// samples returns a metric of this process's schedulers.
func samples(t *testing.T, name string) []*dto.Metric {
	t.Helper()
	families, err := legacyregistry.DefaultGatherer.Gather()
	must(t, err)
	if at := slices.IndexFunc(families, func(f *dto.MetricFamily) bool { return f.GetName() == name }); at >= 0 {
		return families[at].GetMetric()
	}
	return nil
}

// total sums the values, or the counts of observations, of the samples that have all of labelValues.
func total(samples []*dto.Metric, labelValues ...string) (sum int) {
	for _, sample := range samples {
		lacks := func(value string) bool {
			return !slices.ContainsFunc(sample.GetLabel(), func(l *dto.LabelPair) bool { return l.GetValue() == value })
		}
		if !slices.ContainsFunc(labelValues, lacks) {
			sum += int(sample.GetCounter().GetValue()+sample.GetGauge().GetValue()) + int(sample.GetHistogram().GetSampleCount())
		}
	}
	return sum
}

// watchMetric returns a function that says how far a metric has risen since.
func watchMetric(t *testing.T, name string) func(labelValues ...string) int {
	t.Helper()
	before := samples(t, name)
	return func(labelValues ...string) int {
		return total(samples(t, name), labelValues...) - total(before, labelValues...)
	}
}

func TestMetricsFollowAPodFromRefusalToPlacement(t *testing.T) {
	given(t, node("a"), pod("choosy", "1", selecting("disk", "ssd")))
	cycles, wakeUps := watchMetric(t, "berth_shim_cycles_total"), watchMetric(t, "berth_shim_wakeups_total")
	roundTrips, barriers := watchMetric(t, "berth_shim_round_trip_seconds"), watchMetric(t, "berth_shim_barrier_wait_seconds")
	parked := watchMetric(t, "berth_shim_parked_pods")
	blamed := watchMetric(t, "scheduler_unschedulable_pods")
	r := start(t, setup{})
	awaitRefused(t, "choosy")
	connected := total(samples(t, "berth_shim_connected"))
	if parked() != 1 || connected != 1 {
		t.Errorf("The gauges show %d parked pods and %d streams, want one of each", parked(), connected)
	}
	if blamed("NodeAffinity") != 1 || blamed() != 1 {
		t.Errorf("scheduler_unschedulable_pods has %d pods, %d for NodeAffinity; want only that one", blamed(), blamed("NodeAffinity"))
	}

	patchNode(t, "a", `{"metadata":{"labels":{"disk":"ssd"}}}`)
	awaitBound(t, "choosy")
	if cycles("service") != 2 || cycles() != 2 || wakeUps("event") != 1 || parked() != 0 {
		t.Errorf("Got %d cycles, %d of the service, and %d wake-ups; want 2, 2 and 1, and no parked pod", cycles(), cycles("service"), wakeUps("event"))
	}
	// The hello and two cycles, of which the first and the last carry a barrier.
	if roundTrips() < 3 || barriers() < 2 {
		t.Errorf("Got %d round trips and %d barriers, want at least 3 and 2", roundTrips(), barriers())
	}
	r.wantDeciders(theService)
}

func TestTraceRunsFromTheShimToTheService(t *testing.T) {
	given(t, node("a"))
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	_, address := serve(t, server.Config{TracerProvider: provider})
	r := start(t, setup{endpoints: []string{address}, tracer: provider})
	place(t, "traced", 1)

	eventually(t, func() error {
		for _, parent := range spans.Ended() {
			for _, child := range spans.Ended() {
				if parent.Name() == "Place" && child.SpanKind() == trace.SpanKindServer && child.Parent().SpanID() == parent.SpanContext().SpanID() &&
					child.SpanContext().TraceID() == parent.SpanContext().TraceID() {
					return nil
				}
			}
		}
		return errors.New("no span of the service is a child of the shim's")
	})
	r.wantDeciders(theService)
}
