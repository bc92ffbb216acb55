package parity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	stockplugins "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/berth-sched/berth/internal/kinds"
)

// oracle is kube-scheduler's plugins in kube-scheduler's framework. No informer
// runs: load fills their stores, so nothing is ever waited for.
type oracle struct {
	ctx       context.Context
	profiles  map[string]*stockProfile
	stores    map[kinds.Kind]cache.Indexer
	snapshot  *schedulercache.Snapshot
	nominator *nominator
	devices   *stockDevices
}

type stockProfile struct {
	framework.Framework
	// binding is nil if the profile has no VolumeBinding.
	binding *guardedBinding
}

// noClient satisfies constructors; nothing calls it.
var noClient = kubernetes.New(nil)

var noDevices = sync.OnceValue(func() fwk.SharedDRAManager {
	ctx := context.Background()
	factory := informers.NewSharedInformerFactory(noClient, 0)
	resources := factory.Resource().V1()
	claims := assumecache.NewAssumeCache(klog.Background(), resources.ResourceClaims().Informer(), "ResourceClaim", "", nil)
	return dynamicresources.NewDRAManager(
		ctx,
		claims,
		must(tracker.StartTracker(ctx, tracker.Options{SliceInformer: resources.ResourceSlices()})),
		factory,
	)
})

// newOracle defaults and validates the configuration as kube-scheduler does with its file.
func newOracle(ctx context.Context, written *configv1.KubeSchedulerConfiguration) (*oracle, error) {
	metrics.Register()
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDecoder(), must(json.Marshal(written)))
	if err != nil {
		return nil, err
	}
	cfg := decoded.(*config.KubeSchedulerConfiguration)
	cfg.APIVersion = written.APIVersion
	if err := validation.ValidateKubeSchedulerConfiguration(cfg); err != nil {
		return nil, err
	}

	o := &oracle{
		ctx:       ctx,
		profiles:  map[string]*stockProfile{},
		stores:    map[kinds.Kind]cache.Indexer{},
		snapshot:  schedulercache.NewEmptySnapshot(),
		nominator: &nominator{},
		devices:   &stockDevices{SharedDRAManager: noDevices()},
	}
	factory := informers.NewSharedInformerFactory(noClient, 0)
	for _, info := range kinds.All {
		o.stores[info.Kind] = factory.InformerFor(
			info.New(),
			func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
				return orderedInformer{
					cache.NewSharedIndexInformer(
						&cache.ListWatch{},
						info.New(),
						0,
						cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
					),
				}
			},
		).GetIndexer()
	}
	for _, profile := range cfg.Profiles {
		built := &stockProfile{}
		registry := stockplugins.NewInTreeRegistry()
		newBinding := registry[volumebinding.Name]
		registry[volumebinding.Name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			plugin, err := newBinding(ctx, args, handle)
			if err != nil {
				return nil, err
			}
			built.binding = &guardedBinding{VolumeBinding: plugin.(*volumebinding.VolumeBinding)}
			return built.binding, nil
		}
		built.Framework, err = frameworkruntime.NewFramework(
			ctx,
			registry,
			&profile,
			frameworkruntime.WithClientSet(noClient),
			frameworkruntime.WithInformerFactory(factory),
			frameworkruntime.WithSnapshotSharedLister(o.snapshot),
			frameworkruntime.WithMutableSnapshotLister(o.snapshot),
			frameworkruntime.WithSharedCSIManager(
				nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister()),
			),
			frameworkruntime.WithSharedDRAManager(o.devices),
			frameworkruntime.WithPodNominator(o.nominator),
			frameworkruntime.WithParallelism(1),
		)
		if err != nil {
			return nil, fmt.Errorf("profile %s: %w", profile.SchedulerName, err)
		}
		o.profiles[profile.SchedulerName] = built
	}
	return o, nil
}

