package chaos

import (
	"context"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/test/testbed"
)

// recorder writes the history of the default namespace from watches of its own,
// which no fault touches.
type recorder struct {
	client kubernetes.Interface
	// stop returns once the watches write no more.
	stop func()

	mu      sync.Mutex
	history history
	gap     error
}

func startRecorder(ctx context.Context, client kubernetes.Interface) (*recorder, error) {
	r := &recorder{client: client}
	return r, r.start(ctx, newHistory())
}

// start goes on from a history that was complete for the cluster as it is now.
func (r *recorder) start(ctx context.Context, past history) error {
	r.update(func(h *history) { *h = past.clone() })
	factory := informers.NewSharedInformerFactoryWithOptions(r.client, 0, informers.WithNamespace(metav1.NamespaceDefault))
	core := factory.Core().V1()
	err := errors.Join(
		record(r, core.Pods().Informer(), r.history.pods.see),
		record(r, core.Nodes().Informer(), r.history.nodes.see),
		record(r, core.PersistentVolumes().Informer(), r.history.seeVolume),
		record(r, core.PersistentVolumeClaims().Informer(), r.history.claims.see),
		record(r, factory.Resource().V1().ResourceClaims().Informer(), r.history.seeResourceClaim),
	)
	ctx, cancel := context.WithCancel(ctx)
	r.stop = func() {
		cancel()
		factory.Shutdown()
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return err
}

func record[T metav1.Object](r *recorder, informer cache.SharedInformer, see func(object T, deleted bool)) error {
	handle := func(event any, deleted bool) {
		r.update(func(*history) {
			if object, ok := event.(T); ok {
				see(object, deleted)
			} else {
				r.gap = errors.New("the test's own watch missed events")
			}
		})
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { handle(added, false) },
		UpdateFunc: func(_, updated any) { handle(updated, false) },
		DeleteFunc: func(deleted any) { handle(deleted, true) },
	})
	return err
}

func (r *recorder) update(change func(*history)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history)
}

// soFar returns a copy of the history, which may be a moment behind.
func (r *recorder) soFar() history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history.clone()
}

// completeWith returns the history if it passes check and the cluster has not moved past it.
func (r *recorder) completeWith(ctx context.Context, check func(history) error) (history, error) {
	h := r.soFar()
	if err := check(h); err != nil {
		return h, err
	}
	core := r.client.CoreV1()
	all := metav1.ListOptions{}
	err := errors.Join(
		h.pods.matches(core.Pods(metav1.NamespaceDefault).List(ctx, all)),
		h.nodes.matches(core.Nodes().List(ctx, all)),
		h.volumes.matches(core.PersistentVolumes().List(ctx, all)),
		h.claims.matches(core.PersistentVolumeClaims(metav1.NamespaceDefault).List(ctx, all)),
		h.resourceClaims.matches(r.client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(ctx, all)),
	)
	r.mu.Lock()
	defer r.mu.Unlock()
	return h, errors.Join(err, r.gap)
}

// awaitComplete waits for the history of a cluster that has stopped changing.
func (r *recorder) awaitComplete(ctx context.Context) (h history, err error) {
	err = testbed.Eventually(ctx, func(ctx context.Context) (err error) {
		h, err = r.completeWith(ctx, func(history) error { return nil })
		return err
	})
	return h, err
}
