package tracing

import (
	"bytes"
	"context"
	"net"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

type recorder struct {
	collector.UnimplementedTraceServiceServer
	exports chan *collector.ExportTraceServiceRequest
}

func (r recorder) Export(_ context.Context, req *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.exports <- req
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestOffWithoutAnEndpoint(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "")
	provider, stop, err := Start(t.Context(), "berth")
	if provider != nil || err != nil {
		t.Fatalf("got %v, %v; want no provider", provider, err)
	}
	if err := stop(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestChildSpanReachesTheCollector(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	received := recorder{exports: make(chan *collector.ExportTraceServiceRequest, 1)}
	server := grpc.NewServer()
	collector.RegisterTraceServiceServer(server, received)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://"+listener.Addr().String())

	provider, stop, err := Start(t.Context(), "berth")
	if err != nil {
		t.Fatal(err)
	}
	ctx, parent := provider.Tracer("test").Start(t.Context(), "cycle")
	_, child := provider.Tracer("test").Start(WithParent(t.Context(), Traceparent(ctx)), "place")
	child.End()
	if err := stop(t.Context()); err != nil {
		t.Fatal(err)
	}

	if len(received.exports) == 0 {
		t.Fatal("stop flushed nothing")
	}
	span := (<-received.exports).GetResourceSpans()[0].GetScopeSpans()[0].GetSpans()[0]
	if want := parent.SpanContext().SpanID(); span.GetName() != "place" || !bytes.Equal(span.GetParentSpanId(), want[:]) {
		t.Errorf("got %v, want place as a child of %s", span, want)
	}
}
