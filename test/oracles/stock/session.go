package stock

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"github.com/berth-sched/berth/test/oracles/wire"
)

// session is one configuration's frameworks over one cluster.
type session struct {
	ctx  context.Context
	stop context.CancelFunc

	profiles  map[string]*profile
	informers map[wire.Kind]*informer
	snapshot  *schedulercache.Snapshot
	nominees  Nominees
	cycles    []*cycle
}

type profile struct {
	framework.Framework
	// binding has no plugin if the profile has no VolumeBinding.
	binding guardedBinding
}

// noClient satisfies constructors; nothing calls it.
var noClient = kubernetes.New(nil)

func newSession(request wire.Open, versionOptions Options) (*session, error) {
	// Not strictly, since the configuration lists the extension points of later versions, with nothing in them.
	decoded, kind, err := serializer.NewCodecFactory(scheme.Scheme).UniversalDecoder().Decode(request.Config, nil, nil)
	if err != nil {
		return nil, err
	}
	cfg := decoded.(*config.KubeSchedulerConfiguration)
	cfg.APIVersion = kind.GroupVersion().String()
	if err := validation.ValidateKubeSchedulerConfiguration(cfg); err != nil {
		return nil, err
	}

	factory := informers.NewSharedInformerFactory(noClient, 0)
	s := &session{
		profiles:  map[string]*profile{},
		informers: newInformers(factory, request.Kinds),
		snapshot:  schedulercache.NewEmptySnapshot(),
		nominees:  Nominees{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	resources := factory.Resource().V1()
	claims := assumecache.NewAssumeCache(klog.Background(), resources.ResourceClaims().Informer(), "ResourceClaim", "", nil)
	slices := must(tracker.StartTracker(s.ctx, tracker.Options{SliceInformer: resources.ResourceSlices()}))
	options := append(versionOptions(s.nominees, factory.Storage().V1().CSINodes().Lister()),
		frameworkruntime.WithClientSet(noClient),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSnapshotSharedLister(s.snapshot),
		frameworkruntime.WithSharedDRAManager(dynamicresources.NewDRAManager(s.ctx, claims, slices, factory)),
		frameworkruntime.WithParallelism(1),
	)
	for _, spec := range cfg.Profiles {
		p := &profile{}
		registry := plugins.NewInTreeRegistry()
		registry[volumebinding.Name] = guard(registry[volumebinding.Name], &p.binding)
		p.Framework, err = frameworkruntime.NewFramework(s.ctx, registry, &spec, options...)
		if err != nil {
			s.stop()
			return nil, fmt.Errorf("profile %s: %w", spec.SchedulerName, err)
		}
		s.profiles[spec.SchedulerName] = p
	}
	return s, nil
}

// Load replaces a session's cluster.
func (o *Oracle) Load(request wire.Load, _ *wire.None) error {
	s := o.session(request.Session)
	s.cycles = nil
	for kind, informer := range s.informers {
		informer.replace(request.Objects[kind])
	}
	clear(s.nominees)
	for _, pod := range decodeAll(&corev1.Pod{}, request.Nominees) {
		node := pod.Status.NominatedNodeName
		s.nominees[node] = append(s.nominees[node], must(framework.NewPodInfo(pod)))
	}
	placed := decodeAll(&corev1.Pod{}, request.Placed)
	*s.snapshot = *schedulercache.NewSnapshot(placed, decodeAll(&corev1.Node{}, request.Nodes))
	return nil
}

// message is an object that can be read from protobuf.
type message interface {
	runtime.Object
	Unmarshal([]byte) error
}

// decode returns an object of the same type as empty.
func decode[T message](empty T, data wire.Object) T {
	object := empty.DeepCopyObject().(T)
	return must(object, object.Unmarshal(data))
}

func decodeAll[T message](empty T, encoded []wire.Object) []T {
	objects := make([]T, len(encoded))
	for i, data := range encoded {
		objects[i] = decode(empty, data)
	}
	return objects
}
