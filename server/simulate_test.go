package server

import (
	"strings"
	"testing"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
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
		want          reason
	}{
		{`{"replicas": 150001, ` + pod + `}`, "the limit is 150000", reasonInvalid},
		{`{"replicas": -1, ` + pod + `}`, "replicas", reasonInvalid},
		{`{"addNodes": 10001, "like": "big"}`, "add_nodes", reasonInvalid},
		{`{"addNodes": 1}`, "like", reasonInvalid},
		{`{"drainSelector": "a in"}`, "drain_selector", reasonInvalid},
		{`{"manifests": {}}`, "no workload", reasonInvalid},
		{"{" + strings.Replace(pod, "containers", "container", 1) + "}", "manifests.objects[0].spec.container", reasonInvalid},
		{`{"addNodes": 1, "like": "huge"}`, "huge", reasonObjectNotFound},
		{`{"drainSelector": "zone=z"}`, "zone=z", reasonObjectNotFound},
		{`{"profile": "other"}`, "other", reasonProfileNotFound},
		{"{" + strings.Replace(pod, `"containers"`, `"resourceClaims": [{"name": "gpu"}], "containers"`, 1) + "}", "default/p", reasonNotModelled},
	} {
		err := simulate(c.request)
		if wantReason(t, err, c.want); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v, want it to say %q", c.request, err, c.says)
		}
	}

	var leave func()
	for range maxCopies {
		var err error
		if leave, err = service.enterCopy(); err != nil {
			t.Fatal(err)
		}
	}
	wantReason(t, simulate("{}"), reasonOverloaded)
	if _, err := client.Explain(t.Context(), &berthv1.ExplainRequest{Pod: pendingRef}); err != nil {
		t.Errorf("running simulations held up Explain: %v", err)
	}
	leave()
	if err := simulate("{}"); err != nil {
		t.Errorf("with a slot free again: %v", err)
	}
}
