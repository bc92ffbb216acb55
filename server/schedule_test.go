package server

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// These are JSON. The pod hog fills big, and outranks the pod pending.
const (
	hog = `{"manifest": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "hog", "uid": "hog-uid"},
		"spec": {"priority": 10, "containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "8"}}}]}}}`
	placePending = `"place": {"pod": {"ref": {"name": "pending"}}}`
	assumeHog    = `"changes": [{"assume": {"node": "big", "pod": ` + hog + `}}]`
)

// scheduler is the client's end of a Schedule stream.
type scheduler struct {
	berthv1.DecisionService_ScheduleClient
	t      *testing.T
	hangUp context.CancelFunc
	lastID uint64
}

func (r running) connect(t *testing.T) *scheduler {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	stream, err := r.client(t).Schedule(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return &scheduler{DecisionService_ScheduleClient: stream, t: t, hangUp: cancel}
}

func (r running) greeted(t *testing.T, hello *berthv1.Hello) *scheduler {
	t.Helper()
	s := r.connect(t)
	if err := s.Send(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Hello{Hello: hello}}); err != nil {
		t.Fatal(err)
	}
	if got := s.answer().GetWelcome().GetKubernetesVersion(); got != berthv1.ScheduleVersion(engine.KubernetesVersion) {
		t.Fatalf("welcomed with version %q", got)
	}
	return s
}

// send takes the fields of a request as JSON.
func (s *scheduler) send(fields ...string) {
	s.t.Helper()
	req := typed(s.t, &berthv1.ScheduleRequest{}, "{"+strings.Join(fields, ",")+"}")
	s.lastID++
	req.Id = s.lastID
	if err := s.Send(req); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scheduler) answer() *berthv1.ScheduleResponse {
	s.t.Helper()
	resp, err := s.Recv()
	if err != nil {
		s.t.Fatal(err)
	}
	return resp
}

func (s *scheduler) call(fields ...string) *berthv1.ScheduleResponse {
	s.t.Helper()
	s.send(fields...)
	resp := s.answer()
	if resp.GetId() != s.lastID {
		s.t.Fatalf("got the answer to call %d, want %d", resp.GetId(), s.lastID)
	}
	return resp
}

func (s *scheduler) wantNode(want string, fields ...string) {
	s.t.Helper()
	if resp := s.call(fields...); resp.GetPlace() == nil || resp.GetPlace().GetNode() != want {
		s.t.Errorf("got {%v}, want the node %q", resp, want)
	}
}

func (s *scheduler) wantFailure(want codes.Code, fields ...string) {
	s.t.Helper()
	if resp := s.call(fields...); resp.GetFailure().GetCode() != int32(want) {
		s.t.Errorf("got {%v}, want a failure with %v", resp, want)
	}
}

func TestStreamAppliesChangesBeforeItsCall(t *testing.T) {
	s := runService(t, threeNodeSource(t), Config{}).greeted(t, &berthv1.Hello{})
	s.wantNode("big", placePending)
	s.wantNode("medium", assumeHog, placePending)
	s.wantNode("big", `"changes": [{"forget": "hog-uid"}]`, placePending)

	s.call(`"changes": [{"nominate": {"node": "big", "pod": ` + hog + `}}]`) // which is only acknowledged
	s.wantNode("medium", placePending)
	s.wantNode("big", `"changes": [{"nominate": {"pod": `+hog+`}}]`, placePending)
}

func TestTrialPassesOverNodesThatAreGone(t *testing.T) {
	s := runService(t, threeNodeSource(t), Config{}).greeted(t, &berthv1.Hello{})
	s.wantNode("medium", `"place": {"pod": {"ref": {"name": "pending"}}, "trial": {"nodes": ["gone", "medium"]}}`)
	s.wantNode("", `"place": {"pod": {"ref": {"name": "pending"}}, "trial": {"nodes": ["gone"]}}`)
}