// load replaces everything that the oracle knows.
func (o *oracle) load(w *world) {
	byKind := map[kinds.Kind][]any{}
	for _, object := range w.objects {
		byKind[kindOf(object)] = append(byKind[kindOf(object)], object)
	}
	for kind, store := range o.stores {
		if err := store.Replace(byKind[kind], ""); err != nil {
			panic(err)
		}
	}

	o.devices.load(o.ctx, w)

	nodes := all[*corev1.Node](w)
	var placed []*corev1.Pod
	o.nominator.byNode = map[string][]fwk.PodInfo{}
	for _, pod := range all[*corev1.Pod](w) {
		pod := asIfOwner(w, pod)
		nominated := pod.Status.NominatedNodeName
		// The scheduler's cache keeps the pods of absent nodes out of its snapshots.
		if slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName }) {
			placed = append(placed, pod)
		} else if pod.Spec.NodeName == "" && nominated != "" && pod.Spec.SchedulerName != otherScheduler {
			o.nominator.byNode[nominated] = append(o.nominator.byNode[nominated], must(framework.NewPodInfo(pod)))
		}
	}
	*o.snapshot = *schedulercache.NewSnapshot(placed, nodes)
	o.agreeOnImageSizes()
}

// asIfOwner has a pod on a node mount by name an ephemeral claim that it does
// not own. Stock would abandon every other pod's cycle over it; Berth counts the claim.
func asIfOwner(w *world, pod *corev1.Pod) *corev1.Pod {
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil {
			continue
		}
		claim, exists := find[*corev1.PersistentVolumeClaim](w, pod.Namespace, ephemeral.VolumeClaimName(pod, &v))
		if exists && ephemeral.VolumeIsForPod(pod, claim) != nil {
			pod = pod.DeepCopy()
			pod.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}
		}
	}
	return pod
}

// agreeOnImageSizes stands in for the scheduler's cache, which keeps the size
// from whichever node reported an image first. Here that is the largest, as in Berth.
func (o *oracle) agreeOnImageSizes() {
	nodes := must(o.snapshot.List())
	largest := map[string]int64{}
	for _, node := range nodes {
		for name, image := range node.GetImageStates() {
			largest[name] = max(largest[name], image.Size)
		}
	}
	for _, node := range nodes {
		for name, image := range node.GetImageStates() {
			image.Size = largest[name]
		}
	}
}

// nominator has the one method that filtering calls.
type nominator struct {
	fwk.PodNominator
	byNode map[string][]fwk.PodInfo
}

func (n *nominator) NominatedPodsForNode(node string) []fwk.PodInfo { return n.byNode[node] }

// guardedBinding survives the panic of stock's score on a pool without a
// capacity figure, or on a claim whose class is only in the beta annotation.
type guardedBinding struct {
	*volumebinding.VolumeBinding
	panicked bool
}

func (b *guardedBinding) Score(
	ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
) (int64, *fwk.Status) {
	defer func() { b.panicked = recover() != nil || b.panicked }()
	return b.VolumeBinding.Score(ctx, state, pod, node)
}

// orderedInformer lists its objects in a fixed order. Stock takes the first of
// equal volumes and the first pool that suffices, in whatever order a map yields
// them. Showing it the order that Berth prefers gives one of its own possible
// answers, and one that can be compared exactly.
type orderedInformer struct{ cache.SharedIndexInformer }

func (i orderedInformer) GetIndexer() cache.Indexer {
	return orderedIndexer{i.SharedIndexInformer.GetIndexer()}
}

type orderedIndexer struct{ cache.Indexer }

func (i orderedIndexer) List() []any { return inPreferredOrder(i.Indexer.List()) }

func (i orderedIndexer) ByIndex(index, value string) ([]any, error) {
	objects, err := i.Indexer.ByIndex(index, value)
	return inPreferredOrder(objects), err
}

// inPreferredOrder sorts pools by size, largest first, and the rest by name.
func inPreferredOrder(objects []any) []any {
	slices.SortFunc(objects, func(x, y any) int {
		a, b := x.(kinds.Object), y.(kinds.Object)
		return cmp.Or(cmp.Compare(poolSize(b), poolSize(a)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}

func poolSize(object kinds.Object) int64 {
	if pool, ok := object.(*storagev1.CSIStorageCapacity); ok {
		return cmp.Or(pool.Capacity, pool.MaximumVolumeSize, &resource.Quantity{}).Value()
	}
	return 0
}
