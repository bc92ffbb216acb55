package trial

import (
	"context"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-sched/berth/clientshim"
)

// NewScheduler builds kube-scheduler's core, recording no events, and returns
// when it holds the whole cluster and its first snapshot. It starts no cycle. shim may be nil.
func NewScheduler(
	ctx context.Context, client kubernetes.Interface, cfg *config.KubeSchedulerConfiguration, shim *clientshim.Shim,
) (*scheduler.Scheduler, error) {
	var plugins frameworkruntime.Registry
	if shim != nil {
		plugins = frameworkruntime.Registry{clientshim.Name: shim.Factory}
	}
	informers := scheduler.NewInformerFactory(client, 0, nil)
	snapshot := schedulercache.NewEmptySnapshot()
	sched, err := scheduler.New(ctx, client, informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		clientshim.SchedulerOptions(cfg, plugins, scheduler.WithNodeInfoSnapshot(snapshot))...)
	if err == nil && shim != nil {
		err = shim.Attach(ctx, sched)
	}
	if err != nil {
		return nil, err
	}
	informers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	if err := sched.WaitForHandlersSync(ctx); err != nil {
		return nil, err
	}
	return sched, sched.Cache.UpdateSnapshot(klog.FromContext(ctx), snapshot)
}
