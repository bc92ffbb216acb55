package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// withStuckPods adds to threeNodes two pods whose selector matches no node.
func withStuckPods(t *testing.T) Source {
	source := threeNodeSource(t)
	for i := range 2 {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": "none"}}}
		pod.Namespace = "default"
		pod.Name = fmt.Sprint("stuck-", i)
		source.Objects = append(source.Objects, pod)
	}
	return source
}

func TestListPending(t *testing.T) {
	client := runService(t, withStuckPods(t), Config{}).client(t)
	resp, err := client.ListPending(t.Context(), &berthv1.ListPendingRequest{Limit: 1})
	if err != nil || resp.GetTotalPods() != 3 || resp.GetTotalCauses() != 2 || len(resp.GetCauses()) != 1 {
		t.Fatalf("got %v, %v", resp, err)
	}
	cause := resp.GetCauses()[0]
	if cause.GetRule() != "NodeAffinity" || cause.GetTotalWorkloads() != 2 || len(cause.GetWorkloads()) != 1 ||
		cause.GetExample().GetPod() != "default/stuck-0" || cause.GetFix().GetText() == "" || cause.GetSince() != nil {
		t.Errorf("got %v", cause)
	}

	for field, req := range map[string]*berthv1.ListPendingRequest{
		"limit": {Limit: maxCauses + 1}, "workload": {Workload: "web"}, "label_selector": {LabelSelector: "a=("},
	} {
		_, err := client.ListPending(t.Context(), req)
		wantInvalid(t, err, field)
	}
	for _, req := range []*berthv1.ListPendingRequest{{Workload: "deploy/web"}, {Profile: "other"}} {
		if _, err := client.ListPending(t.Context(), req); status.Code(err) != codes.NotFound {
			t.Errorf("%v: got %v", req, err)
		}
	}
}

func TestPendingPodsAreExportedByRule(t *testing.T) {
	service := runService(t, withStuckPods(t), Config{})
	var page string
	for !strings.Contains(page, "berth_pending_pods{") { // each scrape waits for the count, but not for ever
		page = httpGet(t, service.HTTPHandler(false), "/metrics", http.StatusOK)
		if strings.Contains(service.logs.String(), "the pending pods") {
			t.Fatal(service.logs.String())
		}
	}
	for rule, pods := range map[string]int{"NodeAffinity": 2, "none": 1, "VolumeBinding": 0} {
		if line := fmt.Sprintf("berth_pending_pods{rule=%q} %d\n", rule, pods); !strings.Contains(page, line) {
			t.Errorf("/metrics lacks %s", line)
		}
	}
}
