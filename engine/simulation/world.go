package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/admission"
	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// world is a fork of the cluster, set up for a request. Each run starts from it, and is undone afterwards.
type world struct {
	engine    *engine.Engine
	admission *admission.Chain
	pods      podIndex
	storage   storage

	// models has each one that has been read. The trials of a search share it.
	models map[modelKey]*model
	// added holds copies, and the manifests' new nodes.
	added   []addedNode
	drained sets.Set[string]
	removed map[string]*corev1.Node
	// remaining is for remainingNodes.
	remaining []string

	updates []*update
	// daemons are the DaemonSets that are not among the manifests, if nodes are added.
	daemons []*daemon
	// shortfalls take part in all runs but the usual one.
	shortfalls []shortfall

	// undoLog has a step for each change to an object since the setup.
	undoLog []func()
	// setupLog has those of the setup.
	setupLog []func()
	uids     int

	// sampling says how many other orders are tried.
	sampling sampling

	unjudged []Unjudged
	// kindGaps count only if pods are placed whose rules read the kind.
	kindGaps []Unjudged
	warnings []string
}

func newWorld(fork *engine.Engine) *world {
	return &world{
		engine:   fork,
		models:   map[modelKey]*model{},
		drained:  sets.New[string](),
		removed:  map[string]*corev1.Node{},
		sampling: sampling{budget: workBudget},
	}
}

// branch returns a world for one trial on a base. It must be discarded before the next one starts.
func (w *world) branch() *world {
	branch := *w
	branch.admission = w.admission.Clone()
	branch.added = slices.Clip(w.added)
	branch.drained = sets.New[string]()
	branch.removed = map[string]*corev1.Node{}
	branch.setupLog = nil
	branch.unjudged = slices.Clip(w.unjudged)
	branch.warnings = slices.Clip(w.warnings)
	return &branch
}

// keepChanges makes the changes so far part of the setup.
func (w *world) keepChanges() {
	w.setupLog = append(w.setupLog, w.undoLog...)
	w.undoLog = nil
}

// discard takes back the last run, and the setup.
func (w *world) discard() {
	w.undoLog = slices.Concat(w.setupLog, w.undoLog)
	w.setupLog = nil
	w.undo()
}

func (w *world) has(kind kinds.Kind, key cluster.Key) bool {
	return w.engine.Store().Lookup(kind, key).Exists()
}

// lookup returns an object of a kind other than Pod, or nil.
func lookup[T kinds.Object](w *world, kind kinds.Kind, namespace, name string) T {
	return object.As[T](w.engine.Store().Lookup(kind, cluster.Key{Namespace: namespace, Name: name}))
}

// stored returns the cluster's object for a workload, or nil.
func (w *world) stored(ref Ref) kinds.Object {
	return w.engine.Store().Lookup(kinds.Kind(ref.Kind), cluster.Key{Namespace: ref.Namespace, Name: ref.Name}).Object()
}

func (w *world) put(obj kinds.Object) {
	record := object.NewRecord(obj)
	previous := w.engine.Store().Lookup(record.Kind(), record.Key())
	w.engine.Put(record)
	if previous.Exists() {
		w.undoLog = append(w.undoLog, func() { w.engine.Put(previous) })
	} else {
		w.undoLog = append(w.undoLog, func() { w.engine.Delete(record) })
	}
}

func (w *world) delete(kind kinds.Kind, key cluster.Key) {
	if record := w.engine.Store().Lookup(kind, key); record.Exists() {
		w.engine.Delete(record)
		w.undoLog = append(w.undoLog, func() { w.engine.Put(record) })
	}
}

// undo takes back a run.
func (w *world) undo() {
	w.engine.Simulator().Release()
	for _, step := range slices.Backward(w.undoLog) {
		step()
	}
	w.undoLog = nil
	w.storage.unbound = nil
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

// cannotJudge notes a gap in the verdict, once for each cause and object.
func (w *world) cannotJudge(gap Unjudged) {
	same := func(other Unjudged) bool { return other.Cause == gap.Cause && other.Object == gap.Object }
	if !slices.ContainsFunc(w.unjudged, same) {
		w.unjudged = append(w.unjudged, gap)
	}
}

func compareKeys(a, b cluster.Key) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func byKey(a, b object.Record) int { return compareKeys(a.Key(), b.Key()) }

// sortedWhere returns the objects of a kind other than Pod for which test holds, by name, so that runs repeat.
func sortedWhere[T kinds.Object](w *world, kind kinds.Kind, test func(T) bool) []T {
	records := w.engine.Store().Select(kind, func(record object.Record) bool { return test(object.As[T](record)) })
	slices.SortFunc(records, byKey)
	objects := make([]T, len(records))
	for i, record := range records {
		objects[i] = object.As[T](record)
	}
	return objects
}

func sorted[T kinds.Object](w *world, kind kinds.Kind) []T {
	return sortedWhere(w, kind, func(T) bool { return true })
}
