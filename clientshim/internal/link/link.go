// Package link keeps a scheduler's stream to a Berth service. It finds a replica
// that is up and in sync, and keeps it told what only the scheduler knows.
//
// The stream is also the breaker. A call that times out or finds the service
// behind ends it, and calls then fail at once until a replica has answered a
// new stream's hello. A hung service so costs one timeout, not one per pod.
package link

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/internal/transport"
)

// Errors of a call that never got an answer. Other errors are the service's.
var (
	ErrDown    = errors.New("no Berth service is connected")
	ErrTimeout = errors.New("the Berth service did not answer in time")
	ErrBehind  = errors.New("the Berth service is behind the scheduler")
)

// Unavailable reports whether err says that there is no service to ask.
func Unavailable(err error) bool {
	return errors.Is(err, ErrDown) || errors.Is(err, ErrTimeout) || errors.Is(err, ErrBehind)
}

const (
	// failoverGrace is how long after a stream's end calls wait for the next.
	// Moving to another replica is quicker than one slow cycle of the standby.
	failoverGrace = 250 * time.Millisecond
	// flushInterval bounds how long changes wait for a call to carry them.
	flushInterval = 50 * time.Millisecond

	minRedial, maxRedial = 100 * time.Millisecond, 3 * time.Second
	// A stream that lasted this long counts as healthy, and resets the redial delay.
	healthyAfter = 5 * time.Second
)

// Options configures a Link.
type Options struct {
	Endpoints []string
	Transport transport.ClientOptions
	// Configuration is the scheduler's, as JSON.
	Configuration []byte
	// Timeout bounds each call. Half of it may go to waiting for the barrier.
	Timeout time.Duration
	// Tracer may be nil.
	Tracer trace.Tracer
}

// Link is safe for concurrent use.
type Link struct {
	options Options
	posted  chan struct{}
	// id and attempts let a service tell this link's newest stream from its old ones.
	id       string
	attempts uint64

	mu      sync.Mutex
	session *session // nil during an outage
	// up is closed when the current outage ends.
	up        chan struct{}
	downSince time.Time
	graceEnds time.Time
	ledger
	lineup lineup
}

// New returns a link that is not yet connected.
func New(options Options) (*Link, error) {
	if len(options.Endpoints) == 0 {
		return nil, errors.New("no endpoint of a Berth service is given")
	}
	// Dialling is lazy, but finds bad addresses and certificate files now.
	for _, endpoint := range options.Endpoints {
		conn, err := options.Transport.Dial(endpoint)
		if err != nil {
			return nil, err
		}
		_ = conn.Close()
	}
	now := time.Now()
	return &Link{
		options: options, id: rand.Text(), posted: make(chan struct{}, 1), up: make(chan struct{}), downSince: now, graceEnds: now.Add(options.Timeout),
		ledger: ledger{assumed: map[types.UID]*change{}, nominated: map[types.UID]*change{}, barrier: map[Kind]string{}},
		lineup: lineup{places: map[types.UID]*list.Element{}, byPriority: map[int32]*list.List{}},
	}, nil
}

// Run keeps a stream open until ctx ends, trying the endpoints in turn.
func (l *Link) Run(ctx context.Context) {
	logger := klog.FromContext(ctx).WithName("Berth")
	delay, lastError := minRedial, map[string]string{}
	for ctx.Err() == nil {
		for _, endpoint := range l.options.Endpoints {
			start := time.Now()
			connected, err := l.serve(ctx, logger, endpoint)
			if ctx.Err() != nil {
				return
			}
			if connected || err.Error() != lastError[endpoint] {
				logger.Error(err, "No stream to this Berth service", "endpoint", endpoint)
			}
			if lastError[endpoint] = err.Error(); connected && time.Since(start) > healthyAfter {
				delay = 0
			}
		}
		select {
		case <-time.After(delay):
			delay = min(max(2*delay, minRedial), maxRedial)
		case <-ctx.Done():
		}
	}
}

// serve opens a stream and uses it until it ends.
func (l *Link) serve(ctx context.Context, logger klog.Logger, endpoint string) (connected bool, err error) {
	s, err := l.open(ctx, endpoint)
	if err != nil {
		return false, err
	}
	defer func() { l.drop(s, err) }()
	if err := l.greet(s); err != nil {
		return false, err
	}
	logger.Info("Opened a stream to a Berth service", "endpoint", endpoint, "kubernetesVersion", s.version)

	flush := time.NewTicker(flushInterval)
	defer flush.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return true, context.Cause(s.ctx)
		case <-flush.C:
		case <-l.posted:
		}
		l.flush(s)
	}
}

// greet replays the ledger on a new stream, and starts using the stream once
// the service has caught up with every event that the scheduler has seen.
func (l *Link) greet(s *session) error {
	l.mu.Lock()
	l.replay()
	l.mu.Unlock()
	l.attempts++
	resp, err := l.exchange(s, &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Hello{Hello: &berthv1.Hello{
		Configuration: l.options.Configuration, BarrierTimeoutMillis: int32(l.WatchTimeout().Milliseconds()),
		SchedulerId: l.id, Attempt: l.attempts,
	}}}, AllKinds)
	if err == nil {
		err = l.flushChanges(s)
	}
	if err != nil {
		return err
	}
	s.version = resp.GetWelcome().GetKubernetesVersion()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.session = s
	close(l.up)
	shimmetrics.Connected.Set(1)
	return nil
}

// drop ends s, and starts an outage if it was in use.
func (l *Link) drop(s *session, cause error) {
	s.cancel(cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stream == s {
		go abandon(l.outbox)
		l.stream, l.outbox, l.posts = nil, nil, 0
	}
	if l.session == s {
		l.session, l.up, l.downSince = nil, make(chan struct{}), time.Now()
		l.graceEnds = l.downSince.Add(failoverGrace)
		shimmetrics.Connected.Set(0)
	}
}

// WatchTimeout is how long either side waits for its watch to show what the other has seen.
func (l *Link) WatchTimeout() time.Duration { return l.options.Timeout / 2 }

// Ready waits until a stream is open.
func (l *Link) Ready(ctx context.Context) error {
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	select {
	case <-up:
		return nil
	case <-ctx.Done():
		return errors.Join(ErrDown, ctx.Err())
	}
}

// Status says for how long there has been no stream or, if there is one, the
// Kubernetes version that its service matches.
func (l *Link) Status() (outage time.Duration, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil {
		return max(time.Since(l.downSince), 1), ""
	}
	return 0, l.session.version
}

// current returns the open stream, waiting for one only at the start of an outage.
func (l *Link) current() *session {
	l.mu.Lock()
	s, up, grace := l.session, l.up, time.Until(l.graceEnds)
	l.mu.Unlock()
	if s != nil || grace <= 0 {
		return s
	}
	select {
	case <-up:
	case <-time.After(grace):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.session
}
