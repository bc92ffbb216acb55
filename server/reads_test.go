package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// newService returns a service whose handlers the test calls itself.
func newService(t *testing.T, source Source, config Config) *Service {
	t.Helper()
	config.Log = slog.New(slog.DiscardHandler)
	service, err := New(source, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(service.forks.close)
	return service
}

func admitted(t *testing.T, service *Service) *call {
	t.Helper()
	c, err := service.admit(t.Context(), &berthv1.ScoreRequest{}, defaultUnaryTimeout)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// fakeStream keeps what is sent or, if stalled, blocks as for a client that has stopped reading.
type fakeStream[T any] struct {
	grpc.ServerStream
	ctx     context.Context
	stalled bool
	sent    []*T
}

func (s *fakeStream[T]) Context() context.Context { return s.ctx }

func (s *fakeStream[T]) Send(message *T) error {
	if s.stalled {
		<-s.ctx.Done()
		return s.ctx.Err()
	}
	s.sent = append(s.sent, message)
	return nil
}

func simulatePending(ctx context.Context, service *Service, stalled bool) error {
	stream := &fakeStream[berthv1.SimulateResponse]{ctx: ctx, stalled: stalled}
	if err := service.Simulate(&berthv1.SimulateRequest{}, stream); err != nil {
		return err
	}
	if result := stream.sent[len(stream.sent)-1].GetResult(); result.GetPlaced() != 1 {
		return fmt.Errorf("got %v, want one pod placed", result)
	}
	return nil
}

func TestClientsThatStopReadingShutNobodyOut(t *testing.T) {
	for name, run := range map[string]func(context.Context, *Service, bool) error{
		"Simulate": simulatePending,
		"Snapshot": func(ctx context.Context, service *Service, stalled bool) error {
			return service.Snapshot(&berthv1.SnapshotRequest{}, &fakeStream[berthv1.SnapshotResponse]{ctx: ctx, stalled: stalled})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				service := newService(t, threeNodeSource(t), Config{})
				ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
				defer cancel()
				ended := make(chan error, 2)
				for range cap(ended) {
					go func() { ended <- run(ctx, service, true) }()
					synctest.Wait()
				}
				if err := simulatePending(ctx, service, false); err != nil {
					t.Errorf("Simulate beside stalled clients: %v", err)
				}
				time.Sleep(sendTimeout)
				synctest.Wait()
				if len(ended) != cap(ended) {
					t.Fatalf("%d of %d stalled calls ended", len(ended), cap(ended))
				}
				if err := <-ended; status.Code(err) != codes.DeadlineExceeded {
					t.Errorf("a stalled call ended with %v", err)
				}
				if err := run(ctx, service, false); err != nil {
					t.Errorf("the next client: %v", err)
				}
			})
		})
	}
}

func TestUnreadProgressIsSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := sender[int]{stream: &fakeStream[int]{ctx: t.Context(), stalled: true}}
		out.offer(new(1))
		inFlight := out.sent
		synctest.Wait()
		out.offer(new(2))
		if out.sent != inFlight {
			t.Error("a second message was sent beside the first")
		}
	})
}

// observedContext calls observe whenever something checks for cancellation.
type observedContext struct {
	context.Context
	observe func()
}

func (c observedContext) Err() error {
	c.observe()
	return c.Context.Err()
}

const oneManifest = `{"manifests": {"objects": [
	{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}]}}`