func TestAssumptionMayNameThePodLastPlaced(t *testing.T) {
	s := runService(t, threeNodeSource(t), Config{}).greeted(t, &berthv1.Hello{})
	s.wantNode("big", `"place": {"pod": `+hog+`}`)
	s.wantNode("medium", `"changes": [{"assume": {"node": "big", "uid": "hog-uid"}}]`, placePending)
}

func TestAnswersAheadStopAtAPodOfAnotherVersion(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	service.Engine().Put(engine.NewRecord(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "next", UID: "next-uid", ResourceVersion: "7"},
	}))
	s := service.greeted(t, &berthv1.Hello{})
	for version, want := range map[string]int{"6": 0, "7": 1, "8": 0} {
		resp := s.call(`"place": {"pod": {"ref": {"name": "pending"}}, "next": [{"ref": {"name": "next", "resourceVersion": "` + version + `"}}]}`)
		if place := resp.GetPlace(); place.GetNode() == "" || len(place.GetAhead()) != want {
			t.Errorf("asked for version %s: got {%v}, want a node and %d answers ahead", version, resp, want)
		}
	}
}

func TestAPodPastTheLimitsIsNeverDecidedButTakesUpRoom(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "swarm", UID: "swarm-uid"},
		Spec:       corev1.PodSpec{Containers: make([]corev1.Container, manifest.MaxContainers+1)},
	}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")}
	wire, err := pod.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	encoded := `{"encoded": "` + base64.StdEncoding.EncodeToString(wire) + `"}`
	service := runService(t, threeNodeSource(t), Config{})
	service.Engine().Put(engine.NewRecord(pod))
	s := service.greeted(t, &berthv1.Hello{})

	if resp := s.call(`"place": {"pod": ` + encoded + `}`); codes.Code(resp.GetFailure().GetCode()) != codes.InvalidArgument {
		t.Errorf("asked afresh: got {%v}, want InvalidArgument", resp)
	}
	resp := s.call(`"place": {"pod": {"ref": {"name": "pending"}}, "next": [{"ref": {"name": "swarm"}}]}`)
	if place := resp.GetPlace(); place.GetNode() != "big" || len(place.GetAhead()) > 0 {
		t.Errorf("asked ahead: got {%v}, want big and no answer ahead", resp)
	}
	s.wantNode("medium", `"changes": [{"assume": {"node": "big", "pod": `+encoded+`}}]`, placePending)
}

func TestEndOfAStreamReleasesWhatItHeld(t *testing.T) {
	for name, end := range map[string]func(*scheduler){
		"closed":    func(s *scheduler) { _ = s.CloseSend() },
		"cancelled": func(s *scheduler) { s.hangUp() },
		"refused":   func(s *scheduler) { s.send(`"changes": [{}]`) },
	} {
		t.Run(name, func(t *testing.T) {
			service := runService(t, threeNodeSource(t), Config{})
			leader, next := service.greeted(t, &berthv1.Hello{}), service.greeted(t, &berthv1.Hello{})
			leader.wantNode("medium", assumeHog, placePending)
			next.wantNode("medium", placePending)

			end(leader)
			waitUntil(t, "the assumption is released", func() bool { return service.Engine().Store().Stats().Assumptions == 0 })
			next.wantNode("big", placePending)
		})
	}
}

func TestAbandonedStreamCannotUndoItsSuccessor(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	abandoned := service.greeted(t, &berthv1.Hello{SchedulerId: "one", Attempt: 1})
	other := service.greeted(t, &berthv1.Hello{SchedulerId: "two", Attempt: 1})
	current := service.greeted(t, &berthv1.Hello{SchedulerId: "one", Attempt: 3})
	current.wantNode("medium", assumeHog, placePending)

	_ = abandoned.Send(typed(t, &berthv1.ScheduleRequest{}, "{"+assumeHog+"}")) // the stream may have ended already
	late := service.connect(t)
	late.send(`"hello": {"schedulerId": "one", "attempt": 2}`, assumeHog)
	for _, s := range []*scheduler{abandoned, late} {
		if _, err := s.Recv(); status.Code(err) != codes.Aborted {
			t.Errorf("an older stream got %v, want it aborted", err)
		}
	}
	current.wantNode("medium", placePending)
	other.wantNode("medium", placePending)
}

