package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

// replica is a berth process with a proxy on each side. The proxies outlive it.
type replica struct {
	watch     *watchProxy
	apiServer *testbed.Proxy
	endpoint  *streamProxy

	service        *testbed.Service
	metricsAddress string
}

func (r *replica) start(ctx context.Context) (err error) {
	if r.metricsAddress, err = testbed.FreeAddress(ctx); err != nil {
		return err
	}
	service, err := cluster.ExecService(ctx, testbed.ServiceOptions{
		Kubeconfig: r.apiServer.Kubeconfig,
		Flags:      []string{"--metrics-listen", r.metricsAddress},
	})
	if err != nil {
		return err
	}
	r.service = service
	r.endpoint.route(service.Address)
	return nil
}

func (r *replica) stop() {
	r.service.Stop()
	r.endpoint.route("") // Its port may go to another process.
}

func (r *replica) kill() error {
	defer r.stop()
	return r.service.Process.Kill()
}

func (r *replica) dial() (client berthv1.DecisionServiceClient, closeClient func(), err error) {
	conn, err := new(transport.ClientOptions).Dial(r.service.Address)
	if err != nil {
		return nil, nil, err
	}
	return berthv1.NewDecisionServiceClient(conn), func() { _ = conn.Close() }, nil
}

// watching fails unless the replica has all of its watches, and is ready.
func (r *replica) watching(ctx context.Context) error {
	if count := r.watch.expiredWatches(); count > 0 {
		return fmt.Errorf("the replica that logs to %s has not listed %d resources again", r.service.Log, count)
	}
	metrics, err := r.metrics(ctx)
	if err == nil && sum(metrics["berth_ready"]) == 0 {
		return fmt.Errorf("the replica that logs to %s is not ready", r.service.Log)
	}
	return err
}

// encodedPod is for an app without claims.
func encodedPod(a app, priority int32) *berthv1.Pod {
	pod := a.pod(0)
	pod.Spec.Priority = &priority
	encoded, _ := pod.Marshal() // generated code, which cannot fail
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: encoded}}
}

// agrees fails unless the replica finds the same room for new pods as the checker does.
func (r *replica) agrees(ctx context.Context, h history) error {
	client, closeClient, err := r.dial()
	if err != nil {
		return err
	}
	defer closeClient()
	for _, a := range append(apps, ring) {
		if a.claims > 0 || a.devices > 0 {
			continue
		}
		// It outranks every nominee, so only placed pods are in its way.
		resp, err := client.Filter(ctx, &berthv1.FilterRequest{Pod: encodedPod(a, urgent.Value+1)})
		if err != nil {
			return err
		}
		if want := h.roomFor(a.pod(0)); !slices.Equal(resp.GetFeasible(), want) {
			return fmt.Errorf("the replica that logs to %s finds room for %s on %v, not %v",
				r.service.Log, a.name, resp.GetFeasible(), want)
		}
	}
	return nil
}

// clean fails unless the replica is ready, has as many pods as the cluster, holds
// no assumption and has not panicked.
func (r *replica) clean(ctx context.Context, h history) error {
	metrics, err := r.metrics(ctx)
	if err != nil {
		return err
	}
	for name, want := range map[string]float64{"berth_ready": 1, "berth_open_assumptions": 0, "berth_panics_total": 0} {
		if metrics[name] == nil {
			return fmt.Errorf("the service has no metric %s", name)
		}
		if got := sum(metrics[name]); got != want {
			return fmt.Errorf("%s is %v in the replica that logs to %s", name, got, r.service.Log)
		}
	}
	for _, sample := range metrics["berth_cache_objects"].GetMetric() {
		pods := int(sample.GetGauge().GetValue())
		if want := len(h.pods.present()); sample.GetLabel()[0].GetValue() == "Pod" && pods != want {
			return fmt.Errorf("the replica that logs to %s has %d pods, not %d", r.service.Log, pods, want)
		}
	}
	return nil
}

func (r *replica) metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.metricsAddress+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(resp.Body)
}

// sum adds up a counter's or a gauge's samples.
func sum(family *dto.MetricFamily) (total float64) {
	for _, sample := range family.GetMetric() {
		total += sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
	}
	return total
}
