package server_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/types/known/structpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/scenario"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server"
)

func TestScenarios(t *testing.T) {
	scenarios, err := scenario.Load(os.DirFS("testdata/scenarios"))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			stage := newStage(t, s, engine.ProfileOptions{})
			if s.Pod != nil {
				stage.checkAnswer(s.Pod, s.Answer)
			} else {
				stage.checkWakeUps(s.Parked, s.Events)
			}
		})
	}
}

// stage is a scenario's cluster behind a real service on loopback.
type stage struct {
	t      *testing.T
	engine *engine.Engine
	client berthv1.DecisionServiceClient
}

func newStage(t *testing.T, s scenario.Scenario, options engine.ProfileOptions) stage {
	t.Helper()
	service, err := server.New(server.Source{Objects: s.Cluster},
		server.Config{Scheduler: s.Config, ProfileOptions: options, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(transport.ServerOptions).Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- service.Serve(ctx, listener) }()
	t.Cleanup(func() {
		stop()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	conn, err := new(transport.ClientOptions).Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })

	st := stage{t: t, engine: service.Engine(), client: berthv1.NewDecisionServiceClient(conn)}
	for _, pod := range s.Assumed {
		st.assume(s, pod)
	}
	return st
}

// assume does what a scheduler's stream does between choosing a node and binding.
func (st stage) assume(s scenario.Scenario, pod *corev1.Pod) {
	st.t.Helper()
	profiles, err := engine.NewProfiles(s.Config, engine.ProfileOptions{})
	if err != nil {
		st.t.Fatal(err)
	}
	candidate := engine.NewPendingPod(pod)
	placement, err := st.engine.Place(context.Background(), engine.Query{Pod: candidate, Profile: profiles[corev1.DefaultSchedulerName]})
	if err != nil || placement.Node == "" {
		st.t.Fatalf("Placing %s: %q, %v", pod.Name, placement.Summary, err)
	}
	st.engine.Simulator().Assume(candidate, placement.Node, placement.Volumes)
}

// checkAnswer asks both Filter and Score, which must agree on the feasible nodes.
func (st stage) checkAnswer(pod *corev1.Pod, want scenario.Answer) {
	st.t.Helper()
	subject := &berthv1.Pod{Source: &berthv1.Pod_Manifest{Manifest: st.manifest(pod)}}

	filtered := st.filter(subject)
	st.sameNames("feasible nodes", want.Feasible, filtered.GetFeasible())
	rejected := map[string]scenario.Refusal{}
	for _, r := range filtered.GetRejections() {
		if int(r.GetCount()) != len(r.GetNodes()) {
			st.t.Errorf("The count is not that of the nodes in %v", r)
		}
		for _, node := range r.GetNodes() {
			rejected[node] = scenario.Refusal{Rule: r.GetRule(), Code: r.GetCode().String(), Reasons: r.GetReasons()}
		}
	}
	if diff := cmp.Diff(want.Rejected, rejected, cmpopts.EquateEmpty()); diff != "" {
		st.t.Errorf("Rejections (-want +got):\n%s", diff)
	}

	ranking, err := st.client.Score(st.t.Context(), &berthv1.ScoreRequest{Pod: subject, Breakdown: true})
	if err != nil {
		st.t.Fatalf("Score: %v", err)
	}
	scores := map[string]map[string]int64{}
	for _, score := range ranking.GetScores() {
		scores[score.GetNode()] = score.GetRules()
	}
	st.sameNames("scored nodes", want.Feasible, slices.Collect(maps.Keys(scores)))
	for rule, byNode := range want.Scores {
		for node, score := range byNode {
			if got, ok := scores[node][rule]; !ok || got != score {
				st.t.Errorf("Want %s to give %s %d; its scores are %v", rule, node, score, scores[node])
			}
		}
	}
}

func (st stage) filter(pod *berthv1.Pod) *berthv1.FilterResponse {
	st.t.Helper()
	filtered, err := st.client.Filter(st.t.Context(), &berthv1.FilterRequest{Pod: pod})
	if err != nil {
		st.t.Fatalf("Filter: %v", err)
	}
	return filtered
}

func (st stage) manifest(object kinds.Object) *structpb.Struct {
	st.t.Helper()
	data, err := json.Marshal(object)
	if err != nil {
		st.t.Fatal(err)
	}
	manifest := &structpb.Struct{}
	if err := manifest.UnmarshalJSON(data); err != nil {
		st.t.Fatal(err)
	}
	return manifest
}

func (st stage) sameNames(what string, want, got []string) {
	st.t.Helper()
	want, got = slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))
	if !slices.Equal(want, got) {
		st.t.Errorf("Wrong %s: got %v, want %v", what, got, want)
	}
}
