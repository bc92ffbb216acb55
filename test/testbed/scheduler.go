package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/clientshim"
)

// SchedulerOptions configures a scheduler with the shim. It has no client rate
// limit unless Config sets one, and elects no leader unless Flags say so.
type SchedulerOptions struct {
	// Endpoints are the services' addresses. Give at least one.
	Endpoints []string
	// Mode defaults to clientshim.Enforce.
	Mode clientshim.Mode
	// Timeout bounds each call to the service. It defaults to ten seconds, so that a
	// busy machine does not hand cycles to the standby. Shorten it to test faults.
	Timeout time.Duration
	// Config is a KubeSchedulerConfiguration in YAML. Empty means the defaults.
	Config string
	// Kubeconfig replaces the cluster's, for instance with a Proxy's.
	Kubeconfig string
	// Offline skips the wait for a stream to a service.
	Offline bool

	// Resync is the informers' resync period. Only StartScheduler reads it.
	Resync time.Duration
	// Flags are added to berth-scheduler's, and win. Only ExecScheduler reads them.
	Flags []string
}

// errNoEndpoint keeps the binary from dialling the default port, which is not the testbed's.
var errNoEndpoint = errors.New("a scheduler needs an endpoint")

func (o SchedulerOptions) shim() clientshim.Options {
	return clientshim.Options{Endpoints: o.Endpoints, Mode: cmp.Or(o.Mode, clientshim.Enforce), Timeout: cmp.Or(o.Timeout, 10*time.Second)}
}

// Scheduler is a running kube-scheduler with the shim.
type Scheduler struct {
	Component
	// Core gives access to the queue and the cache. It is nil for a binary.
	Core *scheduler.Scheduler

	shim     *clientshim.Shim   // in this process
	endpoint *schedulerEndpoint // of a binary
}

// Cycles says who has decided this scheduler's cycles so far.
func (s *Scheduler) Cycles(ctx context.Context) (clientshim.Cycles, error) {
	if s.shim != nil {
		return s.shim.Cycles(), nil
	}
	return s.endpoint.cycles(ctx)
}

// StartScheduler runs a scheduler in this process and returns once it has synced
// and has a stream to a service.
func (c *Cluster) StartScheduler(ctx context.Context, opts SchedulerOptions) (*Scheduler, error) {
	if len(opts.Endpoints) == 0 {
		return nil, errNoEndpoint
	}
	config, err := c.schedulerConfig(opts)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{}
	if s.shim, err = clientshim.New(config, opts.shim()); err != nil {
		return nil, err
	}
	synced := make(chan struct{})
	s.task = c.spawn(func(ctx context.Context) error { return s.run(ctx, opts.Resync, synced) })
	if err := s.task.awaitReady(ctx, func(ctx context.Context) error {
		select {
		case <-synced:
		case <-ctx.Done():
			return errors.New("its caches have not synced")
		}
		if opts.Offline {
			return nil
		}
		return s.shim.Ready(ctx)
	}); err != nil {
		return nil, fmt.Errorf("scheduler: %w", err)
	}
	return s, nil
}

// run does what kube-scheduler's command does, less its server and its election.
func (s *Scheduler) run(ctx context.Context, resync time.Duration, synced chan<- struct{}) error {
	config := s.shim.Configuration()
	connection, err := clientcmd.BuildConfigFromFlags("", config.ClientConnection.Kubeconfig)
	if err != nil {
		return err
	}
	connection.QPS, connection.Burst = config.ClientConnection.QPS, int(config.ClientConnection.Burst)
	client, err := kubernetes.NewForConfig(connection)
	if err != nil {
		return err
	}
	dynamicClient, err := dynamic.NewForConfig(connection)
	if err != nil {
		return err
	}
	informers := scheduler.NewInformerFactory(client, resync, nil)
	dynamicInformers := dynamicinformer.NewDynamicSharedInformerFactory(dynamicClient, resync)
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	defer broadcaster.Shutdown()
	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return err
	}

	s.Core, err = scheduler.New(ctx, client, informers, dynamicInformers, profile.NewRecorderFactory(broadcaster),
		clientshim.SchedulerOptions(config, frameworkruntime.Registry{clientshim.Name: s.shim.Factory}, scheduler.WithKubeConfig(connection))...)
	if err != nil {
		return err
	}
	if err := s.shim.Attach(ctx, s.Core); err != nil {
		return err
	}
	informers.Start(ctx.Done())
	dynamicInformers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	dynamicInformers.WaitForCacheSync(ctx.Done())
	if err := s.Core.WaitForHandlersSync(ctx); err != nil {
		return err
	}
	close(synced)
	s.Core.Run(ctx)
	return nil
}

// schedulerConfig adds the client connection to opts.Config, because
// kube-scheduler ignores its connection flags once it has a configuration file.
func (c *Cluster) schedulerConfig(opts SchedulerOptions) ([]byte, error) {
	var config configv1.KubeSchedulerConfiguration
	if err := yaml.UnmarshalStrict([]byte(opts.Config), &config); err != nil {
		return nil, fmt.Errorf("scheduler configuration: %w", err)
	}
	config.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"))
	config.ClientConnection.Kubeconfig = cmp.Or(opts.Kubeconfig, c.Kubeconfig)
	config.ClientConnection.QPS = cmp.Or(config.ClientConnection.QPS, -1)
	return yaml.Marshal(config)
}
