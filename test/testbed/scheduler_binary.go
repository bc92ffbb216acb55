package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/clientshim"
)

// ExecScheduler runs berth-scheduler and returns once it has synced and has a
// stream to a service.
func (c *Cluster) ExecScheduler(ctx context.Context, opts SchedulerOptions) (*Scheduler, error) {
	if len(opts.Endpoints) == 0 {
		return nil, errNoEndpoint
	}
	path, err := c.Binary(ctx, "berth-scheduler")
	if err != nil {
		return nil, err
	}
	shim := opts.shim()
	opts.Flags = append([]string{
		"--berth-endpoint=" + strings.Join(shim.Endpoints, ","),
		"--berth-mode=" + string(shim.Mode),
		"--berth-timeout=" + shim.Timeout.String(),
	}, opts.Flags...)
	return c.execScheduler(ctx, path, opts)
}

// ExecStock runs the kube-scheduler at path and returns once it has synced. It
// reads only Config, Kubeconfig and Flags.
func (c *Cluster) ExecStock(ctx context.Context, path string, opts SchedulerOptions) (*Scheduler, error) {
	opts.Offline = true
	return c.execScheduler(ctx, path, opts)
}

func (c *Cluster) execScheduler(ctx context.Context, path string, opts SchedulerOptions) (*Scheduler, error) {
	config, err := c.schedulerConfig(opts)
	if err != nil {
		return nil, err
	}
	configFile, err := c.writeFile("scheduler-*.yaml", config)
	if err != nil {
		return nil, err
	}
	endpoint, err := c.newSchedulerEndpoint(ctx)
	if err != nil {
		return nil, err
	}
	args := slices.Concat(endpoint.flags, []string{"--config=" + configFile, "--leader-elect=false"}, opts.Flags)
	component, err := c.execPath(ctx, path, args, func(ctx context.Context) error {
		if _, err := endpoint.get(ctx, "/readyz"); err != nil || opts.Offline {
			return err
		}
		return endpoint.connected(ctx)
	})
	if err != nil {
		return nil, err
	}
	return &Scheduler{Component: component, endpoint: endpoint}, nil
}

// Metrics returns a binary's metrics by name.
func (s *Scheduler) Metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	if s.endpoint == nil {
		return nil, errors.New("a scheduler in this process has no metrics of its own")
	}
	return s.endpoint.metrics(ctx)
}

// schedulerEndpoint is a binary's HTTPS port.
type schedulerEndpoint struct {
	flags  []string // that make the binary serve it
	client rest.Interface
}

func (c *Cluster) newSchedulerEndpoint(ctx context.Context) (*schedulerEndpoint, error) {
	address, err := FreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	// The API server's certificate is good for loopback, and saves making another key.
	config := rest.CopyConfig(c.Config)
	config.Host = "https://" + address
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &schedulerEndpoint{client: client.RESTClient(), flags: []string{
		"--bind-address=" + host,
		"--secure-port=" + port,
		"--tls-cert-file=" + c.certificate.CertFile,
		"--tls-private-key-file=" + c.certificate.KeyFile,
		"--authentication-kubeconfig=" + c.Kubeconfig,
		"--authentication-skip-lookup",
		"--authorization-kubeconfig=" + c.Kubeconfig,
	}}, nil
}

func (e *schedulerEndpoint) get(ctx context.Context, path string) ([]byte, error) {
	return e.client.Get().AbsPath(path).SetHeader("Accept", "text/plain").DoRaw(ctx)
}

func (e *schedulerEndpoint) metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	text, err := e.get(ctx, "/metrics")
	if err != nil {
		return nil, fmt.Errorf("reading the scheduler's metrics: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(bytes.NewReader(text))
}

func (e *schedulerEndpoint) connected(ctx context.Context) error {
	metrics, err := e.metrics(ctx)
	if err != nil {
		return err
	}
	for _, sample := range metrics["berth_shim_connected"].GetMetric() {
		if sample.GetGauge().GetValue() > 0 {
			return nil
		}
	}
	return errors.New("it has no stream to a service")
}

func (e *schedulerEndpoint) cycles(ctx context.Context) (clientshim.Cycles, error) {
	metrics, err := e.metrics(ctx)
	if err != nil {
		return clientshim.Cycles{}, err
	}
	cycles := clientshim.Cycles{Standby: map[string]int64{}, Waited: map[string]int64{}}
	for _, sample := range metrics["berth_shim_cycles_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range sample.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		count := int64(sample.GetCounter().GetValue())
		switch labels["decider"] {
		case "service":
			cycles.Service += count
		case "none":
			cycles.Waited[labels["reason"]] += count
		default:
			cycles.Standby[labels["reason"]] += count
		}
	}
	for _, sample := range metrics["berth_shim_preemptions_total"].GetMetric() {
		count := int64(sample.GetCounter().GetValue())
		if sample.GetLabel()[0].GetValue() == "service" {
			cycles.Preemptions.Service += count
		} else {
			cycles.Preemptions.Standby += count
		}
	}
	return cycles, nil
}
