package server

import (
	"strings"
	"testing"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

func TestSimulateRefusesQuickly(t *testing.T) {
	service := runService(t, threeNodeSource(t), Config{})
	client := service.client(t)
	simulate := func(request string) error {
		stream, err := client.Simulate(t.Context(), typed(t, &berthv1.SimulateRequest{}, request))
		if err == nil {
			_, err = stream.Recv()
		}
		return err
	}
	const pod = `"manifests": {"objects": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": [{"name": "c"}]}}]}`
	for _, c := range []struct {
		request, says string
		want          rpc.Reason
	}{
		{`{"replicas": 150001, ` + pod + `}`, "the limit is 150000", rpc.InvalidRequest},
		{`{"replicas": -1, ` + pod + `}`, "replicas", rpc.InvalidRequest},
		{`{"addNodes": 10001, "like": "big"}`, "add_nodes", rpc.InvalidRequest},
		{`{"addNodes": 1}`, "like", rpc.InvalidRequest},
		{`{"copies": [{"count": 1}]}`, "copies[0].like", rpc.InvalidRequest},
		{`{"copies": [{"like": "big", "count": -1}]}`, "copies[0].count", rpc.InvalidRequest},
		{`{"copies": [{"like": "big", "count": 1, "auto": true}]}`, "copies[0].count", rpc.InvalidRequest},
		{`{"addNodes": 10000, "like": "big", "copies": [{"like": "big", "count": 1}]}`, "the limit is 10000", rpc.InvalidRequest},
		{`{"copies": [{"objects": {}, "auto": true}]}`, "one Node", rpc.InvalidRequest},
		{`{"shrink": true, "drainEach": "node"}`, "more than one search", rpc.InvalidRequest},
		{`{"maxReplicas": true}`, "no manifest", rpc.InvalidRequest},
		{`{"removeEach": "rack"}`, "rack", rpc.ObjectNotFound},
		{`{"drainSelector": "a in"}`, "drain_selector", rpc.InvalidRequest},
		{`{"manifests": {}}`, "no workload", rpc.InvalidRequest},
		{"{" + strings.Replace(pod, "containers", "container", 1) + "}", "manifests.objects[0].spec.container", rpc.InvalidRequest},
		{`{"addNodes": 1, "like": "huge"}`, "huge", rpc.ObjectNotFound},
		{`{"drainSelector": "zone=z"}`, "zone=z", rpc.ObjectNotFound},
		{`{"profile": "other"}`, "other", rpc.ProfileNotFound},
	} {
		err := simulate(c.request)
		if wantReason(t, err, c.want); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want it to say %q", c.request, err, c.says)
		}
	}

	for range maxSimulations {
		if err := service.admission.simulations.enter(); err != nil {
			t.Fatal(err)
		}
	}
	wantReason(t, simulate("{}"), rpc.Overloaded)
	if _, err := client.Explain(t.Context(), &berthv1.ExplainRequest{Pod: pendingRef}); err != nil {
		t.Errorf("running simulations held up Explain: %v", err)
	}
	service.admission.simulations.leave()
	if err := simulate("{}"); err != nil {
		t.Errorf("with a slot free again: %v", err)
	}
}
