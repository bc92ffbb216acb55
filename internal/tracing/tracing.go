// Package tracing sets up OpenTelemetry for the service and for the scheduler,
// from the standard OTEL_* environment variables.
package tracing

import (
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const traceparentKey = "traceparent"

// Start returns a provider that exports over OTLP/gRPC, and a function that
// flushes and stops it. Unless the environment names an endpoint, the provider
// is nil, so that callers can skip tracing altogether, and stop does nothing.
// OTEL_SERVICE_NAME overrides service.
func Start(ctx context.Context, service string) (provider trace.TracerProvider, stop func(context.Context) error, err error) {
	if !configured() {
		return nil, func(context.Context) error { return nil }, nil
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracegrpc.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("trace exporter: %w", err)
	}
	sdk := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	return sdk, sdk.Shutdown, nil
}

func configured() bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return false
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

// Traceparent returns the W3C traceparent of the span in ctx, or "". Messages
// on a stream carry it themselves, since they share one set of headers.
func Traceparent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparentKey]
}

// WithParent returns a context whose spans are children of traceparent. An
// empty or malformed one is ignored.
func WithParent(ctx context.Context, traceparent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparentKey: traceparent})
}
