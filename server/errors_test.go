package server

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/berth-sched/berth/internal/schedulerconfig"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

const oneContainer = `"containers": [{"name": "app"}]`

// badScores are requests by the field that each one gets wrong.
var badScores = map[string]string{
	"pod":               `{}`,
	"limit":             `{"pod": {"ref": {"name": "pending"}}, "limit": -1}`,
	"pod.ref.name":      `{"pod": {"ref": {"namespace": "default"}}}`,
	"pod.encoded":       `{"pod": {"encoded": "bm90IGEgcG9k"}}`,
	"pod.manifest.kind": `{"pod": {"manifest": {"kind": "Deployment"}}}`,

	"pod.manifest.spec.nodeSelecter":                          `{"pod": {"manifest": {"spec": {` + oneContainer + `, "nodeSelecter": {}}}}}`,
	"pod.manifest.spec.priority":                              `{"pod": {"manifest": {"spec": {` + oneContainer + `, "priority": "high"}}}}`,
	"pod.manifest.spec.containers[0].resources.limts":         `{"pod": {"manifest": {"spec": {"containers": [{"name": "app", "resources": {"limts": {}}}]}}}}`,
	"pod.manifest.spec.containers[0].resources.requests[cpu]": `{"pod": {"manifest": {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "lots"}}}]}}}}`,
}

var badRequeues = map[string]string{
	"event":                   `{}`,
	"event.old":               `{"event": {"old": {}}}`,
	"event.old.kind":          `{"event": {"old": {"kind": "Secret", "encoded": ""}}}`,
	"event.new":               `{"event": {"old": {"kind": "Namespace", "encoded": ""}, "new": {"kind": "Node", "encoded": ""}}}`,
	"event.new.manifest":      `{"event": {"new": {"manifest": {"apiVersion": "v1", "kind": "Secret"}}}}`,
	"event.new.manifest.spek": `{"event": {"new": {"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "spek": {}}}}}`,
	"pods[1].pod":             `{"event": ` + untainted + `, "pods": [{"pod": {"ref": {"name": "pending"}}}, {}]}`,
}

func wantInvalid(t *testing.T, err error, field string) {
	t.Helper()
	fields := wantReason(t, err, rpc.InvalidRequest)
	if !slices.Equal(fields, []string{field}) || !strings.HasPrefix(status.Convert(err).Message(), field+": ") {
		t.Errorf("got violations of %q in %v, want %s", fields, err, field)
	}
}

func TestBadInputNamesTheField(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	for field, req := range badScores {
		_, err := client.Score(t.Context(), typed(t, &berthv1.ScoreRequest{}, req))
		wantInvalid(t, err, field)
	}
	for field, req := range badRequeues {
		_, err := client.ShouldRequeue(t.Context(), typed(t, &berthv1.ShouldRequeueRequest{}, req))
		wantInvalid(t, err, field)
	}
}

func TestUnanswerableCalls(t *testing.T) {
	scheduler, err := schedulerconfig.Decode([]byte(configurationHead + `
profiles:
- schedulerName: default-scheduler
- schedulerName: custom
  plugins: {filter: {enabled: [{name: Astrology}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	client := runService(t, threeNodeSource(t), Config{Scheduler: scheduler}).client(t)
	for _, test := range []struct {
		request, mention string
		want             rpc.Reason
	}{
		{`{"pod": {"ref": {"namespace": "other", "name": "pending"}}}`, "other/pending", rpc.ObjectNotFound},
		{`{"pod": {"ref": {"name": "pending"}}, "nodes": ["tiny"]}`, "tiny", rpc.ObjectNotFound},
		{`{"pod": {"ref": {"name": "pending"}}, "profile": "costum"}`, `"custom"`, rpc.ProfileNotFound},
		{`{"pod": {"ref": {"name": "pending"}}, "profile": "custom"}`, "Astrology", rpc.NotModelled},
		{`{"pod": {"manifest": {"spec": {` + oneContainer + `, ` + unparsableSpread + `}}}}`, "", rpc.NotModelled},
	} {
		_, err := client.Filter(t.Context(), typed(t, &berthv1.FilterRequest{}, test.request))
		wantReason(t, err, test.want)
		if !strings.Contains(status.Convert(err).Message(), test.mention) {
			t.Errorf("%s: %v does not mention %s", test.request, err, test.mention)
		}
	}
}

func TestErrorsDoNotEchoHugeInput(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	_, err := client.Filter(t.Context(), &berthv1.FilterRequest{Pod: pendingRef, Profile: strings.Repeat("é", 1<<20)})
	wantReason(t, err, rpc.ProfileNotFound)
	if size := proto.Size(status.Convert(err).Proto()); size > 2048 {
		t.Errorf("the error has %d bytes", size)
	}
}

// FuzzRequests calls the handlers directly, so that recovery hides no panic.
func FuzzRequests(f *testing.F) {
	source := threeNodeSource(f)
	service, err := New(source, Config{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		f.Fatal(err)
	}
	seed := func(message proto.Message) {
		data, err := proto.Marshal(message)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	for _, pod := range pendingForms(f, source) {
		seed(&berthv1.ScoreRequest{Pod: pod, Nodes: []string{"big"}, Limit: 1, Breakdown: true})
		seed(&berthv1.ShouldRequeueRequest{Event: typed(f, &berthv1.Event{}, untainted), Pods: []*berthv1.RefusedPod{{Pod: pod}}})
	}
	// The smallest pod there is: no namespace, no name, no container.
	seed(typed(f, &berthv1.ShouldRequeueRequest{}, `{"event": `+untainted+`, "pods": [{"pod": {"encoded": ""}}]}`))
	for _, req := range badScores {
		seed(typed(f, &berthv1.ScoreRequest{}, req))
	}
	for _, req := range badRequeues {
		seed(typed(f, &berthv1.ShouldRequeueRequest{}, req))
	}
	probe := &berthv1.ScoreRequest{Pod: pendingRef, Breakdown: true}
	before, err := service.Score(f.Context(), probe)
	if err != nil {
		f.Fatal(err)
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		valid := func(req proto.Message) bool {
			return proto.Unmarshal(data, req) == nil && request{req}.Validate() == nil
		}
		check := func(resp proto.Message, err error) {
			if !slices.Contains([]codes.Code{codes.OK, codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition}, status.Code(err)) {
				t.Errorf("got %v", err)
			}
			if _, err := proto.Marshal(resp); err != nil {
				t.Errorf("the answer cannot be sent: %v", err)
			}
		}
		if req := new(berthv1.FilterRequest); valid(req) {
			check(service.Filter(t.Context(), req))
		}
		if req := new(berthv1.ScoreRequest); valid(req) {
			check(service.Score(t.Context(), req))
		}
		if req := new(berthv1.PreemptRequest); valid(req) {
			check(service.Preempt(t.Context(), req))
		}
		if req := new(berthv1.ShouldRequeueRequest); valid(req) {
			check(service.ShouldRequeue(t.Context(), req))
		}
		if after, err := service.Score(t.Context(), probe); !proto.Equal(before, after) {
			t.Errorf("a read changed the state: got %v, %v; want %v", after, err, before)
		}
	})
}

// unparsableSpread is part of the spec of a pod that the engine does not model.
const unparsableSpread = `"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule",
	"labelSelector": {"matchLabels": {"app": "no label!"}}}]`
