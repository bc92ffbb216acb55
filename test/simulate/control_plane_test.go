package simulate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/retry"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/resourcequota"
	"k8s.io/kubernetes/pkg/controller/statefulset"
	quotainstall "k8s.io/kubernetes/pkg/quota/v1/install"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/berth-sched/berth/test/testbed"
)

const workers = 4

// controlPlane is a testbed with the workload controllers, kube-scheduler and a stand-in for the kubelets.
type controlPlane struct {
	*testbed.Cluster
	informers informers.SharedInformerFactory
	// lastChange is when a pod last changed, in Unix nanoseconds.
	lastChange atomic.Int64
	started    atomic.Int64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startControlPlane(t *testing.T) *controlPlane {
	cluster := must(testbed.Start(t.Context(), testbed.Options{ControllerResync: time.Second}))
	c := &controlPlane{Cluster: cluster, informers: informers.NewSharedInformerFactory(cluster.Client, 0)}
	var running sync.WaitGroup
	t.Cleanup(func() {
		running.Wait()
		if err := cluster.Remove(); err != nil {
			t.Error(err)
		}
	})
	ctx := t.Context()
	informersStarted := make(chan struct{})
	components := append(c.controllers(ctx, informersStarted), c.scheduler(ctx))
	c.followPods(ctx)
	c.informers.Start(ctx.Done())
	c.informers.WaitForCacheSync(ctx.Done())
	close(informersStarted)
	for _, run := range components {
		running.Go(run)
	}
	return c
}

func (c *controlPlane) controllers(ctx context.Context, informersStarted <-chan struct{}) []func() {
	apps, core := c.informers.Apps().V1(), c.informers.Core().V1()
	discovery := c.Client.Discovery()
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery))
	config := *c.Config // the scale client changes it
	scales := must(scale.NewForConfig(&config, mapper, dynamic.LegacyAPIPathResolverFunc,
		scale.NewDiscoveryScaleKindResolver(discovery)))

	deployments := must(deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), c.Client))
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), c.Client, replicaset.BurstReplicas)
	statefulSets := statefulset.NewStatefulSetController(ctx, core.Pods(), apps.StatefulSets(),
		core.PersistentVolumeClaims(), apps.ControllerRevisions(), c.Client)
	daemonSets := must(daemon.NewDaemonSetsController(ctx, apps.DaemonSets(), apps.ControllerRevisions(), core.Pods(),
		core.Nodes(), c.Client, flowcontrol.NewBackOff(time.Second, time.Minute)))
	budgets := disruption.NewDisruptionController(ctx, core.Pods(), c.informers.Policy().V1().PodDisruptionBudgets(),
		core.ReplicationControllers(), apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(),
		c.Client, mapper, scales, discovery)
	evaluators := must(quotainstall.NewQuotaConfigurationForControllers(
		generic.ListerFuncForResourceFunc(c.informers.ForResource), c.informers))
	onlyPods := func() ([]*metav1.APIResourceList, error) {
		pods := metav1.APIResource{Name: "pods", Namespaced: true, Verbs: []string{"create", "list", "watch", "delete"}}
		return []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{pods}}}, nil
	}
	// A resync that reads stale pods undoes what admission has charged, and so lets pods in beyond the quota.
	quotas := must(resourcequota.NewController(ctx, &resourcequota.ControllerOptions{
		QuotaClient:               c.Client.CoreV1(),
		ResourceQuotaInformer:     core.ResourceQuotas(),
		ResyncPeriod:              controller.NoResyncPeriodFunc,
		ReplenishmentResyncPeriod: controller.NoResyncPeriodFunc,
		InformerFactory:           c.informers,
		InformersStarted:          informersStarted,
		DiscoveryFunc:             onlyPods,
		IgnoredResourcesFunc:      evaluators.IgnoredResources,
		Registry:                  generic.NewRegistry(evaluators.Evaluators()),
	}))
	return []func(){
		func() { deployments.Run(ctx, workers) },
		func() { replicaSets.Run(ctx, workers) },
		func() { statefulSets.Run(ctx, workers) },
		func() { daemonSets.Run(ctx, workers) },
		func() { budgets.Run(ctx, workers) },
		func() { quotas.Run(ctx, workers) },
	}
}

// scheduler is kube-scheduler with its default profile. Only its backoff is shorter.
func (c *controlPlane) scheduler(ctx context.Context) func() {
	factory := scheduler.NewInformerFactory(c.Client, 0, nil)
	noEvents := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	stock := must(scheduler.New(ctx, c.Client, factory, nil, noEvents, scheduler.WithPodMaxBackoffSeconds(1)))
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return func() { stock.Run(ctx) }
}

// followPods notes each change to a pod, and starts those that have a node.
func (c *controlPlane) followPods(ctx context.Context) {
	changed := func(obj any) {
		c.lastChange.Store(time.Now().UnixNano())
		if pod, ok := obj.(*corev1.Pod); ok && isStarting(pod) {
			go c.startPod(ctx, pod)
		}
	}
	must(c.informers.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, obj any) { changed(obj) },
		DeleteFunc: func(any) { changed(nil) },
	}))
}

func isStarting(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending
}

// startPod gives each pod a start time of its own, since kube-scheduler picks at random among victims that share one.
func (c *controlPlane) startPod(ctx context.Context, seen *corev1.Pod) {
	pods := c.Client.CoreV1().Pods(seen.Namespace)
	// It fails only for a pod that is gone, or when the test ends.
	_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(ctx, seen.Name, metav1.GetOptions{})
		if err != nil || !isStarting(pod) {
			return err
		}
		pod.Status.Phase = corev1.PodRunning
		pod.Status.StartTime = new(metav1.Unix(c.started.Add(1), 0))
		podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

// quiet is longer than the scheduler's backoff and than its polling of claims, a second each.
const quiet = 3 * time.Second

// settle waits until no pod is on its way, and none has changed for a while.
func (c *controlPlane) settle(ctx context.Context) error {
	c.lastChange.Store(time.Now().UnixNano())
	return testbed.Eventually(ctx, func(context.Context) error {
		if time.Since(time.Unix(0, c.lastChange.Load())) < quiet {
			return errors.New("pods are still changing")
		}
		for _, obj := range c.informers.Core().V1().Pods().Informer().GetStore().List() {
			pod := obj.(*corev1.Pod)
			refused := testbed.Scheduled(pod).Reason == corev1.PodReasonUnschedulable
			if pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning && !refused {
				return fmt.Errorf("pod %s/%s is on its way", pod.Namespace, pod.Name)
			}
		}
		return nil
	})
}
