package server

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

func TestOversizedRequestsAreRefused(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	event := typed(t, &berthv1.Event{}, untainted)

	_, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef, Nodes: make([]string, rpc.MaxNodeNames+1)})
	wantInvalid(t, err, "nodes")
	_, err = client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef, Nodes: make([]string, rpc.MaxNodeNames+1)})
	wantInvalid(t, err, "nodes")
	_, err = client.Preempt(t.Context(), &berthv1.PreemptRequest{Pod: pendingRef, Nodes: make([]string, rpc.MaxNodeNames+1)})
	wantInvalid(t, err, "nodes")
	_, err = client.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{Event: event, Pods: make([]*berthv1.RefusedPod, maxRefusedPods+1)})
	wantInvalid(t, err, "pods")
	_, err = client.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{Event: event,
		Pods: []*berthv1.RefusedPod{{Pod: pendingRef, RejectedBy: make([]string, maxRejectedBy+1)}}})
	wantInvalid(t, err, "pods[0].rejected_by")
	_, err = client.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{Event: event,
		Groups: []*berthv1.RefusedGroup{{Pods: strings.Repeat("a/b ", maxRefusedPods) + "a/b"}}})
	wantInvalid(t, err, "pods")

	_, err = client.Filter(t.Context(), &berthv1.FilterRequest{Pod: typed(t, &berthv1.Pod{},
		`{"manifest": {"metadata": {"annotations": {"a": "`+strings.Repeat("x", rpc.MaxObjectBytes)+`"}}}}`)})
	wantInvalid(t, err, "pod.manifest")
	_, err = client.Filter(t.Context(), &berthv1.FilterRequest{Pod: typed(t, &berthv1.Pod{},
		`{"manifest": {"spec": `+strings.Repeat("[", manifest.MaxDepth)+strings.Repeat("]", manifest.MaxDepth)+`}}`)})
	wantInvalid(t, err, "pod.manifest")

	huge := &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: make([]byte, transport.MaxRequestBytes)}}
	if _, err = client.Filter(t.Context(), &berthv1.FilterRequest{Pod: huge}); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("huge message: got %v, want ResourceExhausted", err)
	}
}

// occupy makes unary calls wait, as slow ones ahead of them would.
func (r running) occupy() (release func()) {
	for range cap(r.admission.processors) {
		r.admission.processors <- struct{}{}
	}
	return func() {
		for range cap(r.admission.processors) {
			<-r.admission.processors
		}
	}
}

func TestTheQueueIsBoundedInBytes(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	client := service.client(t)
	large := &berthv1.FilterRequest{Pod: pendingRef, Profile: strings.Repeat("x", maxWaitingBytes/5)}
	release := service.occupy()
	results := make(chan error, 5)
	for range cap(results) {
		go func() {
			_, err := client.Filter(t.Context(), large)
			results <- err
		}()
	}
	waitUntil(t, "the call that does not fit is answered", func() bool { return len(results) > 0 })
	wantReason(t, <-results, rpc.Overloaded)
	release()
	for range cap(results) - 1 {
		wantReason(t, <-results, rpc.ProfileNotFound)
	}
}

func TestAFloodOfReadsQueuesThenIsRefused(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	conn := service.dial(t, transport.ClientOptions{})
	client := berthv1.NewDecisionServiceClient(conn)
	score := func(ctx context.Context) error {
		_, err := client.Score(ctx, &berthv1.ScoreRequest{Pod: pendingRef, Limit: 1})
		return err
	}
	waiting := func(n int64) func() bool { return func() bool { return service.admission.waiting.Load() == n } }

	release := service.occupy()

	impatient, giveUp := context.WithCancel(t.Context())
	go func() { _ = score(impatient) }()
	waitUntil(t, "a call waits", waiting(1))
	giveUp()
	waitUntil(t, "a cancelled call leaves the queue", waiting(0))

	results := make(chan error, maxWaitingCalls)
	for range maxWaitingCalls {
		go func() { results <- score(t.Context()) }()
	}
	waitUntil(t, "the queue is full", waiting(maxWaitingCalls))
	wantReason(t, score(t.Context()), rpc.Overloaded)
	if _, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}); err != nil {
		t.Errorf("health during the flood: %v", err)
	}
	if err := sayHello(t, client); err != nil {
		t.Errorf("a scheduler during the flood: %v", err)
	}

	release()
	for range maxWaitingCalls {
		if err := <-results; err != nil {
			t.Fatalf("a queued call: %v", err)
		}
	}
}
