package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	volumeutil "k8s.io/kubernetes/pkg/volume/util"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
	"github.com/berth-sched/berth/test/bench/workload"
	"github.com/berth-sched/berth/test/testbed"
)

const (
	// clientQPS is the chart's, and every contestant's.
	clientQPS = 1000
	// volumeResync is kube-controller-manager's default.
	volumeResync = 15 * time.Second
	// clients is how many of the benchmark's own requests are in flight when it has many to make.
	clients = 16
	// runTimeout is short of the five minutes after which a scheduler retries a pod that no event woke.
	runTimeout = 4*time.Minute + 30*time.Second
)

// rig is the testbed's control plane in this process, with one contestant in processes of its own.
type rig struct {
	settings
	plane     *testbed.Cluster
	scheduler *testbed.Scheduler
	// berth is nil unless it is the contestant.
	berth    *service.Process
	bindings *bindings
}

// withRig calls work once the contestant has all of cluster but its pending pods. A failed run leaves its logs.
func withRig(ctx context.Context, s settings, cluster *workload.Cluster, work func(context.Context, *rig) error) error {
	plane, err := testbed.Start(ctx, testbed.Options{Bin: s.Bin, ControllerResync: volumeResync})
	if err != nil {
		return err
	}
	r := &rig{settings: s, plane: plane, bindings: newBindings()}
	if err := r.run(ctx, cluster, work); err != nil {
		plane.Stop()
		return fmt.Errorf("%w (logs are in %s)", err, plane.Dir)
	}
	return plane.Remove()
}

func (r *rig) run(ctx context.Context, cluster *workload.Cluster, work func(context.Context, *rig) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	if err := r.seed(ctx, *cluster); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(r.plane.Client, 0)
	if err := r.bindings.watch(factory.Core().V1().Pods().Informer()); err != nil {
		return err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	if r.Contestant == contestant.Berth {
		r.berth, err = service.New(ctx, r.Bin)
		if err != nil {
			return err
		}
		if err := r.berth.Watch(ctx, r.plane.Config); err != nil {
			return err
		}
		defer r.berth.Stop()
	}
	r.scheduler, err = r.startScheduler(ctx)
	if err != nil {
		return err
	}
	runtime.GC()
	return work(ctx, r)
}

// seed adds the finalizers that admission would have, or the controllers would be doing so during the run.
func (r *rig) seed(ctx context.Context, cluster workload.Cluster) error {
	cluster.Pending = nil
	for _, object := range cluster.Others {
		switch object.(type) {
		case *corev1.PersistentVolume:
			object.SetFinalizers([]string{volumeutil.PVProtectionFinalizer})
		case *corev1.PersistentVolumeClaim:
			object.SetFinalizers([]string{volumeutil.PVCProtectionFinalizer})
		}
	}
	if err := r.plane.Seed(ctx, cluster.Objects()); err != nil {
		return err
	}
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := r.plane.Client.CoreV1().ServiceAccounts(workload.Namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (r *rig) startScheduler(ctx context.Context) (*testbed.Scheduler, error) {
	cfg, err := r.Contestant.Configuration()
	if err != nil {
		return nil, err
	}
	cfg.ClientConnection.QPS = clientQPS
	cfg.ClientConnection.Burst = clientQPS
	encoded, err := encodeConfiguration(cfg)
	if err != nil {
		return nil, err
	}
	options := testbed.SchedulerOptions{Config: string(encoded), Timeout: clientshim.DefaultTimeout}
	for gate, on := range r.Contestant.FeatureGates() {
		options.Flags = append(options.Flags, fmt.Sprintf("--feature-gates=%s=%t", gate, on))
	}
	if r.berth != nil {
		options.Endpoints = []string{r.berth.Address}
		return r.plane.ExecScheduler(ctx, options)
	}
	stock, err := link(r.plane.Dir, stockName)
	if err != nil {
		return nil, err
	}
	return r.plane.ExecStock(ctx, stock, options)
}

func (r *rig) create(ctx context.Context, pod *corev1.Pod) error {
	r.bindings.observe(pod, time.Now())
	_, err := r.plane.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (r *rig) delete(ctx context.Context, pod *corev1.Pod) error {
	return r.plane.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

func forEach(ctx context.Context, pods []*corev1.Pod, request func(context.Context, *corev1.Pod) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for _, pod := range pods {
		group.Go(func() error { return request(ctx, pod) })
	}
	return group.Wait()
}

// refusals counts the scheduler's cycles that have ended without a node.
func (r *rig) refusals(ctx context.Context) (count float64, err error) {
	metrics, err := r.scheduler.Metrics(ctx)
	if err != nil {
		return 0, err
	}
	attempts := metrics["scheduler_schedule_attempts_total"]
	if attempts == nil {
		return 0, errors.New("the scheduler reports no attempts")
	}
	isSuccess := func(label *dto.LabelPair) bool { return label.GetName() == "result" && label.GetValue() == "scheduled" }
	for _, sample := range attempts.GetMetric() {
		if !slices.ContainsFunc(sample.GetLabel(), isSuccess) {
			count += sample.GetCounter().GetValue()
		}
	}
	return count, nil
}

func (r *rig) checkDecider(ctx context.Context, want int) error {
	if r.berth == nil {
		return nil
	}
	cycles, err := r.scheduler.Cycles(ctx)
	if err != nil {
		return err
	}
	return contestant.CheckDecider(cycles, want)
}
