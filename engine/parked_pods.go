package engine

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unique"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine/internal/cluster"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
)

// maxPendingChanges is where trying the pods again becomes cheaper than judging the changes.
const maxPendingChanges = 10_000

// parkedPods holds a scheduler's rejected pods, and the changes that they have yet to hear of.
// Its lock is taken after the engine's.
type parkedPods struct {
	// signal has a value when there may be changes.
	signal chan struct{}

	mu    sync.Mutex
	byUID map[types.UID]*parkedPod
	// byRejectors lets a change pass over thousands of pods at once.
	byRejectors map[rejectors]sets.Set[*parkedPod]
	changes     []numberedChange
	// next is the number of the next change. The changes before dropped were too many, and are lost.
	next, dropped uint64
}

// rejectors names the rules of a profile that rejected a pod, sorted and with spaces between them.
type rejectors struct {
	profile *Profile
	rules   string
}

type parkedPod struct {
	pod       *PendingPod
	rejectors rejectors
	// since is the first change that the rejection does not reflect.
	since uint64
	// summary is the message that the scheduler was given, if a recheck can stand in for its retry.
	summary string
	// outdated says that summary has been reported as such. Only the goroutine of WakeUps uses it.
	outdated bool
	// shape is that of shaped, the version last checked. The same goroutine uses them.
	shape  unique.Handle[object.Shape]
	shaped *PendingPod
}

// shapeOf remembers the shape, since every change that may help asks for that of every parked pod.
func (p *parkedPod) shapeOf(version *PendingPod) unique.Handle[object.Shape] {
	if p.shaped != version {
		p.shape = unique.Make(version.Shape())
		p.shaped = version
	}
	return p.shape
}

func rejectorsOf(profile *Profile, rejections []Rejection) rejectors {
	rules := sets.New[string]()
	for _, rejection := range rejections {
		rules.Insert(rejection.Rule)
	}
	return rejectors{profile, strings.Join(sets.List(rules), " ")}
}

type numberedChange struct {
	cluster.Change
	number uint64
}

func newParkedPods() *parkedPods {
	return &parkedPods{
		signal:      make(chan struct{}, 1),
		byUID:       map[types.UID]*parkedPod{},
		byRejectors: map[rejectors]sets.Set[*parkedPod]{},
	}
}

// add replaces what is known of q's pod. Without rejections the pod is not parked. The
// caller holds the engine's lock, under which it decided.
func (p *parkedPods) add(c *cluster.Cluster, q Query, result ScheduleResult) {
	p.remove(q.Pod.UID)
	if len(result.Rejections) == 0 || c.Observed(q.Pod) {
		return
	}
	key := rejectorsOf(q.Profile, result.Rejections)

	p.mu.Lock()
	defer p.mu.Unlock()
	parked := &parkedPod{pod: q.Pod, rejectors: key, since: p.next}
	if result.Preemption.Outcome != PreemptionFound && len(q.Nodes) == 0 && canRecheck(q.Pod) {
		parked.summary = result.Summary
	}
	p.byUID[q.Pod.UID] = parked
	if p.byRejectors[key] == nil {
		p.byRejectors[key] = sets.New[*parkedPod]()
	}
	p.byRejectors[key].Insert(parked)

	// The watch may already have brought a later version of the pod than the scheduler asked about.
	stored := c.Lookup(kinds.Pod, q.Pod.Key)
	if stored.Exists() && stored.Pod().UID == q.Pod.UID && kinds.Newer(stored.Version(), q.Pod.Version) {
		p.enqueue(cluster.Change{Old: q.Pod.Record(), New: stored, Version: stored.Version()})
	}
}

// nextNumber returns the number that the next change will have. The caller holds the engine's lock.
func (p *parkedPods) nextNumber() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.next
}

// renew notes that a pod's rejection still held before the numbered change.
func (p *parkedPods) renew(parked *parkedPod, since uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	parked.since = max(parked.since, since)
}

func (p *parkedPods) has(uid types.UID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byUID[uid] != nil
}

func (p *parkedPods) remove(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removeLocked(p.byUID[uid])
}

// removeLocked reports whether parked was still there.
func (p *parkedPods) removeLocked(parked *parkedPod) bool {
	if parked == nil || p.byUID[parked.pod.UID] != parked {
		return false
	}
	delete(p.byUID, parked.pod.UID)
	group := p.byRejectors[parked.rejectors]
	group.Delete(parked)
	if group.Len() == 0 {
		delete(p.byRejectors, parked.rejectors)
	}
	return true
}

// observe runs under the engine's write lock, so it only takes note.
func (p *parkedPods) observe(change cluster.Change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	was, now := change.Old.Pod(), change.New.Pod()
	if now != nil && now.NodeName != "" {
		p.removeLocked(p.byUID[now.UID])
	}
	if was != nil && !change.Released && (now == nil || now.UID != was.UID) {
		p.removeLocked(p.byUID[was.UID])
	}
	if len(p.byUID) > 0 {
		p.enqueue(change)
	}
}

func (p *parkedPods) enqueue(change cluster.Change) {
	if len(p.changes) == maxPendingChanges {
		p.changes = nil
		p.dropped = p.next
	}
	p.changes = append(p.changes, numberedChange{change, p.next})
	p.next++
	select {
	case p.signal <- struct{}{}:
	default:
	}
}

// nextChange takes the oldest change, if there is one.
func (p *parkedPods) nextChange() (change numberedChange, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.changes) == 0 {
		return change, false
	}
	change = p.changes[0]
	p.changes[0] = numberedChange{}
	p.changes = p.changes[1:]
	return change, true
}

// missedChanges lists the pods that will never hear of some change.
func (p *parkedPods) missedChanges() (pods []*parkedPod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dropped == 0 {
		return nil
	}
	for _, parked := range p.byUID {
		if parked.since < p.dropped {
			pods = append(pods, parked)
		}
	}
	p.dropped = 0
	return pods
}

func (p *parkedPods) groups() []rejectors {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.byRejectors))
}

// members lists the pods of a group whose rejection is older than a change.
func (p *parkedPods) members(group rejectors, change uint64) (pods []*parkedPod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for parked := range p.byRejectors[group] {
		if parked.since <= change {
			pods = append(pods, parked)
		}
	}
	return pods
}

// find returns the pod with uid if its rejection is older than a change.
func (p *parkedPods) find(uid types.UID, change uint64) *parkedPod {
	p.mu.Lock()
	defer p.mu.Unlock()
	if parked := p.byUID[uid]; parked != nil && parked.since <= change {
		return parked
	}
	return nil
}

// take removes pods, and names those that had not been tried again meanwhile.
func (p *parkedPods) take(pods []*parkedPod) (uids []types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, parked := range pods {
		if p.removeLocked(parked) {
			uids = append(uids, parked.pod.UID)
		}
	}
	return uids
}