func TestCallWaitsForItsBarrier(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	s := service.greeted(t, &berthv1.Hello{BarrierTimeoutMillis: 10_000})
	s.send(`"barrier": {"Node": "50"}`, `"changes": [{"assume": {"node": "gpu", "pod": `+hog+`}}]`, placePending)
	waitUntil(t, "the call has arrived", func() bool { return service.Engine().Store().Stats().Assumptions == 1 })

	service.Engine().Delete(engine.NewRecord(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "big", ResourceVersion: "50"}}))
	if resp := s.answer(); resp.GetPlace().GetNode() != "medium" {
		t.Errorf("got {%v}, want an answer from after the deletion", resp)
	}
}

func TestCallBehindItsBarrierSaysSo(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	service.Engine().Store().Bookmark(kinds.Node, "49")
	s := service.greeted(t, &berthv1.Hello{BarrierTimeoutMillis: 1})
	s.wantFailure(codes.Unavailable, `"barrier": {"Node": "50"}`, placePending)
	s.wantNode("big", `"barrier": {"Node": "49"}`, placePending)
}

func TestProfilesHoldForTheirStreamOnly(t *testing.T) {
	const packing = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [
		{"schedulerName": "extra"},
		{"schedulerName": "default-scheduler", "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]}]}`
	const placeByExtra = `"place": {"profile": "extra", "pod": {"ref": {"name": "pending"}}}`
	service := runService(t, threeNodeSource(t), Config{})
	tuned, plain := service.greeted(t, &berthv1.Hello{Configuration: []byte(packing)}), service.greeted(t, &berthv1.Hello{})
	tuned.wantNode("medium", placePending)
	tuned.wantNode("big", placeByExtra)
	plain.wantNode("big", placePending)
	plain.wantFailure(codes.NotFound, placeByExtra)
	if _, err := service.client(t).Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef, Profile: "extra"}); status.Code(err) != codes.NotFound {
		t.Errorf("a unary call with the stream's profile got %v, want NotFound", err)
	}
}

func TestFailingCallLeavesTheStreamOpen(t *testing.T) {
	s := runService(t, threeNodeSource(t), Config{}).greeted(t, &berthv1.Hello{})
	s.wantFailure(codes.NotFound, `"place": {"pod": {"ref": {"name": "absent"}}}`)
	s.wantFailure(codes.InvalidArgument, `"place": {}`)
	s.wantFailure(codes.NotFound, `"review": {"pod": {"ref": {"name": "pending"}}, "node": "absent"}`)
	s.wantFailure(codes.FailedPrecondition, `"place": {"pod": {"manifest": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trainer"},
		"spec": {"containers": [{"name": "app", "image": "app"}], `+unparsableSpread+`}}}}`)
	s.wantNode("big", placePending)

	if err := s.CloseSend(); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestBrokenProtocolEndsTheStream(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	for name, c := range map[string]struct {
		greeted        bool
		request, field string
	}{
		"a call before hello":        {false, placePending, "hello"},
		"an unreadable profile":      {false, `"hello": {"configuration": "e30="}`, "hello.configuration"},
		"a second hello":             {true, `"hello": {}`, "hello"},
		"an empty change":            {true, `"changes": [{}]`, "changes"},
		"an assumption of no pod":    {true, `"changes": [{"assume": {"node": "big"}}]`, "changes.assume.pod"},
		"an assumption with no node": {true, `"changes": [{"assume": {"pod": ` + hog + `}}]`, "changes.assume.node"},
	} {
		t.Run(name, func(t *testing.T) {
			s := service.connect(t)
			if c.greeted {
				s.call(`"hello": {}`)
			}
			s.send(c.request)
			if _, err := s.Recv(); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), c.field) {
				t.Errorf("got %v, want InvalidArgument about %s", err, c.field)
			}
		})
	}
}

