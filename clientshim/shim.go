// Package clientshim hands kube-scheduler's cycles to a Berth service. It holds no
// scheduling rule. kube-scheduler's own algorithm stays as the standby, which
// decides whenever the service cannot.
//
// To build a scheduler of your own with it:
//
//	shim, err := clientshim.New(configFile, clientshim.Options{Endpoints: endpoints})
//	...
//	sched, err := scheduler.New(...,
//		clientshim.SchedulerOptions(shim.Configuration(), runtime.Registry{clientshim.Name: shim.Factory})...)
//	...
//	err = shim.Attach(ctx, sched)
//
// Start the informers after Attach. To follow a pod, start at schedulePod.
package clientshim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/binder"
	"github.com/berth-sched/berth/clientshim/internal/devices"
	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	"github.com/berth-sched/berth/clientshim/internal/stream"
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

// Shim serves one scheduler, with all of its profiles.
type Shim struct {
	mode    Mode
	config  configuration
	service *stream.Client
	cycles  cycleCounter

	// The rest is set by Attach.
	profiles  map[string]*profile
	storage   *storage
	devices   *devices.Manager
	classLock *binder.ClassLock
	events    *eventHandlers
	waker     *waker
	refresher *refresher
	auditor   auditor
	cache     cache.Cache
	// stockSchedulePod and stockFailureHandler are kube-scheduler's own.
	stockSchedulePod    schedulePodFunc
	stockFailureHandler scheduler.FailureHandlerFn
	// standbyPlansUntil belongs to the scheduling goroutine; see noteClassLocked.
	standbyPlansUntil time.Time
	// lagTimedOut belongs to it too; see acceptsAfterLag.
	lagTimedOut time.Time
	// lastRejection carries a cycle's outcome from schedulePod to handleFailure.
	lastRejection atomic.Pointer[rejection]
}

type schedulePodFunc func(
	context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo,
) (scheduler.ScheduleResult, error)

// New reads an unchanged kube-scheduler configuration file, which may also name
// Berth's own rules. Nil stands for the defaults.
func New(configFile []byte, options Options) (*Shim, error) {
	mode := cmp.Or(options.Mode, Enforce)
	if mode != Enforce && mode != Shadow {
		return nil, fmt.Errorf("unknown mode %q: want %s or %s", mode, Enforce, Shadow)
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("the timeout must be positive, and is %v", options.Timeout)
	}
	loaded, err := loadConfiguration(configFile)
	if err != nil {
		return nil, fmt.Errorf("scheduler configuration: %w", err)
	}
	streamOptions := stream.Options{
		Endpoints:     options.Endpoints,
		Dial:          options.Transport.Dial,
		Configuration: loaded.forService,
		FeatureGates:  loaded.features.Values(),
		Timeout:       cmp.Or(options.Timeout, DefaultTimeout),
	}
	if options.TracerProvider != nil {
		streamOptions.Tracer = options.TracerProvider.Tracer("berth-scheduler")
	}
	service, err := stream.New(streamOptions)
	if err != nil {
		return nil, err
	}
	shimmetrics.Register()
	return &Shim{mode: mode, config: loaded, service: service, cycles: newCycleCounter()}, nil
}

// Configuration returns the configuration to run kube-scheduler with: defaulted,
// without Berth's own rules, and with the plugin added to each profile.
func (s *Shim) Configuration() *config.KubeSchedulerConfiguration { return s.config.stock }

// WrittenProfiles returns the profiles as the file had them, with their defaults.
// Unlike Configuration's, these can be saved and given to New again.
func (s *Shim) WrittenProfiles() []config.KubeSchedulerProfile { return s.config.written }

// Factory builds the plugin for one of Configuration's profiles. Register it under Name.
func (s *Shim) Factory(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	if s.config.rules[handle.ProfileName()] == nil {
		return nil, fmt.Errorf("profile %q is not from this shim's configuration", handle.ProfileName())
	}
	return plugin{s}, nil
}

// Attach takes over the cycles of sched, which must not be running yet, and connects to the service until ctx ends.
func (s *Shim) Attach(ctx context.Context, sched *scheduler.Scheduler) (err error) {
	if s.profiles != nil {
		return errors.New("the shim is attached already")
	}
	s.profiles = map[string]*profile{}
	var anyFramework framework.Framework
	for _, spec := range s.config.stock.Profiles {
		anyFramework = sched.Profiles[spec.SchedulerName]
		if anyFramework == nil {
			return fmt.Errorf("the scheduler lacks the profile %q of this shim's configuration", spec.SchedulerName)
		}
		s.profiles[spec.SchedulerName] = newProfile(ctx, anyFramework, spec, s.config.rules[spec.SchedulerName])
		if s.config.features.GenericWorkload {
			sched.Profiles[spec.SchedulerName] = groupFramework{anyFramework}
		}
	}

	for _, gate := range s.config.features.Unhonoured() {
		klog.FromContext(ctx).Error(nil, "The Berth service cannot honour a feature gate, "+
			"so kube-scheduler's own plugins will decide the pods that it affects", "gate", gate)
	}

	informers := anyFramework.SharedInformerFactory()
	s.storage = newStorage(informers)
	s.waker = &waker{
		SchedulingQueue: sched.SchedulingQueue,
		ctx:             ctx,
		initialBackoff:  time.Duration(s.config.stock.PodInitialBackoffSeconds) * time.Second,
		maxBackoff:      time.Duration(s.config.stock.PodMaxBackoffSeconds) * time.Second,
		attempts:        map[types.UID]*attempt{},
	}
	s.refresher = startRefresher(ctx, s.waker)
	s.cache = sched.Cache
	s.classLock, err = binder.NewClassLock(informers)
	if err != nil {
		return err
	}
	if err := s.attachDevices(ctx, anyFramework); err != nil {
		return err
	}
	s.events, err = newEventHandlers(s, informers)
	if err != nil {
		return err
	}

	s.stockSchedulePod = sched.SchedulePod
	s.stockFailureHandler = sched.FailureHandler
	sched.SchedulePod = s.schedulePod
	sched.SchedulingQueue = s.waker
	sched.FailureHandler = s.handleFailure
	if s.mode == Shadow {
		sched.SchedulePod = newShadow(ctx, s, sched).schedulePod
	}
	go s.service.Run(ctx, listener{ctx, s})
	return nil
}

// Ready waits until a stream to a service is open.
func (s *Shim) Ready(ctx context.Context) error { return s.service.Ready(ctx) }
