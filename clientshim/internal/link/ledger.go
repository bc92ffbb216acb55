package link

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Kind names a type of object, as the API does.
type Kind string

// The kinds that the barrier treats apart.
const (
	Pod Kind = "Pod"

	PersistentVolume      Kind = "PersistentVolume"
	PersistentVolumeClaim Kind = "PersistentVolumeClaim"
	StorageClass          Kind = "StorageClass"
	CSINode               Kind = "CSINode"
	CSIDriver             Kind = "CSIDriver"
	CSIStorageCapacity    Kind = "CSIStorageCapacity"
	VolumeAttachment      Kind = "VolumeAttachment"
)

var storageKinds = []Kind{PersistentVolume, PersistentVolumeClaim, StorageClass, CSINode, CSIDriver, CSIStorageCapacity, VolumeAttachment}

// Scope says which kinds an answer depends on.
type Scope bool

// The scopes.
const (
	AllKinds       Scope = true
	WithoutStorage Scope = false
)

// ScopeOf spares a pod without storage the wait for other pods' bindings.
func ScopeOf(pod *corev1.Pod) Scope {
	return Scope(slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil
	}))
}

// ledger is what the service must be told beyond its own watch.
type ledger struct {
	// assumed and nominated hold until the scheduler's watch shows the outcome.
	// A new stream replays them.
	assumed, nominated map[types.UID]*change
	// outbox holds what stream has not been sent, of which posts are calls.
	// sent counts the changes that have left it.
	stream      *session
	outbox      []*change
	posts, sent int
	epochs      epochs

	barrier map[Kind]string
	// covered is the newest pod event left out of the barrier because an
	// assumption stands for it. That holds only on the stream that had it.
	covered   string
	lastEvent time.Time
}

type change struct {
	kind    changeKind
	pod     *corev1.Pod
	node    string
	volumes *berthv1.VolumePlan
	// known says that the stream has carried the pod already.
	known bool
	// post is set for a call, and then nothing else is.
	post *post
}

type changeKind uint8

const (
	assume changeKind = iota
	forget
	nominate
)

func (c *change) message() *berthv1.Change {
	switch c.kind {
	case forget:
		return &berthv1.Change{Kind: &berthv1.Change_Forget{Forget: string(c.pod.UID)}}
	case nominate:
		return &berthv1.Change{Kind: &berthv1.Change_Nominate{Nominate: &berthv1.Nomination{Pod: Encode(c.pod), Node: c.node}}}
	default:
		assumption := &berthv1.Assumption{Node: c.node, Volumes: c.volumes}
		if c.known {
			assumption.Uid = string(c.pod.UID)
		} else {
			assumption.Pod = Encode(c.pod)
		}
		return &berthv1.Change{Kind: &berthv1.Change_Assume{Assume: assumption}}
	}
}

func (l *ledger) report(c *change) {
	if l.stream != nil {
		l.outbox = append(l.outbox, c)
	}
}

// takeChanges takes a message's worth from the outbox, stopping at a posted
// call. more says that it stopped for size.
func (l *ledger) takeChanges(s *session) (changes []*change, more bool) {
	if l.stream != s {
		return nil, false
	}
	count := 0
	for size := 0; count < len(l.outbox) && l.outbox[count].post == nil; count++ {
		if more = size > maxChangeBytes; more {
			break
		}
		if size += 64; !l.outbox[count].known {
			size += l.outbox[count].pod.Size()
		}
	}
	changes, l.outbox, l.sent = l.outbox[:count], l.outbox[count:], l.sent+count
	return changes, more
}

func (l *ledger) replay() {
	l.outbox = nil
	for _, open := range []map[types.UID]*change{l.nominated, l.assumed} {
		for _, c := range open {
			l.report(c)
		}
	}
	raise(l.barrier, Pod, l.covered)
}

func (l *ledger) outstanding(reached map[Kind]string, scope Scope) (barrier map[string]string) {
	for kind, version := range l.barrier {
		if reached[kind] != version && (scope == AllKinds || !slices.Contains(storageKinds, kind)) {
			if barrier == nil {
				barrier = map[string]string{}
			}
			barrier[string(kind)] = version
		}
	}
	return barrier
}

func raise(versions map[Kind]string, kind Kind, version string) {
	if newer(version, versions[kind]) {
		versions[kind] = version
	}
}

func newer(version, than string) bool {
	if than == "" {
		return version != ""
	}
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order > 0
}

// Raise makes later answers reflect every change to kind up to version.
func (l *Link) Raise(kind Kind, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	raise(l.barrier, kind, version)
	l.lastEvent = time.Now()
	if slices.Contains(storageKinds, kind) {
		l.epochs.storage++
	} else {
		l.epochs.other++
	}
}

// Require makes later answers reflect a version of pod that changed nothing.
func (l *Link) Require(pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	raise(l.barrier, Pod, pod.ResourceVersion)
}

// Barrier returns the versions that answers must reflect, and when it last rose.
func (l *Link) Barrier() (versions map[string]string, raised time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outstanding(nil, AllKinds), l.lastEvent
}

// Assume reports that the scheduler counts pod as placed on node.
func (l *Link) Assume(pod *corev1.Pod, node string, volumes *berthv1.VolumePlan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := change{kind: assume, pod: pod, node: node, volumes: volumes}
	l.assumed[pod.UID] = new(c)
	delete(l.nominated, pod.UID)
	if c.known = l.session != nil && l.session.ahead.taken(pod, node, volumes); !c.known {
		l.epochs.other++
	}
	l.report(&c)
}

// Forget reports that pod's binding failed.
func (l *Link) Forget(pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.assumed[pod.UID] == nil {
		// The pod may be bound after all, and no assumption will stand for it now.
		raise(l.barrier, Pod, l.covered)
	}
	delete(l.assumed, pod.UID)
	l.epochs.other++
	l.report(&change{kind: forget, pod: pod})
}

// Nominate reports the scheduler's nominated node for pod, which may be none,
// ahead of the pod's status.
func (l *Link) Nominate(pod *corev1.Pod, node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.nominated[pod.UID]; last == nil && node == pod.Status.NominatedNodeName || last != nil && node == last.node {
		return
	}
	l.nominated[pod.UID] = &change{kind: nominate, pod: pod, node: node}
	l.epochs.other++
	l.report(l.nominated[pod.UID])
}

// Assumed reports whether the pod is assumed.
func (l *Link) Assumed(uid types.UID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.assumed[uid] != nil
}

// Settle notes that the scheduler's watch has shown pod bound or gone. It reports
// whether the pod ended up where it was assumed, and whether it was held anywhere.
func (l *Link) Settle(pod *corev1.Pod, gone bool) (asAssumed, held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	assumption := l.assumed[pod.UID]
	held = assumption != nil || l.nominated[pod.UID] != nil
	asAssumed = !gone && assumption != nil && assumption.node == pod.Spec.NodeName
	delete(l.assumed, pod.UID)
	delete(l.nominated, pod.UID)
	l.lineup.remove(pod.UID)
	if asAssumed && newer(pod.ResourceVersion, l.covered) {
		l.covered = pod.ResourceVersion
	}
	return asAssumed, held
}
