// Package stream keeps a scheduler's stream to a Berth service. It finds a replica
// that is up and in sync, and keeps it told what only the scheduler knows.
//
// The stream is also the circuit breaker. A call that times out or finds the service
// behind ends it, and calls then fail at once until a replica has answered a
// new stream's hello. A hung service so costs one timeout, not one per pod.
package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Errors of a call that never got an answer. Other errors are the service's.
var (
	ErrDown    = errors.New("no Berth service is connected")
	ErrTimeout = errors.New("the Berth service did not answer in time")
	ErrBehind  = errors.New("the Berth service is behind the scheduler")
)

func unavailable(err error) bool {
	return errors.Is(err, ErrDown) || errors.Is(err, ErrTimeout) || errors.Is(err, ErrBehind)
}

const (
	// failoverGrace is how long after a stream's end calls wait for the next.
	// Moving to another replica is quicker than one slow cycle of the standby.
	failoverGrace = 250 * time.Millisecond
	// flushInterval bounds how long changes wait for a call to carry them.
	flushInterval = 50 * time.Millisecond
	// heartbeatInterval bounds how long a replica that is behind can keep pods from being woken.
	heartbeatInterval = time.Second
	// A stream that lasted this long counts as healthy, and resets the redial delay.
	healthyAfter = 5 * time.Second
)

var redialBackoff = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Cap: 3 * time.Second, Steps: math.MaxInt}

// Listener is the scheduler's side of a Client. Its methods must not block.
type Listener interface {
	// Synced returns the version of kind that the scheduler's informer has reached, or "".
	Synced(kind kinds.Kind) string
	// Connected says that a stream has opened or ended. The service knows of no rejected pod then.
	Connected(connected bool)
	// WakeUp passes on the service's message.
	WakeUp(*berthv1.WakeUp)
}

// Options configures a Client.
type Options struct {
	Endpoints []string
	// Dial returns a new connection each time.
	Dial func(endpoint string, options ...grpc.DialOption) (*grpc.ClientConn, error)
	// Configuration is the scheduler's, as JSON.
	Configuration []byte
	// FeatureGates has the value of every gate that bears on an answer.
	FeatureGates map[string]bool
	// Timeout bounds each call. Half of it may go to waiting for the barrier.
	Timeout time.Duration
	// Tracer may be nil.
	Tracer trace.Tracer
}

// Client is safe for concurrent use.
type Client struct {
	options  Options
	listener Listener
	// reviewQueued has a value when the outbox should be flushed at once.
	reviewQueued chan struct{}
	// id and attempts let a service tell this client's newest stream from its old ones.
	id       string
	attempts uint64
	// leadingSince is the time of the first cycle in Unix nanoseconds, or zero.
	leadingSince atomic.Int64

	mu sync.Mutex
	// session is the stream that takes calls, and is nil during an outage.
	session   *session
	downSince time.Time
	// up is closed when the current outage ends.
	up chan struct{}
	// graceEnds is when calls stop waiting for that.
	graceEnds time.Time

	unconfirmed unconfirmed
	barrier     barrier
	predictor   queuePredictor
}

// New returns a client that is not yet connected.
func New(options Options) (*Client, error) {
	if len(options.Endpoints) == 0 {
		return nil, errors.New("no endpoint of a Berth service is given")
	}
	// Dialling is lazy, but finds bad addresses and certificate files now.
	for _, endpoint := range options.Endpoints {
		conn, err := options.Dial(endpoint)
		if err != nil {
			return nil, err
		}
		_ = conn.Close()
	}
	now := time.Now()
	return &Client{
		options:      options,
		id:           rand.Text(),
		reviewQueued: make(chan struct{}, 1),
		up:           make(chan struct{}),
		downSince:    now,
		graceEnds:    now.Add(options.Timeout),
		unconfirmed:  newUnconfirmed(),
		barrier:      newBarrier(),
		predictor:    newQueuePredictor(),
	}, nil
}

// Run keeps a stream open until ctx ends, trying the endpoints in turn.
func (c *Client) Run(ctx context.Context, listener Listener) {
	c.listener = listener
	logger := klog.FromContext(ctx).WithName("Berth")
	backoff := redialBackoff
	lastError := map[string]string{}
	for {
		healthy := false
		for _, endpoint := range c.options.Endpoints {
			start := time.Now()
			connected, err := c.serve(ctx, logger, endpoint)
			if ctx.Err() != nil {
				return
			}
			if connected || err.Error() != lastError[endpoint] {
				logger.Error(err, "No stream to this Berth service", "endpoint", endpoint)
			}
			lastError[endpoint] = err.Error()
			healthy = healthy || connected && time.Since(start) > healthyAfter
		}
		if healthy {
			backoff = redialBackoff
			continue
		}
		select {
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
		}
	}
}

