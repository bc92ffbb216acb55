package server

import (
	"slices"
	"testing"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// untainted is an event that helps only pods that a taint kept off gpu.
const untainted = `{
	"old": {"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu"}, "spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}},
	"new": {"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu"}}}}`

func TestShouldRequeueKeepsOrderAroundUnknownPods(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	req := typed(t, &berthv1.ShouldRequeueRequest{}, `{"event": `+untainted+`, "pods": [
		{"pod": {"ref": {"name": "pending"}}, "rejectedBy": ["NodePorts"]},
		{"pod": {"ref": {"name": "unseen"}}, "rejectedBy": ["NodePorts"]},
		{"pod": {"ref": {"name": "pending"}}, "rejectedBy": ["TaintToleration"]}]}`)

	_, err := service.client(t).ShouldRequeue(t.Context(), req)
	wantReason(t, err, reasonObjectNotFound)

	resp, err := service.shouldRequeue(service.profiles["default-scheduler"], req, true)
	if err != nil {
		t.Fatal(err)
	}
	if d := resp.GetDecisions(); len(d) != 3 || d[0].GetRequeue() || !d[1].GetRequeue() || !d[2].GetRequeue() || d[2].GetRule() != "TaintToleration" {
		t.Errorf("got %v, want no, yes, and yes by TaintToleration", d)
	}
}

func BenchmarkShouldRequeue10000Refs(b *testing.B) {
	service := runService(b, threeNodeSource(b), Config{})
	req := &berthv1.ShouldRequeueRequest{
		Event: typed(b, &berthv1.Event{}, untainted),
		Pods:  slices.Repeat([]*berthv1.RefusedPod{{Pod: pendingRef, RejectedBy: []string{"TaintToleration"}}}, 10_000),
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := service.ShouldRequeue(b.Context(), req); err != nil {
			b.Fatal(err)
		}
	}
}
