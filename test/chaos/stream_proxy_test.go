package chaos

import (
	"context"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// tamper edits a request on its way to the service.
type tamper func(*berthv1.ScheduleRequest)

func untouched(*berthv1.ScheduleRequest) {}

// streamProxy is one of the schedulers' endpoints. Like a load balancer, it
// passes their streams to a replica that may change.
type streamProxy struct {
	berthv1.UnimplementedDecisionServiceServer
	address string
	stop    func()
	tamper  tamper

	mu     sync.Mutex
	target string // empty while there is no replica
	// routed ends when the target changes.
	routed  context.Context
	reroute context.CancelFunc
	traffic traffic
}

// traffic is what has passed through a streamProxy.
type traffic struct {
	// These count the streams that a replica accepted, that it ended, and that the scheduler or the proxy left.
	welcomes, ended, left int

	places    int
	lastPlace time.Time
}

func startStreamProxy(ctx context.Context, tamper tamper) (*streamProxy, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	pings := keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}
	server := grpc.NewServer(grpc.KeepaliveEnforcementPolicy(pings))
	p := &streamProxy{address: listener.Addr().String(), stop: server.Stop, tamper: tamper, reroute: func() {}}
	p.route("")
	berthv1.RegisterDecisionServiceServer(server, p)
	go func() { _ = server.Serve(listener) }() // until Stop
	return p, nil
}

// route ends the open streams, and sends new ones to target.
func (p *streamProxy) route(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reroute()
	p.target = target
	p.routed, p.reroute = context.WithCancel(context.Background())
}

func (p *streamProxy) seen() traffic {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.traffic
}

// Schedule implements berthv1.DecisionServiceServer.
func (p *streamProxy) Schedule(scheduler berthv1.DecisionService_ScheduleServer) error {
	p.mu.Lock()
	target, routed := p.target, p.routed
	p.mu.Unlock()
	if target == "" {
		return status.Error(codes.Unavailable, "no replica is behind this endpoint")
	}
	conn, err := new(transport.ClientOptions).Dial(target)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(routed)
	defer cancel()
	replica, err := berthv1.NewDecisionServiceClient(conn).Schedule(ctx)
	if err != nil {
		return err
	}
	go func() {
		defer cancel()
		p.forward(scheduler, replica)
	}()
	for {
		resp, err := replica.Recv()
		if err != nil {
			p.observeEnd(ctx.Err() == nil)
			return err
		}
		p.observe(resp)
		_ = scheduler.Send(resp) // If the scheduler has gone, forward ends the stream.
	}
}

func (p *streamProxy) forward(
	scheduler berthv1.DecisionService_ScheduleServer, replica berthv1.DecisionService_ScheduleClient,
) {
	for {
		req, err := scheduler.Recv()
		if err != nil {
			return
		}
		p.tamper(req)
		_ = replica.Send(req) // Recv reports why a stream broke.
	}
}

func (p *streamProxy) observe(resp *berthv1.ScheduleResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case resp.GetWelcome() != nil:
		p.traffic.welcomes++
	case resp.GetPlace() != nil:
		p.traffic.places++
		p.traffic.lastPlace = time.Now()
	}
}

func (p *streamProxy) observeEnd(byReplica bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if byReplica {
		p.traffic.ended++
	} else {
		p.traffic.left++
	}
}
