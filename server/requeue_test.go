package server

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// untainted is an event that helps only pods that a taint kept off gpu.
const untainted = `{
	"old": {"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu"}, "spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}},
	"new": {"manifest": {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "gpu"}}}}`

func TestAnUnknownRefFailsShouldRequeue(t *testing.T) {
	_, err := runService(t, threeNodeSource(t), Config{}).client(t).ShouldRequeue(t.Context(), typed(t, &berthv1.ShouldRequeueRequest{},
		`{"event": `+untainted+`, "pods": [{"pod": {"ref": {"name": "unseen"}}, "rejectedBy": ["NodePorts"]}]}`))
	wantReason(t, err, rpc.ObjectNotFound)
}

func TestAnUnknownPodOfAGroupWakesIfAnyPodCould(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	resp, err := client.ShouldRequeue(t.Context(), typed(t, &berthv1.ShouldRequeueRequest{}, `{"event": `+untainted+`, "groups": [
		{"pods": "default/pending default/unseen", "rejectedBy": ["NodePorts"]},
		{"pods": "default/pending default/unseen default/pending", "rejectedBy": ["PodTopologySpread"]},
		{"pods": "default/unseen default/pending", "rejectedBy": ["NodePorts", "TaintToleration"]}]}`))
	want := typed(t, &berthv1.ShouldRequeueResponse{}, `{"kubernetesVersion": "1.37", "groups": [
		{"requeue": [false, false]}, {"requeue": [false, true, false]}, {"requeue": [true, true]}]}`)
	if err != nil || !proto.Equal(resp, want) {
		t.Errorf("got {%v}, %v; want {%v}", resp, err, want)
	}
}

func TestAnswersKeepTheirPlacesInLargeGroups(t *testing.T) {
	const pairs = 1500
	group := &berthv1.RefusedGroup{Pods: strings.TrimSpace(strings.Repeat("default/pending default/unseen ", pairs)), RejectedBy: []string{"PodTopologySpread"}}
	resp, err := runService(t, threeNodeSource(t), Config{}).client(t).ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{
		Event: typed(t, &berthv1.Event{}, untainted), Groups: []*berthv1.RefusedGroup{group, group},
	})
	want := &berthv1.GroupDecision{Requeue: slices.Repeat([]bool{false, true}, pairs)}
	if err != nil || !proto.Equal(resp, &berthv1.ShouldRequeueResponse{KubernetesVersion: "1.37", Groups: []*berthv1.GroupDecision{want, want}}) {
		t.Errorf("the answers are not no and yes in turn; error: %v", err)
	}
}

func TestAGroupIsNamesWithOneSpaceBetween(t *testing.T) {
	client := runService(t, threeNodeSource(t), Config{}).client(t)
	for _, pods := range []string{"", "pending", "default/a\ndefault/b", "default/a,default/b", "default/a  default/b", "default/a "} {
		_, err := client.ShouldRequeue(t.Context(), &berthv1.ShouldRequeueRequest{
			Event: typed(t, &berthv1.Event{}, untainted), Groups: []*berthv1.RefusedGroup{{Pods: pods}},
		})
		wantInvalid(t, err, "groups[0].pods")
	}
}
