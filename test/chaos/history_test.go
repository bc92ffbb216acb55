package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
	createdAt, boundAt, leftAt time.Time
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
		entry.bound = now
		entry.boundAt = time.Now()
	}
	if entry.left == never && (deleted || object.GetDeletionTimestamp() != nil) {
		entry.left = now
		entry.leftAt = time.Now()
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
	scheduler  int
}

// eviction is a scheduler's report that it has deleted one pod for another.
type eviction struct {
	victim, preemptor, node string
	scheduler               int
}

// history is all that has happened in the cluster.
type history struct {
	pods    lives[*corev1.Pod]
	nodes   lives[*corev1.Node]
	volumes lives[*corev1.PersistentVolume]
	claims  lives[*corev1.PersistentVolumeClaim]
	// promised lists, by volume, every claim that it was reserved for since it was last free.
	promised map[string][]string

	resourceClaims lives[*resourcev1.ResourceClaim]
	allocations    []allocation
	claimWrites    []claimWrite

	attempts     []attempt
	evictions    []eviction
	leaderDeaths []time.Time
	// deposed holds, by scheduler, when a leader that lived on began to lose its lease.
	deposed map[int]time.Time
}

func newHistory() history {
	return history{
		pods: lives[*corev1.Pod]{}, nodes: lives[*corev1.Node]{},
		volumes: lives[*corev1.PersistentVolume]{}, claims: lives[*corev1.PersistentVolumeClaim]{},
		promised: map[string][]string{},
		deposed:  map[int]time.Time{},

		resourceClaims: lives[*resourcev1.ResourceClaim]{},
	}
}

// clone returns a history that later changes to h do not reach, nor the other way round.
func (h history) clone() history {
	h.pods = maps.Clone(h.pods)
	h.nodes = maps.Clone(h.nodes)
	h.volumes = maps.Clone(h.volumes)
	h.claims = maps.Clone(h.claims)
	h.promised = maps.Clone(h.promised)
	h.deposed = maps.Clone(h.deposed)
	h.resourceClaims = maps.Clone(h.resourceClaims)
	h.allocations = slices.Clone(h.allocations)
	// These slices only grow.
	h.claimWrites = slices.Clip(h.claimWrites)
	h.attempts = slices.Clip(h.attempts)
	h.evictions = slices.Clip(h.evictions)
	h.leaderDeaths = slices.Clip(h.leaderDeaths)
	return h
}

func (h *history) seeVolume(volume *corev1.PersistentVolume, deleted bool) {
	h.volumes.see(volume, deleted)
	switch ref := volume.Spec.ClaimRef; {
	case ref == nil:
		// When two leaders each reserve a volume for one claim, the controller frees the spare.
		delete(h.promised, volume.Name)
	case !slices.Contains(h.promised[volume.Name], ref.Name):
		h.promised[volume.Name] = append(slices.Clip(h.promised[volume.Name]), ref.Name)
	}
}

// String lists the pods, the attempts to bind them and their evictions, to explain a failure.
func (h history) String() string {
	var text strings.Builder
	byCreation := func(a, b podLife) int { return cmp.Compare(a.created, b.created) }
	for _, p := range slices.SortedFunc(maps.Values(h.pods), byCreation) {
		fmt.Fprintf(&text, "%s of %s: created %v at %s, bound %v to %q, left %v\n", p.object.Name, p.object.Spec.SchedulerName,
			p.created, p.createdAt.Format(clock), p.bound, p.object.Spec.NodeName, p.left)
	}
	for g, members := range h.gangs() {
		for _, p := range members {
			fmt.Fprintf(&text, "%s is in %+v\n", p.object.Name, g)
		}
	}
	for name, n := range h.nodes {
		fmt.Fprintf(&text, "%s in %s: created %v, left %v\n", name, h.zoneOf(name), n.created, n.left)
	}
	for _, a := range h.attempts {
		fmt.Fprintf(&text, "%s to %s: scheduler %d asked to bind %s to %s\n",
			a.start.Format(clock), a.end.Format(clock), a.scheduler, a.pod, a.node)
	}
	for _, a := range h.allocations {
		fmt.Fprintf(&text, "%s held %s of %s from %v until %v\n", a.claim, a.device, a.node, a.from, a.until)
	}
	for _, e := range h.evictions {
		fmt.Fprintf(&text, "scheduler %d evicted %s from %s for %s\n", e.scheduler, e.victim, e.node, e.preemptor)
	}
	return text.String()
}