func TestExplainHoldsItsSlotWhileItUsesItsFork(t *testing.T) {
	service := newService(t, threeNodeSource(t), Config{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	// The last check is the engine's, as it finishes the explanation.
	var slots, forks int
	observed := observedContext{ctx, func() {
		slots = int(service.admission.simulations.running.Load())
		forks = len(service.forks.inUse)
	}}
	if _, err := service.Explain(observed, typed(t, &berthv1.ExplainRequest{}, oneManifest)); err != nil {
		t.Fatal(err)
	}
	if slots != 1 || forks != 1 {
		t.Errorf("it explained with %d slots and %d forks held, want one of each", slots, forks)
	}
	if service.admission.simulations.running.Load() != 0 {
		t.Error("it kept its slot")
	}
}

func TestWhichReadsUseAFork(t *testing.T) {
	ctx := t.Context()
	manyNames := slices.Repeat([]string{"big"}, maxBriefItems+1)
	largePod := typed(t, &berthv1.Pod{}, `{"manifest": {"spec": {"containers": [{"name": "c"}], "tolerations": [`+
		strings.Repeat(`{"key": "some-long-key-of-a-taint"},`, 500)+`{"key": "gpu"}]}}}`)
	avoiding := func(operator string) *berthv1.Pod {
		return typed(t, &berthv1.Pod{}, `{"manifest": {"spec": {"containers": [{"name": "c"}], "affinity": {"podAntiAffinity":
			{"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector":
			{"matchExpressions": [{"key": "app", "operator": "`+operator+`", "values": ["web"]}]}}]}}}}}`)
	}
	score := func(req *berthv1.ScoreRequest) func(*Service) error {
		return func(s *Service) error {
			_, err := s.Score(ctx, req)
			return err
		}
	}
	requeue := func(pod *berthv1.Pod, count int) func(*Service) error {
		return func(s *Service) error {
			pods := slices.Repeat([]*berthv1.RefusedPod{{Pod: pod}}, count)
			_, err := s.ShouldRequeue(ctx, &berthv1.ShouldRequeueRequest{Event: typed(t, &berthv1.Event{}, untainted), Pods: pods})
			return err
		}
	}
	for _, test := range []struct {
		name string
		call func(*Service) error
		long bool
	}{
		{"the best node", score(&berthv1.ScoreRequest{Pod: pendingRef, Limit: 1}), false},
		{"a few named nodes", score(&berthv1.ScoreRequest{Pod: pendingRef, Nodes: []string{"big"}}), false},
		{"every score", score(&berthv1.ScoreRequest{Pod: pendingRef}), true},
		{"many named nodes", score(&berthv1.ScoreRequest{Pod: pendingRef, Limit: 1, Nodes: manyNames}), true},
		{"a large pod", score(&berthv1.ScoreRequest{Pod: largePod, Limit: 1}), true},
		{"a narrow selector", score(&berthv1.ScoreRequest{Pod: avoiding("In"), Limit: 1}), false},
		{"a selector that meets many pods", score(&berthv1.ScoreRequest{Pod: avoiding("NotIn"), Limit: 1}), true},
		{"one refused pod", requeue(pendingRef, 1), false},
		{"many refused pods", requeue(pendingRef, maxBriefItems+1), true},
		{"a large refused pod", requeue(largePod, 1), true},
		{"Filter", func(s *Service) error {
			_, err := s.Filter(ctx, &berthv1.FilterRequest{Pod: pendingRef})
			return err
		}, true},
		{"Preempt", func(s *Service) error {
			_, err := s.Preempt(ctx, &berthv1.PreemptRequest{Pod: pendingRef, Nodes: []string{"big"}})
			return err
		}, true},
		{"Explain", func(s *Service) error {
			_, err := s.Explain(ctx, &berthv1.ExplainRequest{Pod: pendingRef})
			return err
		}, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			source := threeNodeSource(t)
			for i := range maxBriefItems {
				node := &corev1.Node{}
				node.Name = fmt.Sprint("node-", i)
				source.Objects = append(source.Objects, node)
			}
			for i := range maxBriefViewWork + 1 {
				meta := metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("pod-", i)}
				source.Objects = append(source.Objects, &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "gpu"}})
			}
			service := runService(t, source, Config{})
			if err := test.call(service.Service); err != nil || service.forks.count() != 0 {
				t.Errorf("without a scheduler: %d forks, %v", service.forks.count(), err)
			}
			if _, err := service.client(t).Schedule(t.Context()); err != nil {
				t.Fatal(err)
			}
			waitUntil(t, "the stream is open", func() bool { return service.scheduleStreams.Load() == 1 })
			if err := test.call(service.Service); err != nil || (service.forks.count() == 1) != test.long {
				t.Errorf("with a scheduler: %d forks, %v", service.forks.count(), err)
			}
		})
	}
}

func TestAReadThatKeepsAWriterWaitingMovesToAFork(t *testing.T) {
	service := newService(t, threeNodeSource(t), Config{})
	service.scheduleStreams.Add(1)
	c := admitted(t, service)
	defer c.end()
	version := 0
	looksBrief := func() bool { return false }
	got, err := read(service, c, looksBrief, func(ctx context.Context, e *engine.Engine) (string, error) {
		if e != service.engine {
			return e.Store().Stats().Versions[kinds.Node], nil
		}
		// Hold the read lock against a writer, for as long as the context allows.
		var writer sync.WaitGroup
		defer writer.Wait()
		e.Store().Select(kinds.Pod, func(engine.Record) bool {
			version++
			writer.Go(func() { e.Store().Bookmark(kinds.Node, fmt.Sprint(version)) })
			for ctx.Err() == nil {
				runtime.Gosched()
			}
			return false
		})
		return "", ctx.Err()
	})
	if want := fmt.Sprint(liveAttempts); got != want || err != nil {
		t.Errorf("got version %q, %v; want %q from a fork", got, err, want)
	}
}

func TestWorkOnAForkLetsOtherCallsThrough(t *testing.T) {
	service := newService(t, threeNodeSource(t), Config{})
	service.admission.processors = make(chan struct{}, 1)
	c := admitted(t, service)
	defer c.end()
	err := service.forks.use(c, func(ctx context.Context, _ *engine.Engine) error {
		scored := make(chan error, 1)
		go func() {
			_, err := service.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef})
			scored <- err
		}()
		for len(scored) == 0 && ctx.Err() == nil {
			runtime.Gosched()
		}
		return errors.Join(<-scored, ctx.Err())
	})
	if err != nil {
		t.Error(err)
	}
}

func TestCallsGetADefaultDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := newService(t, threeNodeSource(t), Config{})
		defer running{Service: service}.occupy()()
		longer, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		score := func(ctx context.Context) error {
			_, err := service.Score(ctx, &berthv1.ScoreRequest{Pod: pendingRef})
			return err
		}
		for _, test := range []struct {
			call func() error
			want time.Duration
		}{
			{func() error { return score(longer) }, time.Hour},
			{func() error { return score(t.Context()) }, defaultUnaryTimeout},
			{func() error { return simulatePending(t.Context(), service, false) }, defaultStreamTimeout},
		} {
			start := time.Now() // on the test's own clock
			err := test.call()
			if status.Code(err) != codes.DeadlineExceeded || time.Since(start) != test.want {
				t.Errorf("got %v after %v, want DeadlineExceeded after %v", err, time.Since(start), test.want)
			}
		}
	})
}

func TestAOneShotServiceSimulatesInPlaceAndOnce(t *testing.T) {
	service := newService(t, threeNodeSource(t), Config{OneShot: true})
	if err := simulatePending(t.Context(), service, false); err != nil || service.forks.count() != 0 {
		t.Errorf("%d forks, %v", service.forks.count(), err)
	}
	_, err := service.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef})
	wantReason(t, err, rpc.ShuttingDown)
}
