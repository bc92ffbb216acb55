// Package clientshim is the kube-scheduler plugin that hands scheduling cycles to
// a Berth service. It holds no scheduling rule. kube-scheduler's own stay at hand
// as a standby, which decides whenever the service cannot.
//
// To build a scheduler of your own with it:
//
//	shim, err := clientshim.New(configFile, clientshim.Options{Endpoints: endpoints})
//	...
//	scheduler.New(...,
//		scheduler.WithProfiles(shim.Configuration().Profiles...),
//		scheduler.WithFrameworkOutOfTreeRegistry(runtime.Registry{clientshim.Name: shim.Factory}))
package clientshim

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/link"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/clientshim/internal/wake"
	"github.com/berth-sched/berth/internal/transport"
)

// Name is the plugin's name.
const Name = "Berth"

// Mode says who decides.
type Mode string

// The modes.
const (
	// Enforce lets the service decide.
	Enforce Mode = "enforce"
	// Shadow lets kube-scheduler decide, and counts where the service disagrees.
	Shadow Mode = "shadow"
)

// DefaultTimeout is the default of Options.Timeout.
const DefaultTimeout = 2 * time.Second

// Options configures a Shim.
type Options struct {
	// Endpoints are the service's replicas, or one address in front of them.
	Endpoints []string
	Transport transport.ClientOptions
	// Mode defaults to Enforce.
	Mode Mode
	// Timeout bounds each call to the service. Zero means DefaultTimeout.
	Timeout time.Duration
	// TracerProvider turns tracing on.
	TracerProvider trace.TracerProvider
}

// Shim is what the plugins of one scheduler's profiles share.
type Shim struct {
	mode     Mode
	config   *config.KubeSchedulerConfiguration
	written  []config.KubeSchedulerProfile
	profiles map[string]profile
	link     *link.Link
	turns    binder.Turns

	// These are set by the first call of Factory.
	waker       *wake.Waker
	watch       *watcher
	nominations nominations

	mu     sync.Mutex
	cycles Cycles
}

// New reads an unchanged kube-scheduler configuration file, which may also name
// Berth's own rules. Nil stands for the defaults.
func New(configFile []byte, options Options) (*Shim, error) {
	s := &Shim{mode: cmp.Or(options.Mode, Enforce), cycles: Cycles{Standby: map[string]int64{}, Waited: map[string]int64{}}}
	if s.mode != Enforce && s.mode != Shadow {
		return nil, fmt.Errorf("unknown mode %q: want %s or %s", s.mode, Enforce, Shadow)
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("the timeout must be positive, and is %v", options.Timeout)
	}
	loaded, err := loadConfiguration(configFile)
	if err != nil {
		return nil, fmt.Errorf("scheduler configuration: %w", err)
	}
	s.config, s.written, s.profiles = loaded.stock, loaded.written, rewrite(loaded, s.mode)

	linkOptions := link.Options{
		Endpoints: options.Endpoints, Transport: options.Transport,
		Configuration: loaded.forService, Timeout: cmp.Or(options.Timeout, DefaultTimeout),
	}
	if options.TracerProvider != nil {
		linkOptions.Tracer = options.TracerProvider.Tracer("berth-scheduler")
	}
	shimmetrics.Register()
	s.link, err = link.New(linkOptions)
	return s, err
}

// Configuration returns the configuration to run kube-scheduler with: defaulted,
// and with each profile rewritten around the plugin.
func (s *Shim) Configuration() *config.KubeSchedulerConfiguration { return s.config }

// WrittenProfiles returns the profiles as the file had them, with their defaults.
// Unlike Configuration's, these can be saved and given to New again.
func (s *Shim) WrittenProfiles() []config.KubeSchedulerProfile { return s.written }

// Factory builds the plugin for one of Configuration's profiles. Register it
// under Name, for one scheduler only. It connects to the service until ctx ends.
func (s *Shim) Factory(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	profile, known := s.profiles[handle.ProfileName()]
	if !known {
		return nil, fmt.Errorf("profile %q is not from this shim's configuration", handle.ProfileName())
	}
	if s.watch == nil {
		if err := s.start(ctx, handle); err != nil {
			return nil, err
		}
	}
	if s.mode == Shadow {
		return &shadow{coverage: newCoverage(ctx, handle), shim: s}, nil
	}
	return newPlugin(ctx, s, profile, handle)
}

func (s *Shim) start(ctx context.Context, handle fwk.Handle) (err error) {
	s.waker = wake.New(wake.Options{
		Link: s.link, Pods: handle.SharedInformerFactory().Core().V1().Pods().Lister(), Activator: handle,
		InitialBackoff: time.Duration(s.config.PodInitialBackoffSeconds) * time.Second,
		MaxBackoff:     time.Duration(s.config.PodMaxBackoffSeconds) * time.Second,
	})
	s.nominations = nominations{link: s.link, handle: handle}
	if s.watch, err = newWatcher(handle.SharedInformerFactory(), s.link, s.waker, s.expects); err != nil {
		return err
	}
	go s.link.Run(ctx)
	go s.waker.Run(ctx)
	return nil
}

func (s *Shim) expects(pod *corev1.Pod) bool {
	_, ours := s.profiles[pod.Spec.SchedulerName]
	return ours && s.mode == Enforce && len(pod.Spec.SchedulingGates) == 0
}

// Ready waits until a stream to a service is open.
func (s *Shim) Ready(ctx context.Context) error { return s.link.Ready(ctx) }