// serve opens a stream and uses it until it ends.
func (c *Client) serve(ctx context.Context, logger klog.Logger, endpoint string) (connected bool, err error) {
	s, err := c.open(ctx, endpoint)
	if err != nil {
		return false, err
	}
	defer func() { c.drop(s, err) }()
	if err := c.greet(s); err != nil {
		return false, err
	}
	logger.Info("Opened a stream to a Berth service", "endpoint", endpoint, "version", s.version)
	c.listener.Connected(true)
	defer c.listener.Connected(false)

	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return true, context.Cause(s.ctx)
		case <-ticker.C:
		case <-c.reviewQueued:
		case <-heartbeat.C:
			c.checkBarrier(s)
		}
		c.flush(s)
	}
}

// greet replays what is unconfirmed on a new stream, and starts using the stream
// once the service has caught up with every event that the scheduler has seen.
func (c *Client) greet(s *session) error {
	c.mu.Lock()
	c.unconfirmed.replayOn(s)
	c.barrier.restart(c.listener.Synced)
	c.mu.Unlock()

	c.attempts++
	hello := &berthv1.Hello{
		Configuration:        c.options.Configuration,
		FeatureGates:         c.options.FeatureGates,
		BarrierTimeoutMillis: int32(c.WatchTimeout().Milliseconds()),
		SchedulerId:          c.id,
		Attempt:              c.attempts,
	}
	resp, err := c.exchange(s, &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Hello{Hello: hello}}, allKinds)
	if err != nil {
		return err
	}
	if err := c.flushChanges(s); err != nil {
		return err
	}
	s.version = resp.GetWelcome().GetKubernetesVersion()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = s
	close(c.up)
	shimmetrics.Connected.Set(1)
	return nil
}

// drop ends s, and starts an outage if it was in use.
func (c *Client) drop(s *session, cause error) {
	s.cancel(cause)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unconfirmed.detach(s)
	if c.session == s {
		c.session = nil
		c.up = make(chan struct{})
		c.downSince = time.Now()
		c.graceEnds = c.downSince.Add(failoverGrace)
		shimmetrics.Connected.Set(0)
	}
}

// checkBarrier ends s if its service does not see the events that the scheduler has seen.
func (c *Client) checkBarrier(s *session) {
	c.mu.Lock()
	req := &berthv1.ScheduleRequest{Barrier: c.barrier.beyond(s.reached, allKinds)}
	c.mu.Unlock()
	if len(req.GetBarrier()) > 0 && c.leadingSince.Load() != 0 {
		_, _ = c.exchange(s, req, allKinds) // an error has ended the stream
	}
}

// Lead notes that the scheduler runs cycles, and so holds its lease.
func (c *Client) Lead() {
	if c.leadingSince.Load() == 0 {
		c.leadingSince.Store(time.Now().UnixNano())
	}
}

// WatchTimeout is how long either side waits for its watch to show what the other has seen.
func (c *Client) WatchTimeout() time.Duration { return c.options.Timeout / 2 }

// Ready waits until a stream is open.
func (c *Client) Ready(ctx context.Context) error {
	c.mu.Lock()
	up := c.up
	c.mu.Unlock()
	select {
	case <-up:
		return nil
	case <-ctx.Done():
		return errors.Join(ErrDown, ctx.Err())
	}
}

// Outage says whether there is no stream, and since when.
func (c *Client) Outage() (since time.Time, down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.downSince, c.session == nil
}

// ServiceVersion returns the connected service's berthv1.ScheduleVersion, or "" during an outage.
func (c *Client) ServiceVersion() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return ""
	}
	return c.session.version
}

// current returns the open stream, waiting for one only at the start of an outage.
func (c *Client) current() *session {
	c.mu.Lock()
	s := c.session
	up := c.up
	grace := time.Until(c.graceEnds)
	c.mu.Unlock()
	if s != nil || grace <= 0 {
		return s
	}
	select {
	case <-up:
	case <-time.After(grace):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}
