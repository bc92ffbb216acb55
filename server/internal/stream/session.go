package stream

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/schedulerconfig"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const (
	maxBarrierTimeout = 10 * time.Second
	// tentativeLifetime is how long readers see a batch that the scheduler does not use.
	tentativeLifetime = 250 * time.Millisecond
)

// session is the state of one stream.
type session struct {
	server    *Server
	call      berthv1.DecisionService_ScheduleServer
	scheduler *engine.Scheduler
	// cancel ends the stream with an error.
	cancel   context.CancelCauseFunc
	identity identity

	profiles       map[string]*engine.Profile // nil until hello
	barrierTimeout time.Duration

	sending sync.Mutex
}

// run ends the stream when loop does.
func (s *session) run(ctx context.Context, loop func(context.Context) error) {
	s.cancel(s.recovering(func() error { return loop(ctx) }))
}

func (s *session) recovering(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = s.server.host.Recovered(value)
		}
	}()
	return work()
}

// receive handles requests in order. An error here ends the stream: after a change
// that could not be applied, no answer could be trusted.
func (s *session) receive(ctx context.Context) error {
	idle := time.AfterFunc(tentativeLifetime, s.scheduler.Retract)
	defer idle.Stop()
	for {
		req, err := s.call.Recv()
		if err != nil {
			return err
		}
		if err := s.handle(ctx, req); err != nil {
			return err
		}
		idle.Reset(tentativeLifetime)
	}
}

func (s *session) handle(ctx context.Context, req *berthv1.ScheduleRequest) error {
	if err := cmp.Or(context.Cause(ctx), s.server.host.Ready()); err != nil {
		return err
	}
	if err := s.admit(ctx, req); err != nil {
		return err
	}
	for _, change := range req.GetChanges() {
		if err := s.apply(change); err != nil {
			return err
		}
	}
	switch {
	case req.GetRebuild() != nil:
		s.server.host.Rebuild()
		return rpc.NotSynced.Errorf("the service is rebuilding its state")
	case req.GetCall() == nil && req.GetId() == 0: // only changes, and nobody waits for an answer
		return nil
	}
	return s.send(ctx, s.respond(ctx, req))
}

// admit learns whose stream this is, and fences off older ones: at hello, and again when a follower starts to lead.
func (s *session) admit(ctx context.Context, req *berthv1.ScheduleRequest) error {
	hello := req.GetHello()
	isFirst := s.profiles == nil
	if isFirst != (hello != nil) {
		return rpc.Invalid("hello", "must be a stream's first call, and only that")
	}
	id := s.identity
	if hello == nil && id.leadingSince >= req.GetLeadingSince() {
		return nil
	}
	if hello != nil {
		if err := s.greet(hello); err != nil {
			return err
		}
		id = identity{process: hello.GetSchedulerId(), attempt: hello.GetAttempt(), names: sets.KeySet(s.profiles)}
		// A scheduler that has just started may follow a restored cluster, whose versions are all lower than the engine's.
		if err := s.server.host.Verify(ctx); err != nil {
			return err
		}
	}
	id.leadingSince = req.GetLeadingSince()
	return s.server.identify(s, id)
}

func (s *session) greet(hello *berthv1.Hello) (err error) {
	options := s.server.profileOptions
	// The service must agree with the standby, which is this release's code whatever version it emulates.
	options.Features, err = engine.NewFeatures(engine.KubernetesVersion, hello.GetFeatureGates())
	if err != nil {
		return err
	}
	var config *configv1.KubeSchedulerConfiguration
	if len(hello.GetConfiguration()) > 0 {
		config, err = schedulerconfig.Decode(hello.GetConfiguration())
	}
	if err == nil {
		s.profiles, err = engine.NewProfiles(config, options)
	}
	if err != nil {
		return rpc.Invalid("hello.configuration", "%v", err)
	}
	s.barrierTimeout = min(time.Duration(hello.GetBarrierTimeoutMillis())*time.Millisecond, maxBarrierTimeout)
	return nil
}

func (s *session) send(ctx context.Context, resp *berthv1.ScheduleResponse) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return s.call.Send(resp)
}
