package clientshim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server"
)

// inProcessCluster stands in for an API server, which is too slow to build and run under the
// race detector. It versions each write, and passes it to the scheduler's informers and to a real service.
type inProcessCluster struct {
	*fake.Clientset
	service *server.Service

	mu       sync.Mutex
	version  int
	bindings int
}

func newInProcessCluster(t *testing.T) *inProcessCluster {
	service, err := server.New(server.Source{}, server.Config{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	c := &inProcessCluster{Clientset: fake.NewClientset(), service: service}
	c.PrependReactor("patch", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
	c.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, c.bind(action.(clienttesting.CreateAction).GetObject().(*corev1.Binding))
	})
	return c
}

func (c *inProcessCluster) put(object kinds.Object) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	object.SetResourceVersion(strconv.Itoa(c.version))
	c.service.Engine().Put(engine.NewRecord(object))
	kind, _ := kinds.Of(object)
	info, _ := kinds.Lookup(kind)
	if c.Tracker().Update(info.Resource, object, object.GetNamespace()) == nil {
		return nil
	}
	return c.Tracker().Create(info.Resource, object, object.GetNamespace())
}

// bind fails one binding in seven.
func (c *inProcessCluster) bind(binding *corev1.Binding) error {
	c.mu.Lock()
	c.bindings++
	fail := c.bindings%7 == 0
	c.mu.Unlock()
	if fail {
		return errors.New("refused by the test")
	}
	stored, err := c.Tracker().Get(corev1.SchemeGroupVersion.WithResource("pods"), binding.Namespace, binding.Name)
	if err != nil {
		return err
	}
	pod := stored.(*corev1.Pod)
	pod.Spec.NodeName = binding.Target.Name
	return c.put(pod)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// schedule runs the service and a scheduler until the test ends. prepare gets the shim before its first cycle.
func (c *inProcessCluster) schedule(t *testing.T, mode Mode, prepare func(*Shim)) (context.Context, *Shim) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), logr.Discard()), 2*time.Minute)
	t.Cleanup(cancel)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	must(t, err)
	running.Go(func() { _ = c.service.Serve(ctx, listener) })

	shim, err := New(nil, Options{Endpoints: []string{listener.Addr().String()}, Mode: mode, Timeout: time.Minute})
	must(t, err)
	informers := scheduler.NewInformerFactory(c, 0, nil)
	sched, err := scheduler.New(ctx, c, informers, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		SchedulerOptions(shim.Configuration(), frameworkruntime.Registry{Name: shim.Factory})...)
	must(t, err)
	must(t, shim.Attach(ctx, sched))
	prepare(shim)
	informers.Start(ctx.Done())
	must(t, sched.WaitForHandlersSync(ctx))
	must(t, shim.Ready(ctx))
	running.Go(func() { sched.Run(ctx) })
	return ctx, shim
}

// Pods are rejected, woken by new nodes and by failed bindings, and placed in batches, all at once.
func TestShimFillsAGrowingCluster(t *testing.T) {
	const nodes, podsPerNode = 5, 8
	for _, mode := range []Mode{Enforce, Shadow} {
		t.Run(string(mode), func(t *testing.T) {
			cluster := newInProcessCluster(t)
			ctx, shim := cluster.schedule(t, mode, func(*Shim) {})

			addNode := func(i int) {
				room := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(podsPerNode, resource.DecimalSI)}
				must(t, cluster.put(&corev1.Node{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}, Status: corev1.NodeStatus{Allocatable: room},
				}))
			}
			addNode(0)
			for i := range nodes * podsPerNode {
				pod := podAt(fmt.Sprint("pod-", i), "")
				pod.Spec.SchedulerName = corev1.DefaultSchedulerName
				must(t, cluster.put(pod))
			}
			for count := 1; count <= nodes; count++ {
				must(t, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
					bound := cluster.service.Engine().Store().Select(kinds.Pod, func(r engine.Record) bool { return r.Pod().NodeName != "" })
					if len(bound) > count*podsPerNode {
						return false, fmt.Errorf("%d nodes hold %d pods", count, len(bound))
					}
					return len(bound) == count*podsPerNode, nil
				}))
				addNode(count)
			}

			cycles := shim.Cycles()
			decided := cycles.Service
			if mode == Shadow {
				decided = cycles.Standby[string(shadowMode)]
			}
			// The service may see a new node before the scheduler does.
			delete(cycles.Standby, string(overruled))
			delete(cycles.Standby, string(shadowMode))
			if decided < nodes*podsPerNode || len(cycles.Standby) > 0 {
				t.Errorf("Got %+v", shim.Cycles())
			}
		})
	}
}
