// Package server serves an engine over gRPC. It translates requests and errors,
// guards the engine against callers, and holds no scheduling rule.
//
// To run the whole service in process:
//
//	service, err := server.New(server.Source{Objects: objects}, server.Config{})
//	...
//	err = service.Serve(ctx, listener)
package server

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/health"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
	"github.com/berth-sched/berth/server/internal/stream"
)

// Config sets up a Service. The zero value serves kube-scheduler's default
// profile in plaintext on loopback.
type Config struct {
	// Scheduler holds the profiles for unary calls. A stream brings its own.
	Scheduler      *configv1.KubeSchedulerConfiguration
	ProfileOptions engine.ProfileOptions
	// KubernetesVersion and FeatureGates override what the source says of the kube-scheduler
	// that unary calls answer as. They take the place of ProfileOptions.Features.
	KubernetesVersion string
	FeatureGates      map[string]bool

	Transport transport.ServerOptions
	// SchedulerIdentities are the names, as transport.PeerNames finds them, that
	// may open a Schedule stream. They need TLS; without it anyone may.
	SchedulerIdentities []string

	// OneShot is for a service that is started to answer one call. A simulation then
	// changes the state itself instead of a fork, after which every call is refused.
	// Calls get no default deadline. It cannot be used with Source.Cluster.
	OneShot bool

	// Log defaults to slog.Default().
	Log *slog.Logger
	// TracerProvider turns tracing on.
	TracerProvider trace.TracerProvider
}

// Service implements berth.v1.DecisionService over one engine.
type Service struct {
	berthv1.UnimplementedDecisionServiceServer

	engine  *engine.Engine
	config  Config
	matched atomic.Pointer[matched]

	feed       feed
	cluster    *rest.Config // nil unless the feed watches one
	fromFiles  bool
	lastRepair atomic.Int64 // Unix nanoseconds

	transport  transport.ServerOptions
	schedulers []string
	streams    *stream.Server
	admission  *admission
	forks      *forkPool
	// scheduleStreams counts the connected schedulers.
	scheduleStreams atomic.Int32

	oneShot bool
	// spent says that a one-shot service's simulation has changed the state.
	spent atomic.Bool

	log            *slog.Logger
	metrics        *metrics
	tracerProvider trace.TracerProvider // nil unless tracing is on
	health         *health.Server
	shutdown       chan struct{}
}

// New prepares a Service. A live cluster is not contacted before Serve.
func New(source Source, config Config) (*Service, error) {
	if len(config.SchedulerIdentities) > 0 && !config.Transport.TLS() {
		return nil, errors.New("--scheduler-identity needs mutual TLS: a plaintext caller has no identity")
	}
	if config.OneShot && source.Cluster != nil {
		return nil, errors.New("a one-shot service cannot watch a cluster; use Load")
	}
	if config.ProfileOptions.Clock == nil {
		config.ProfileOptions.Clock = clock.RealClock{}
	}
	initial, err := config.match(source.Kubernetes)
	if err != nil {
		return nil, err
	}
	s := &Service{
		engine:         engine.New(),
		cluster:        source.Cluster,
		fromFiles:      source.FromFiles,
		config:         config,
		transport:      config.Transport,
		schedulers:     slices.Clone(config.SchedulerIdentities),
		admission:      newAdmission(),
		oneShot:        config.OneShot,
		log:            cmp.Or(config.Log, slog.Default()),
		tracerProvider: config.TracerProvider,
		health:         health.NewServer(),
		shutdown:       make(chan struct{}),
	}
	s.matched.Store(initial)
	s.forks = newForkPool(s.engine)
	s.streams = stream.NewServer(s.engine, streamHost{s}, config.ProfileOptions, config.TracerProvider)
	s.feed, err = source.open(s.engine, s.log, s.announce)
	if err != nil {
		return nil, err
	}
	s.metrics = newMetrics(s)
	s.announce(s.feed.Ready())
	return s, nil
}

// Engine returns the engine that the service answers from.
func (s *Service) Engine() *engine.Engine { return s.engine }

var errNotSynced = rpc.NotSynced.Errorf("the cache is not in sync with the cluster; the service's log says why")

// ready returns Unavailable unless the service should take on a call.
func (s *Service) ready() error {
	select {
	case <-s.stopping():
		return rpc.ShuttingDown.Errorf("the service is shutting down")
	default:
	}
	if s.spent.Load() {
		return errSpent
	}
	if !s.feed.Ready() {
		return errNotSynced
	}
	return nil
}

// stopping is closed when graceful shutdown starts.
func (s *Service) stopping() <-chan struct{} { return s.shutdown }
