package server

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// pendingForms returns the pod "pending" in each form that a request can carry.
func pendingForms(t testing.TB, source Source) map[string]*berthv1.Pod {
	t.Helper()
	for _, obj := range source.Objects {
		pod, ok := obj.(*corev1.Pod)
		if !ok {
			continue
		}
		encoded, err := pod.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		printed, err := json.Marshal(pod)
		if err != nil {
			t.Fatal(err)
		}
		return map[string]*berthv1.Pod{
			"ref":      pendingRef,
			"encoded":  {Source: &berthv1.Pod_Encoded{Encoded: encoded}},
			"manifest": typed(t, &berthv1.Pod{}, `{"manifest": `+string(printed)+`}`),
		}
	}
	t.Fatal("the source has no pod")
	return nil
}

func TestFilterGroupsRejections(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	// No kind, no name, and a limit that must stand in for the request.
	got, err := client.Filter(t.Context(), typed(t, &berthv1.FilterRequest{},
		`{"pod": {"manifest": {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": 2}}}, {"name": "log", "resources": {"requests": {"cpu": "100m"}}}]}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(got.GetRejections(), func(a, b *berthv1.Rejection) int { return strings.Compare(a.GetRule(), b.GetRule()) })
	want := typed(t, &berthv1.FilterResponse{}, `{
		"kubernetesVersion": "1.37",
		"feasible": ["big"],
		"rejections": [
			{"rule": "NodeResourcesFit", "code": "CODE_UNRESOLVABLE", "reasons": ["Insufficient cpu"], "count": 1, "nodes": ["medium"]},
			{"rule": "TaintToleration", "code": "CODE_UNRESOLVABLE", "reasons": ["node(s) had untolerated taint(s)"], "count": 1, "nodes": ["gpu"]}
		],
		"summary": "1/3 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s)."}`)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormOfAPodScoresAlike(t *testing.T) {
	source := threeNodeSource(t)
	client := runService(t, source, Config{}).client(t)
	want, err := client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pendingRef, Breakdown: true})
	if err != nil {
		t.Fatal(err)
	}
	if scores := want.GetScores(); len(scores) != 2 || scores[0].GetNode() != "big" || scores[0].GetRules()["NodeResourcesFit"] != 87 {
		t.Fatalf("got %v, want big with a fit of 87, then medium", want)
	}
	for form, pod := range pendingForms(t, source) {
		got, err := client.Score(t.Context(), &berthv1.ScoreRequest{Pod: pod, Breakdown: true})
		if diff := cmp.Diff(want, got, protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", form, err, diff)
		}
	}
}

func TestScoreHonoursLimitAndNodes(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	for want, req := range map[string]*berthv1.ScoreRequest{
		"big":    {Pod: pendingRef, Limit: 1},
		"medium": {Pod: pendingRef, Nodes: []string{"medium", "gpu"}},
	} {
		got, err := client.Score(t.Context(), req)
		if scores := got.GetScores(); err != nil || len(scores) != 1 || scores[0].GetNode() != want || len(scores[0].GetRules()) > 0 {
			t.Errorf("%v: got %v, %v; want %s alone, without a breakdown", req, got, err, want)
		}
	}
}

func BenchmarkScore(b *testing.B) {
	source := threeNodeSource(b)
	client := runService(b, source, Config{}).client(b)
	for form, pod := range pendingForms(b, source) {
		b.Run(form, func(b *testing.B) {
			b.ReportAllocs()
			req := &berthv1.ScoreRequest{Pod: pod, Limit: 1}
			for b.Loop() {
				if _, err := client.Score(b.Context(), req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
