package stream

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const timeout = 2 * time.Second

// fakeService places every pod on the node "n", and notes what it is sent. It is also the client's Listener.
type fakeService struct {
	berthv1.UnimplementedDecisionServiceServer

	mu       sync.Mutex
	requests []*berthv1.ScheduleRequest
	dials    []time.Time
	stream   berthv1.DecisionService_ScheduleServer
	// These make it misbehave.
	unreachable, silent, behind bool
	synced                      string
	connected                   []bool
	woken                       []string
}

func (f *fakeService) with(use func()) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	use()
}

func (f *fakeService) Schedule(stream berthv1.DecisionService_ScheduleServer) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		if resp := f.answer(stream, req); resp != nil {
			_ = stream.Send(resp)
		}
	}
}

func (f *fakeService) answer(stream berthv1.DecisionService_ScheduleServer, req *berthv1.ScheduleRequest) *berthv1.ScheduleResponse {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stream = stream
	f.requests = append(f.requests, req)
	resp := &berthv1.ScheduleResponse{Id: req.GetId()}
	switch {
	case f.silent:
		return nil
	case f.behind && len(req.GetBarrier()) > 0:
		resp.Answer = &berthv1.ScheduleResponse_Failure{Failure: &berthv1.Failure{Code: int32(codes.Unavailable)}}
	case req.GetPlace() != nil:
		place := &berthv1.PlaceResponse{Node: "n"}
		for range req.GetPlace().GetNext() {
			place.Ahead = append(place.Ahead, &berthv1.PlaceResponse{Node: "n"})
		}
		resp.Answer = &berthv1.ScheduleResponse_Place{Place: place}
	}
	return resp
}

func (f *fakeService) Synced(kinds.Kind) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.synced
}

func (f *fakeService) Connected(connected bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.connected = append(f.connected, connected)
}

func (f *fakeService) WakeUp(wakeUp *berthv1.WakeUp) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.woken = append(f.woken, wakeUp.GetUids()...)
}

// take returns the requests since it was last called.
func (f *fakeService) take() (requests []*berthv1.ScheduleRequest) {
	f.with(func() { requests, f.requests = f.requests, nil })
	return requests
}

// withClient runs test on a fake clock, with a client that is connected.
func withClient(t *testing.T, test func(*testing.T, *Client, *fakeService)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeService{}
		listener := bufconn.Listen(1 << 20)
		server := grpc.NewServer()
		berthv1.RegisterDecisionServiceServer(server, f)
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()

		dial := func(_ string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.dials = append(f.dials, time.Now())
			if f.unreachable {
				return nil, errors.New("unreachable")
			}
			return grpc.NewClient("passthrough:///fake", append(options, grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))...)
		}
		c, err := New(Options{Endpoints: []string{"fake"}, Dial: dial, Timeout: timeout})
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), logr.Discard()))
		defer cancel()
		go c.Run(ctx, f)
		if err := c.Ready(ctx); err != nil {
			t.Fatal(err)
		}
		f.take()
		test(t, c, f)
	})
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: "5"}}
}

func place(t *testing.T, c *Client, p *corev1.Pod) {
	t.Helper()
	answer, err := c.Place(t.Context(), "", p)
	if err != nil {
		t.Fatal(err)
	}
	c.Assume(p, answer.GetNode(), answer.GetVolumes())
}

// reconnect ends the stream, and returns the hello of the next.
func reconnect(t *testing.T, c *Client, f *fakeService) *berthv1.ScheduleRequest {
	t.Helper()
	f.take()
	c.drop(c.current(), ErrDown)
	if err := c.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return f.take()[0]
}

func TestHungServiceCostsOneTimeout(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		f.with(func() { f.silent = true })
		for _, want := range []struct {
			err  error
			took time.Duration
		}{{ErrTimeout, timeout}, {ErrDown, failoverGrace}, {ErrDown, 0}} {
			start := time.Now()
			_, err := c.Place(t.Context(), "", pod("a"))
			if took := time.Since(start); !errors.Is(err, want.err) || took != want.took {
				t.Errorf("Got %v after %v, want %v after %v", err, took, want.err, want.took)
			}
		}
	})
}

func TestRedialBacksOff(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		time.Sleep(2 * healthyAfter)
		f.with(func() { f.unreachable, f.dials = true, nil })
		lost := time.Now()
		c.drop(c.current(), ErrDown)
		time.Sleep(10 * time.Second)
		f.with(func() {
			var got []int64
			for _, at := range f.dials {
				got = append(got, at.Sub(lost).Milliseconds())
			}
			if want := []int64{0, 100, 300, 700, 1500, 3100, 6100, 9100}; !slices.Equal(got, want) {
				t.Errorf("Dialled at %v ms, want %v", got, want)
			}
		})
	})
}

