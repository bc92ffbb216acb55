package stock

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/test/oracles/wire"
)

// informer never runs. replace fills its store and calls its handlers, so nothing is ever waited for.
type informer struct {
	cache.SharedIndexInformer
	empty    message
	handlers []cache.ResourceEventHandler
	// position holds each object's place in the order in which it is listed.
	position map[any]int
}

// newInformers leaves out the kinds that this version of Kubernetes lacks.
func newInformers(factory informers.SharedInformerFactory, kinds []wire.Kind) map[wire.Kind]*informer {
	byKind := map[wire.Kind]*informer{}
	for _, kind := range kinds {
		empty, err := scheme.Scheme.New(schema.GroupVersionKind(kind))
		if err != nil {
			continue
		}
		indexers := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
		byKind[kind] = &informer{
			SharedIndexInformer: cache.NewSharedIndexInformer(&cache.ListWatch{}, empty, 0, indexers),
			empty:               empty.(message),
			position:            map[any]int{},
		}
		factory.InformerFor(empty, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
			return byKind[kind]
		})
	}
	return byKind
}

func (i *informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.handlers = append(i.handlers, handler)
	return i.SharedIndexInformer.AddEventHandler(handler)
}

func (i *informer) replace(encoded []wire.Object) {
	gone := i.GetStore().List()
	clear(i.position)
	var objects []any
	for at, object := range decodeAll(i.empty, encoded) {
		i.position[object] = at
		objects = append(objects, object)
	}
	if err := i.GetStore().Replace(objects, ""); err != nil {
		panic(err)
	}
	for _, handler := range i.handlers {
		for _, object := range gone {
			handler.OnDelete(object)
		}
		for _, object := range objects {
			handler.OnAdd(object, false)
		}
	}
}

func (i *informer) GetIndexer() cache.Indexer {
	return orderedIndexer{i.SharedIndexInformer.GetIndexer(), i.position}
}

type orderedIndexer struct {
	cache.Indexer
	position map[any]int
}

func (i orderedIndexer) List() []any { return i.inOrder(i.Indexer.List()) }

func (i orderedIndexer) ByIndex(index, value string) ([]any, error) {
	objects, err := i.Indexer.ByIndex(index, value)
	return i.inOrder(objects), err
}

func (i orderedIndexer) inOrder(objects []any) []any {
	slices.SortFunc(objects, func(a, b any) int { return i.position[a] - i.position[b] })
	return objects
}
