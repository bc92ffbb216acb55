package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// world is a fork of the cluster, in which the simulation plays the controllers' parts.
type world struct {
	engine *engine.Engine
	// names are those of the pods made so far. They are only assumed, so the engine has no record of them.
	names   sets.Set[cluster.Key]
	drained sets.Set[string]
	uids    int
	storage storage

	warnings []string
}

func newWorld(fork *engine.Engine) *world {
	return &world{engine: fork, names: sets.New[cluster.Key](), drained: sets.New[string]()}
}

func (w *world) has(kind kinds.Kind, key cluster.Key) bool {
	return w.engine.Lookup(kind, key).Exists()
}

func (w *world) put(obj kinds.Object) { w.engine.Put(object.NewRecord(obj)) }

func (w *world) delete(record object.Record) { w.engine.Delete(record) }

// forget deletes a pod, if there is one of that name.
func (w *world) forget(key cluster.Key) {
	if record := w.engine.Lookup(kinds.Pod, key); record.Exists() {
		w.engine.Forget(record.Pod().UID)
		w.delete(record)
	}
}

func (w *world) newUID() types.UID {
	w.uids++
	return types.UID("simulated-" + strconv.Itoa(w.uids))
}

// maxWarnings keeps a cluster full of oddities from burying the result.
const maxWarnings = 20

func (w *world) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if len(w.warnings) < maxWarnings && !slices.Contains(w.warnings, text) {
		w.warnings = append(w.warnings, text)
	}
}

func byKey(a, b object.Record) int {
	return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
}

// all returns the objects of a kind, in no order.
func (w *world) all(kind kinds.Kind) []object.Record {
	return w.engine.Select(kind, func(object.Record) bool { return true })
}

// sorted returns the objects of a kind other than Pod by name, so that runs repeat.
func sorted[T kinds.Object](w *world, kind kinds.Kind) []T {
	records := w.all(kind)
	slices.SortFunc(records, byKey)
	objects := make([]T, len(records))
	for i, record := range records {
		objects[i] = object.As[T](record)
	}
	return objects
}

// pods returns the records of the pods for which test holds, by name.
func (w *world) pods(test func(*object.Pod) bool) []object.Record {
	records := w.engine.Select(kinds.Pod, func(record object.Record) bool { return test(record.Pod()) })
	slices.SortFunc(records, byKey)
	return records
}
