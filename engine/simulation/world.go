package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/internal/kinds"
)

// world is a copy of the cluster, in which the simulation plays the controllers' parts.
type world struct {
	engine  *engine.Engine
	objects map[kinds.Kind]map[cluster.Key]cluster.Record
	// names are those of the pods made so far, which are assumed and so not among objects.
	names   sets.Set[cluster.Key]
	drained sets.Set[string]
	uids    int
	storage storage

	warnings []string
}

func newWorld(live *engine.Engine) *world {
	w := &world{
		engine: live.Fork(), objects: map[kinds.Kind]map[cluster.Key]cluster.Record{},
		names: sets.New[cluster.Key](), drained: sets.New[string](),
	}
	counts := w.engine.Stats().Objects
	for _, info := range kinds.All {
		w.objects[info.Kind] = make(map[cluster.Key]cluster.Record, counts[info.Kind])
	}
	for _, record := range w.engine.Records() {
		w.objects[record.Kind()][record.Key()] = record
	}
	return w
}

func (w *world) has(kind kinds.Kind, key cluster.Key) bool { return w.objects[kind][key].Exists() }

func (w *world) put(object kinds.Object) {
	record := cluster.NewRecord(object)
	w.objects[record.Kind()][record.Key()] = record
	w.engine.Put(record)
}

func (w *world) delete(record cluster.Record) {
	delete(w.objects[record.Kind()], record.Key())
	w.engine.Delete(record)
}

// forget deletes a pod, if there is one of that name.
func (w *world) forget(key cluster.Key) {
	if record := w.objects[kinds.Pod][key]; record.Exists() {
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
	if text := fmt.Sprintf(format, args...); len(w.warnings) < maxWarnings && !slices.Contains(w.warnings, text) {
		w.warnings = append(w.warnings, text)
	}
}

func byKey(a, b cluster.Record) int {
	return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
}

// sorted returns the objects of a kind other than Pod by name, so that runs repeat.
func sorted[T kinds.Object](w *world, kind kinds.Kind) []T {
	var objects []T
	for _, record := range slices.SortedFunc(maps.Values(w.objects[kind]), byKey) {
		objects = append(objects, cluster.As[T](record))
	}
	return objects
}

// pods returns the records of the pods for which test holds, by name.
func (w *world) pods(test func(*cluster.Pod) bool) []cluster.Record {
	var records []cluster.Record
	for _, record := range w.objects[kinds.Pod] {
		if pod := record.Pod(); pod != nil && test(pod) {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, byKey)
	return records
}
