package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/berth-sched/berth/clientshim"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

// patientTimeout keeps a busy machine from handing cycles to the standby.
const patientTimeout = 20 * time.Second

// setup describes a scheduler in this process. The zero value has the default
// profile, and asks the shared service.
type setup struct {
	config string // what follows configHeader
	// stock leaves the shim out altogether.
	stock     bool
	endpoints []string
	// offline skips the wait for a stream.
	offline    bool
	mode       clientshim.Mode
	timeout    time.Duration
	tracer     trace.TracerProvider
	plugins    frameworkruntime.Registry
	kubeconfig string
}

// rig is a real kube-scheduler whose cycles a test can count, or run one by one.
type rig struct {
	*scheduler.Scheduler
	t    *testing.T
	ctx  context.Context
	shim *clientshim.Shim
	stop func()

	running sync.WaitGroup
	mu      sync.Mutex
	tries   map[string]int
	log     strings.Builder
}

// start runs a scheduler until the test ends.
func start(t *testing.T, s setup) *rig {
	t.Helper()
	r := prepare(t, s)
	r.running.Go(func() { r.Run(r.ctx) })
	return r
}

// prepare returns a scheduler that has synced, and runs no cycle by itself.
func prepare(t *testing.T, s setup) *rig {
	t.Helper()
	r := &rig{t: t, tries: map[string]int{}}
	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(r)))))
	r.ctx, r.stop = ctx, func() { cancel(); r.running.Wait() }
	t.Cleanup(func() {
		if r.stop(); t.Failed() {
			t.Logf("The scheduler's log:\n%s", r.logged())
		}
	})

	settings, plugins := r.configure(s)
	connection, err := clientcmd.BuildConfigFromFlags("", cmp.Or(s.kubeconfig, cluster.Kubeconfig))
	must(t, err)
	connection.QPS = -1
	client := kubernetes.NewForConfigOrDie(connection)
	informers := scheduler.NewInformerFactory(client, 0, nil)
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	must(t, broadcaster.StartRecordingToSinkWithContext(ctx))
	r.Scheduler, err = scheduler.New(ctx, client, informers, nil, profile.NewRecorderFactory(broadcaster),
		clientshim.SchedulerOptions(settings, plugins, scheduler.WithKubeConfig(connection))...)
	must(t, err)
	if !s.stock {
		must(t, r.shim.Attach(ctx, r.Scheduler))
	}
	schedulePod := r.SchedulePod
	r.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		defer r.noteTry(pod.Pod.Name)
		return schedulePod(ctx, f, state, pod)
	}

	informers.Start(ctx.Done())
	must(t, informers.WaitForCacheSyncWithContext(ctx).AsError())
	must(t, r.WaitForHandlersSync(ctx))
	if !s.stock && !s.offline {
		r.awaitStream()
	}
	return r
}

func (r *rig) configure(s setup) (*config.KubeSchedulerConfiguration, frameworkruntime.Registry) {
	r.t.Helper()
	file, plugins := []byte(configHeader+s.config), frameworkruntime.Registry{}
	maps.Copy(plugins, s.plugins)
	if s.stock {
		settings := &config.KubeSchedulerConfiguration{}
		_, _, err := scheme.Codecs.UniversalDecoder().Decode(file, nil, settings)
		must(r.t, err)
		return settings, plugins
	}
	if s.endpoints == nil {
		s.endpoints = []string{shared.Address}
	}
	// With no service, the first cycle waits this long for one.
	timeout := patientTimeout
	if s.offline {
		timeout = time.Second
	}
	var err error
	r.shim, err = clientshim.New(file, clientshim.Options{Endpoints: s.endpoints, Mode: s.mode, Timeout: cmp.Or(s.timeout, timeout), TracerProvider: s.tracer})
	must(r.t, err)
	plugins[clientshim.Name] = r.shim.Factory
	return r.shim.Configuration(), plugins
}

func (r *rig) awaitStream() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	must(r.t, r.shim.Ready(ctx))
}

// Write takes the scheduler's log.
func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) awaitLog(texts ...string) {
	r.t.Helper()
	eventually(r.t, func() error {
		for _, text := range texts {
			if !strings.Contains(r.logged(), text) {
				return fmt.Errorf("the log lacks %q", text)
			}
		}
		return nil
	})
}

func (r *rig) noteTry(pod string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tries[pod]++
}

// tried counts a pod's cycles.
func (r *rig) tried(pod string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tries[pod]
}

// errSetAside ends a cycle so that its pod is neither placed nor queued again.
var errSetAside = errors.New("set aside by the test")

func (r *rig) honourSetAside() {
	handle := r.FailureHandler
	r.FailureHandler = func(ctx context.Context, f framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nomination *fwk.NominatingInfo, start time.Time) {
		if errors.Is(status.AsError(), errSetAside) {
			r.SchedulingQueue.Done(pod.Pod.UID)
		} else {
			handle(ctx, f, pod, status, nomination, start)
		}
	}
}

// theService stands among the standby's reasons in wantDeciders.
const theService = "service"

// wantDeciders checks that each of want has decided a cycle, and nobody else.
func (r *rig) wantDeciders(want ...string) {
	r.t.Helper()
	wantDeciders(r.t, r.shim.Cycles(), want...)
}

func wantDeciders(t *testing.T, cycles clientshim.Cycles, want ...string) {
	t.Helper()
	got := slices.Collect(maps.Keys(cycles.Standby))
	if cycles.Service > 0 {
		got = append(got, theService)
	}
	wantNames(t, fmt.Sprintf("deciders of %+v", cycles), got, want)
}

func wantNames(t *testing.T, what string, got, want []string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("The %s are %v, want %v", what, got, want)
	}
}
