package server

import (
	"context"
	"path"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/selector"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// metrics belong to one service, so that several can share a process. No label
// takes its value from a request.
type metrics struct {
	registry  *prometheus.Registry
	grpc      *grpcprom.ServerMetrics
	calls     *prometheus.CounterVec
	streams   *prometheus.GaugeVec
	decisions *prometheus.HistogramVec
	refusals  *prometheus.CounterVec
	panics    prometheus.Counter
	rebuilds  prometheus.Counter
}

func newMetrics(s *Service) *metrics {
	registry := prometheus.NewRegistry()
	grpcMetrics := grpcprom.NewServerMetrics(grpcprom.WithServerHandlingTimeHistogram(
		grpcprom.WithHistogramBuckets(prometheus.ExponentialBuckets(100e-6, 4, 12)), // to 7 minutes
	))
	registry.MustRegister(
		grpcMetrics,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		stateCollector{s},
		&pendingCollector{service: s},
	)
	register := promauto.With(registry)
	return &metrics{
		registry: registry,
		grpc:     grpcMetrics,
		calls: register.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_calls_total",
			Help: "Finished gRPC calls. A stream counts once.",
		}, []string{"method", "code"}),
		streams: register.NewGaugeVec(prometheus.GaugeOpts{
			Name: "berth_open_streams",
			Help: "Open gRPC streams.",
		}, []string{"method"}),
		decisions: register.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "berth_decision_duration_seconds",
			Help:    "Time that a decision took in the engine, for unary calls and calls on streams.",
			Buckets: prometheus.ExponentialBuckets(10e-6, 2, 18), // to 1.3 s
		}, []string{"call"}),
		refusals: register.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_refused_nodes_total",
			Help: "Nodes in the rejections that answers reported, by the first rule that they failed.",
		}, []string{"rule"}),
		rebuilds: register.NewCounter(prometheus.CounterOpts{
			Name: "berth_rebuilds_total",
			Help: "Times that a scheduler proved an answer wrong and the state was rebuilt.",
		}),
		panics: register.NewCounter(prometheus.CounterOpts{
			Name: "berth_panics_total",
			Help: "Calls that failed on a bug.",
		}),
	}
}

// observeDecision records one answer of the engine. call must be a constant.
func (m *metrics) observeDecision(call string, took time.Duration, rejections []engine.Rejection) {
	m.decisions.WithLabelValues(call).Observe(took.Seconds())
	for _, r := range rejections {
		m.refusals.WithLabelValues(r.Rule).Add(float64(r.Count))
	}
}

func (m *metrics) countUnary(
	ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	resp, err := handler(ctx, req)
	m.countCall(info.FullMethod, err)
	return resp, err
}

func (m *metrics) countStream(
	srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	open := m.streams.WithLabelValues(path.Base(info.FullMethod))
	open.Inc()
	defer open.Dec()
	err := handler(srv, stream)
	m.countCall(info.FullMethod, err)
	return err
}

// timeStream leaves out Schedule, which lasts for days and would pay for every message.
func (m *metrics) timeStream() grpc.StreamServerInterceptor {
	notSchedule := selector.MatchFunc(func(_ context.Context, call interceptors.CallMeta) bool {
		return call.FullMethod() != berthv1.DecisionService_Schedule_FullMethodName
	})
	return selector.StreamServerInterceptor(m.grpc.StreamServerInterceptor(), notSchedule)
}

// countCall sees only registered methods: gRPC answers for the others itself.
func (m *metrics) countCall(fullMethod string, err error) {
	m.calls.WithLabelValues(path.Base(fullMethod), status.Code(err).String()).Inc()
}

var (
	readyDesc = prometheus.NewDesc("berth_ready",
		"1 while the service answers calls, else 0.", nil, nil)
	objectsDesc = prometheus.NewDesc("berth_cache_objects",
		"Objects in the cache.", []string{"kind"}, nil)
	lagDesc = prometheus.NewDesc("berth_cache_lag_seconds",
		"Time since a kind's last list, event or bookmark was applied. Bookmarks keep a quiet kind near or below 60.",
		[]string{"kind"}, nil)
	assumptionsDesc = prometheus.NewDesc("berth_open_assumptions",
		"Pods, volumes and claims that a scheduler has placed and the watch has not yet shown bound.", nil, nil)
	waitingDesc = prometheus.NewDesc("berth_waiting_calls",
		"Calls that wait for a processor or a fork.", nil, nil)
	forksDesc = prometheus.NewDesc("berth_forks",
		"Copies of the indexes that long calls use, or that are kept for the next one.", nil, nil)
)

// stateCollector reads the service's state when scraped, so that events and
// calls pay nothing for it.
type stateCollector struct{ service *Service }

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readyDesc, objectsDesc, lagDesc, assumptionsDesc, waitingDesc, forksDesc} {
		descs <- desc
	}
}

func (c stateCollector) Collect(samples chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	var ready float64
	if c.service.ready() == nil {
		ready = 1
	}
	gauge(readyDesc, ready)
	gauge(waitingDesc, float64(c.service.admission.waiting.Load()))
	gauge(forksDesc, float64(c.service.forks.count()))

	stats := c.service.engine.Store().Stats()
	gauge(assumptionsDesc, float64(stats.Assumptions))
	for _, info := range kinds.All {
		gauge(objectsDesc, float64(stats.Objects[info.Kind]), string(info.Kind))
	}
	for kind, at := range c.service.feed.LastHeard() {
		gauge(lagDesc, time.Since(at).Seconds(), string(kind))
	}
}