func TestNewStreamReplaysWhatTheWatchHasNotShown(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		c.Lead()
		for _, name := range []string{"open", "bound", "forgotten"} {
			place(t, c, pod(name))
		}
		c.Nominate(pod("nominee"), "m")
		bound := pod("bound")
		bound.Spec.NodeName, bound.ResourceVersion = "n", "9"
		if !c.Bound(bound) {
			t.Error("The pod was bound as assumed")
		}
		c.Forget(pod("forgotten"))

		hello := reconnect(t, c, f)
		changes := hello.GetChanges()
		if len(changes) != 2 || changes[0].GetNominate().GetNode() != "m" || changes[1].GetAssume().GetPod() == nil {
			t.Errorf("Replayed %v, want the nomination and the open assumption, whole", changes)
		}
		if hello.GetBarrier()["Pod"] != "9" || hello.GetLeadingSince() == 0 {
			t.Errorf("Got {%v}, want a leader's hello with the binding in its barrier", hello)
		}
		f.with(func() {
			if want := []bool{true, false, true}; !slices.Equal(f.connected, want) {
				t.Errorf("The listener heard %v, want %v", f.connected, want)
			}
		})
	})
}

func TestChangesAreFlushedWithoutACall(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		c.Assume(pod("a"), "n", nil)
		time.Sleep(flushInterval)
		if got := f.take(); len(got) != 1 || len(got[0].GetChanges()) != 1 {
			t.Errorf("Got %v, want one message with the assumption", got)
		}
	})
}

func TestBarrierHoldsOnlyWhatThePodNeedsAndTheServiceLacks(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		c.Raise(kinds.Node, "7")
		c.Raise(kinds.PersistentVolume, "8")
		withClaim := pod("b")
		withClaim.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}}}
		for _, step := range []struct {
			pod  *corev1.Pod
			want map[string]string
		}{{pod("a"), map[string]string{"Node": "7"}}, {withClaim, map[string]string{"PersistentVolume": "8"}}, {pod("c"), nil}} {
			place(t, c, step.pod)
			if got := f.take()[0].GetBarrier(); !maps.Equal(got, step.want) {
				t.Errorf("The barrier for %s is %v, want %v", step.pod.Name, got, step.want)
			}
		}
	})
}

func TestBarrierFollowsTheInformersBackInTime(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		c.Raise(kinds.Node, "900")
		f.with(func() { f.synced = "40" })
		if got := reconnect(t, c, f).GetBarrier()["Node"]; got != "40" {
			t.Errorf("The barrier is at %s, want 40", got)
		}
	})
}

func TestIdleLeaderLeavesAServiceThatIsBehind(t *testing.T) {
	withClient(t, func(t *testing.T, c *Client, f *fakeService) {
		c.Lead()
		f.with(func() { f.behind = true })
		c.Raise(kinds.Node, "7")
		time.Sleep(heartbeatInterval)
		synctest.Wait()
		if _, down := c.Outage(); !down {
			t.Error("The stream is still open")
		}
	})
}

func TestAnswerAheadIsUsedOnlyIfNothingCameBetween(t *testing.T) {
	for name, between := range map[string]func(*Client, *fakeService){
		"nothing":          nil,
		"an event":         func(c *Client, _ *fakeService) { c.Raise(kinds.Node, "7") },
		"a failed binding": func(c *Client, _ *fakeService) { c.Forget(pod("a")) },
		"a nomination":     func(c *Client, _ *fakeService) { c.Nominate(pod("other"), "n") },
		"another node":     func(c *Client, _ *fakeService) { c.Assume(pod("other"), "m", nil) },
		"time":             func(*Client, *fakeService) { time.Sleep(2 * maxBatchAge) },
		"a wake-up": func(_ *Client, f *fakeService) {
			wakeUp := &berthv1.ScheduleResponse_WakeUp{WakeUp: &berthv1.WakeUp{Uids: []string{"b"}}}
			f.with(func() { _ = f.stream.Send(&berthv1.ScheduleResponse{Answer: wakeUp}) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withClient(t, func(t *testing.T, c *Client, f *fakeService) {
				c.Expect(pod("a"), true)
				c.Expect(pod("b"), true)
				place(t, c, pod("a"))
				if between != nil {
					between(c, f)
				}
				f.take()
				place(t, c, pod("b"))
				if asked := len(f.take()) > 0; asked != (between != nil) {
					t.Errorf("Asked again: %v", asked)
				}
				f.with(func() {
					if woken := slices.Contains(f.woken, "b"); woken != (name == "a wake-up") {
						t.Errorf("The listener was told to wake %v", f.woken)
					}
				})
			})
		})
	}
}
