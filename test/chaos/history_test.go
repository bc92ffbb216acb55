package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// version is a resourceVersion. One etcd holds every kind, so all of them compare.
type version int64

const never version = math.MaxInt64

func (v version) String() string {
	if v == never {
		return "never"
	}
	return strconv.FormatInt(int64(v), 10)
}

// clock matches the times in the binaries' logs.
const clock = "15:04:05.000"

func versionOf(object metav1.Object) version {
	v, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // The API server wrote it.
	return version(v)
}

// life is an object as last seen, and when it came and went.
type life[T metav1.Object] struct {
	object T
	// left is when its deletion began, and bound when a pod got its node.
	created, bound, left version
	// These are when the test heard of it, for what has no version.
	createdAt, boundAt time.Time
}

type podLife = life[*corev1.Pod]

// lives holds one kind by name. No name is used twice.
type lives[T metav1.Object] map[string]life[T]

func (l lives[T]) see(object T, deleted bool) {
	now := versionOf(object)
	entry, known := l[object.GetName()]
	if !known {
		entry = life[T]{created: now, bound: never, left: never, createdAt: time.Now()}
	}
	entry.object = object
	if pod, ok := metav1.Object(object).(*corev1.Pod); ok && pod.Spec.NodeName != "" && entry.bound == never {
		entry.bound, entry.boundAt = now, time.Now()
	}
	if deleted || object.GetDeletionTimestamp() != nil {
		entry.left = min(entry.left, now)
	}
	l[object.GetName()] = entry
}

// present lists the objects that exist now, by name.
func (l lives[T]) present() (objects []T) {
	var names []string
	for name, entry := range l {
		if entry.left == never {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		objects = append(objects, l[name].object)
	}
	return objects
}

func (l lives[T]) has(name string) bool { return l[name].left == never }

// matches fails unless l holds exactly the listed objects.
func (l lives[T]) matches(list runtime.Object, err error) error {
	if err != nil {
		return err
	}
	if listed, held := meta.LenList(list), len(l.present()); listed != held {
		return fmt.Errorf("the history has %d objects where the %T has %d", held, list, listed)
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		if object := item.(T); !l.has(object.GetName()) || versionOf(l[object.GetName()].object) != versionOf(object) {
			return fmt.Errorf("the history is behind on %s", object.GetName())
		}
		return nil
	})
}

// attempt is a scheduler's request to bind a pod, whatever came of it.
type attempt struct {
	pod, node  string
	start, end time.Time
}

// history is all that has happened in the cluster.
type history struct {
	pods    lives[*corev1.Pod]
	nodes   lives[*corev1.Node]
	volumes lives[*corev1.PersistentVolume]
	claims  lives[*corev1.PersistentVolumeClaim]
	// promised lists, by volume, every claim that it was ever reserved for.
	promised map[string][]string

	attempts     []attempt
	leaderDeaths []time.Time
}

func newHistory() history {
	return history{
		pods: lives[*corev1.Pod]{}, nodes: lives[*corev1.Node]{},
		volumes: lives[*corev1.PersistentVolume]{}, claims: lives[*corev1.PersistentVolumeClaim]{},
		promised: map[string][]string{},
	}
}

func (h *history) seeVolume(volume *corev1.PersistentVolume, deleted bool) {
	h.volumes.see(volume, deleted)
	if ref := volume.Spec.ClaimRef; ref != nil && !slices.Contains(h.promised[volume.Name], ref.Name) {
		h.promised[volume.Name] = append(h.promised[volume.Name], ref.Name)
	}
}

// String lists the pods and the attempts to bind them, to explain a failure.
func (h history) String() string {
	var text strings.Builder
	for _, p := range slices.SortedFunc(maps.Values(h.pods), func(a, b podLife) int { return cmp.Compare(a.created, b.created) }) {
		fmt.Fprintf(&text, "%s of %s: created %v at %s, bound %v to %q, left %v\n", p.object.Name, p.object.Spec.SchedulerName,
			p.created, p.createdAt.Format(clock), p.bound, p.object.Spec.NodeName, p.left)
	}
	for name, n := range h.nodes {
		fmt.Fprintf(&text, "%s in %s: created %v, left %v\n", name, h.domain(name, corev1.LabelTopologyZone), n.created, n.left)
	}
	for _, a := range h.attempts {
		fmt.Fprintf(&text, "%s to %s: asked to bind %s to %s\n", a.start.Format(clock), a.end.Format(clock), a.pod, a.node)
	}
	return text.String()
}

// recorder writes the history from watches of its own, which no fault touches.
type recorder struct {
	client kubernetes.Interface

	mu      sync.Mutex
	history history
	gap     error
}

func startRecorder(ctx context.Context, client kubernetes.Interface) (*recorder, error) {
	r := &recorder{client: client, history: newHistory()}
	factory := informers.NewSharedInformerFactory(client, 0)
	core := factory.Core().V1()
	err := errors.Join(
		record(r, core.Pods().Informer(), r.history.pods.see),
		record(r, core.Nodes().Informer(), r.history.nodes.see),
		record(r, core.PersistentVolumes().Informer(), r.history.seeVolume),
		record(r, core.PersistentVolumeClaims().Informer(), r.history.claims.see),
	)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return r, err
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
	h := r.history // Its slices only grow.
	h.pods, h.nodes, h.volumes, h.claims = maps.Clone(h.pods), maps.Clone(h.nodes), maps.Clone(h.volumes), maps.Clone(h.claims)
	h.promised = maps.Clone(h.promised)
	return h
}

// complete returns the history, or fails if the cluster has moved past it.
func (r *recorder) complete(ctx context.Context) (history, error) {
	h, core, all := r.soFar(), r.client.CoreV1(), metav1.ListOptions{}
	err := errors.Join(
		h.pods.matches(core.Pods(metav1.NamespaceAll).List(ctx, all)),
		h.nodes.matches(core.Nodes().List(ctx, all)),
		h.volumes.matches(core.PersistentVolumes().List(ctx, all)),
		h.claims.matches(core.PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, all)),
	)
	r.mu.Lock()
	defer r.mu.Unlock()
	return h, errors.Join(err, r.gap)
}
