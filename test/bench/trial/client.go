package trial

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedresourcev1 "k8s.io/client-go/kubernetes/typed/resource/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/berth-sched/berth/test/bench/workload"
)

// stillClient shows a cluster that never changes. It has no object tracker and
// keeps the writes of a run out of the fake's action log: both copy objects
// under one lock, which would cost more than a fast cycle.
type stillClient struct {
	*fake.Clientset
	evicted *evictions
}

func newStillClient(c *workload.Cluster) stillClient {
	byKind := map[schema.GroupVersionKind][]runtime.Object{}
	for _, object := range c.Objects() {
		kind := object.GetObjectKind().GroupVersionKind()
		byKind[kind] = append(byKind[kind], object)
	}
	client := &fake.Clientset{}
	client.AddReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		kind := action.(clienttesting.ListActionImpl).Kind
		list, err := scheme.Scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err != nil {
			return true, nil, err
		}
		return true, list, meta.SetList(list, byKind[kind])
	})
	client.AddWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) {
		return true, watch.NewFake(), nil
	})
	return stillClient{client, &evictions{}}
}

// release drops the listed objects, so that the heap holds only what the
// scheduler keeps. Call it once the informers have synced.
func (c stillClient) release() {
	c.Lock()
	defer c.Unlock()
	c.ReactionChain = nil
}

func (c stillClient) CoreV1() typedcorev1.CoreV1Interface {
	return stillCore{c.Clientset.CoreV1(), c.evicted}
}

type stillCore struct {
	typedcorev1.CoreV1Interface
	evicted *evictions
}

func (c stillCore) Pods(namespace string) typedcorev1.PodInterface {
	return stillPods{c.CoreV1Interface.Pods(namespace), c.evicted}
}

func (c stillCore) PersistentVolumes() typedcorev1.PersistentVolumeInterface {
	return stalledVolumes{c.CoreV1Interface.PersistentVolumes()}
}

func (c stillCore) PersistentVolumeClaims(namespace string) typedcorev1.PersistentVolumeClaimInterface {
	return stalledClaims{c.CoreV1Interface.PersistentVolumeClaims(namespace)}
}

// stillPods only notes evictions, as if each victim were slow to exit.
type stillPods struct {
	typedcorev1.PodInterface
	evicted *evictions
}

func (stillPods) Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (*corev1.Pod, error) {
	return &corev1.Pod{}, nil
}

func (p stillPods) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	p.evicted.add(name)
	return nil
}

// stalledVolumes and stalledClaims never answer a write. PreBind then sleeps
// until the run ends, and the pod's volumes stay assumed.
type stalledVolumes struct {
	typedcorev1.PersistentVolumeInterface
}

func (stalledVolumes) Update(
	ctx context.Context, _ *corev1.PersistentVolume, _ metav1.UpdateOptions,
) (*corev1.PersistentVolume, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

type stalledClaims struct {
	typedcorev1.PersistentVolumeClaimInterface
}

func (stalledClaims) Update(
	ctx context.Context, _ *corev1.PersistentVolumeClaim, _ metav1.UpdateOptions,
) (*corev1.PersistentVolumeClaim, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (c stillClient) ResourceV1() typedresourcev1.ResourceV1Interface {
	return stillResources{c.Clientset.ResourceV1()}
}

type stillResources struct {
	typedresourcev1.ResourceV1Interface
}

func (r stillResources) ResourceClaims(namespace string) typedresourcev1.ResourceClaimInterface {
	return stalledResourceClaims{r.ResourceV1Interface.ResourceClaims(namespace)}
}

// stalledResourceClaims never answers the write of a finalizer, so the pod's allocation stays pending.
type stalledResourceClaims struct {
	typedresourcev1.ResourceClaimInterface
}

func (stalledResourceClaims) Update(
	ctx context.Context, _ *resourcev1.ResourceClaim, _ metav1.UpdateOptions,
) (*resourcev1.ResourceClaim, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
