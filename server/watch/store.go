package watch

import (
	"fmt"

	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// store is a reflector's store that keeps nothing: every change goes straight
// into the engine. So no second copy of the cluster exists, and no queue in
// which a version could be announced before it is applied.
type store struct{ *kindReflector }

var (
	_ cache.TransformingStore      = store{}
	_ cache.ReflectorBookmarkStore = store{}
)

func (s store) Add(obj any) error    { return s.apply(obj, false) }
func (s store) Update(obj any) error { return s.apply(obj, false) }
func (s store) Delete(obj any) error { return s.apply(obj, true) }
func (s store) Resync() error        { return nil }

func (s store) apply(obj any, deleted bool) error {
	record, err := recordOf(obj)
	if err != nil {
		return err
	}
	if deleted {
		s.watcher.engine.Delete(record)
	} else {
		s.watcher.engine.Put(record)
	}
	s.status.eventApplied()
	if onEvent := s.watcher.options.OnEvent; onEvent != nil {
		onEvent(record, deleted)
	}
	return nil
}

func (s store) Replace(objs []any, version string) error {
	if err := checkVersion(version, s.appliedVersion()); err != nil && s.listed {
		s.watcher.restart(err)
		return err
	}
	records := make([]engine.Record, len(objs))
	for i, obj := range objs {
		record, err := recordOf(obj)
		if err != nil {
			return err
		}
		records[i] = record
	}
	s.watcher.engine.Store().Replace(s.client.Kind, records, version)
	s.listed = true
	s.status.listApplied()
	if onList := s.watcher.options.OnList; onList != nil {
		onList(s.client.Kind)
	}
	return nil
}

func (s store) Bookmark(version string) error {
	s.watcher.engine.Store().Bookmark(s.client.Kind, version)
	s.status.eventApplied()
	return nil
}

// Transformer cuts down the objects of a streamed list as they arrive.
func (s store) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return recordOf(obj) }
}

func recordOf(obj any) (record engine.Record, err error) {
	switch obj := obj.(type) {
	case engine.Record:
		return obj, nil
	case kinds.Object:
		return engine.NewRecord(obj), nil
	default:
		return record, fmt.Errorf("%T is not a Kubernetes object", obj)
	}
}