func TestRebuildEndsTheStreamAndIsRationed(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	for range 2 {
		s := service.greeted(t, &berthv1.Hello{})
		s.wantNode("big", placePending)
		s.send(`"rebuild": {}`)
		_, err := s.Recv()
		wantReason(t, err, rpc.NotSynced)
	}
	if count := strings.Count(service.logs.String(), "rebuilding the state"); count != 1 {
		t.Errorf("the service rebuilt %d times, want once", count)
	}
}

func TestReviewJudgesADecision(t *testing.T) {
	s := runService(t, threeNodeSource(t), Config{}).greeted(t, &berthv1.Hello{})
	for decision, objection := range map[string]string{
		`"node": "big", "scored": ["big", "medium"]`:    "",
		`"node": "medium", "scored": ["medium"]`:        "",
		`"node": "medium"`:                              "",
		`"node": "medium", "scored": ["big", "medium"]`: "big scores",
		`"node": "big", "scored": ["big", "gpu"]`:       "not all of the scored nodes are feasible",
		`"node": "gpu"`:                                 "TaintToleration refuses gpu",
		`"node": ""`:                                    "the pod fits big",
	} {
		want := berthv1.Opinion_OPINION_DISAGREE
		if objection == "" {
			want = berthv1.Opinion_OPINION_AGREE
		}
		review := s.call(`"review": {"pod": {"ref": {"name": "pending"}}, ` + decision + `}`).GetReview()
		if review.GetOpinion() != want || !strings.Contains(review.GetDetail(), objection) {
			t.Errorf("%s: got {%v}, want %v %q", decision, review, want, objection)
		}
	}
}

func TestNewerLeaderFencesTheOlderOne(t *testing.T) {
	const otherName = `{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [{"schedulerName": "batch"}]}`
	service := runService(t, threeNodeSource(t), Config{})
	frozen := service.greeted(t, &berthv1.Hello{})
	follower := service.greeted(t, &berthv1.Hello{})
	unrelated := service.greeted(t, &berthv1.Hello{Configuration: []byte(otherName)})
	frozen.wantNode("medium", `"leadingSince": 1`, assumeHog, placePending)
	unrelated.call(`"leadingSince": 5`)
	follower.wantNode("medium", placePending)

	follower.wantNode("big", `"leadingSince": 2`, placePending)
	thawed := service.connect(t)
	thawed.send(`"hello": {}`, `"leadingSince": 1`, assumeHog)
	for _, s := range []*scheduler{frozen, thawed} {
		if _, err := s.Recv(); status.Code(err) != codes.Aborted {
			t.Errorf("the older leader got %v, want its stream aborted", err)
		}
	}
	follower.wantNode("big", placePending)
	unrelated.call(`"leadingSince": 5`)
}

func TestStreamPushesWakeUps(t *testing.T) {
	const huge = `{"manifest": {"metadata": {"name": "huge", "uid": "huge-uid"},
		"spec": {"containers": [{"name": "app", "image": "app", "resources": {"requests": {"cpu": "100"}}}]}}}`
	service := runService(t, threeNodeSource(t), Config{})
	s := service.greeted(t, &berthv1.Hello{})
	s.wantNode("", `"place": {"pod": `+huge+`}`)
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("128"), corev1.ResourcePods: resource.MustParse("1")}
	service.Engine().Put(engine.NewRecord(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "vast", ResourceVersion: "50"}, Status: corev1.NodeStatus{Allocatable: room},
	}))
	want := &berthv1.WakeUp{Uids: []string{"huge-uid"}, Cause: "event", Kind: "Node", ResourceVersion: "50"}
	if got := s.answer().GetWakeUp(); !proto.Equal(got, want) {
		t.Errorf("got {%v}, want {%v}", got, want)
	}
}

func TestLostReadinessEndsAnIdleStream(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	s := service.greeted(t, &berthv1.Hello{})
	service.announce(false)
	_, err := s.Recv()
	wantReason(t, err, rpc.NotSynced)
}
