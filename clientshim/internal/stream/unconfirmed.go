package stream

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/deviceproto"
	"github.com/berth-sched/berth/internal/kinds"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// maxChangeBytes keeps a message well within what a service accepts and can
// apply in time. A replay can hold tens of thousands of pods.
const maxChangeBytes = 1 << 20

// unconfirmed is what the scheduler has decided and its watch has not shown yet.
type unconfirmed struct {
	// A new stream replays these.
	assumed, nominated map[types.UID]*change
	// outbox holds what has yet to be sent on session, in order. Unlike
	// Client.session, this is set from the start of the stream's hello.
	session *session
	outbox  []*change
	// reviews counts the reviews in the outbox. sent counts the changes that have left it.
	reviews, sent int
}

// change is one entry of the outbox.
type change struct {
	kind    changeKind
	pod     *corev1.Pod
	node    string
	volumes *berthv1.VolumePlan
	devices []engine.DeviceAllocation
	// trial marks an assumption that will be rolled back.
	trial bool
	// review makes the entry a queued call instead of a change.
	review *review
}

type changeKind uint8

const (
	assume changeKind = iota + 1
	// confirm is an assumption that follows the service's answer, which need not be sent back.
	confirm
	forget
	nominate
)

func newUnconfirmed() unconfirmed {
	return unconfirmed{assumed: map[types.UID]*change{}, nominated: map[types.UID]*change{}}
}

func (c *change) message() *berthv1.Change {
	switch c.kind {
	case confirm:
		return &berthv1.Change{Kind: &berthv1.Change_Assume{Assume: &berthv1.Assumption{Uid: string(c.pod.UID)}}}
	case forget:
		return &berthv1.Change{Kind: &berthv1.Change_Forget{Forget: string(c.pod.UID)}}
	case nominate:
		nomination := &berthv1.Nomination{Pod: encode(c.pod), Node: c.node}
		return &berthv1.Change{Kind: &berthv1.Change_Nominate{Nominate: nomination}}
	default:
		assumption := &berthv1.Assumption{
			Pod: encode(c.pod), Node: c.node, Volumes: c.volumes, Devices: deviceproto.Encode(c.devices), Trial: c.trial,
		}
		return &berthv1.Change{Kind: &berthv1.Change_Assume{Assume: assumption}}
	}
}

// size is at least that of the change's message.
func (c *change) size() int {
	const overhead = 64
	if c.kind != assume && c.kind != nominate {
		return overhead
	}
	size := overhead + c.pod.Size()
	for _, allocation := range c.devices {
		// Not the whole result, to which PreBind adds a timestamp meanwhile.
		size += 2*overhead + len(allocation.Claim) + allocation.Result.Devices.Size()
	}
	return size
}

func (u *unconfirmed) enqueue(c *change) {
	if u.session != nil {
		u.outbox = append(u.outbox, c)
	}
}

// take takes a message's worth from the outbox, stopping at a review. more says that it stopped for size.
func (u *unconfirmed) take(s *session) (changes []*change, more bool) {
	if u.session != s {
		return nil, false
	}
	count := 0
	size := 0
	for _, next := range u.outbox {
		if next.review != nil {
			break
		}
		if size > maxChangeBytes {
			more = true
			break
		}
		size += next.size()
		count++
	}
	changes = u.outbox[:count]
	u.outbox = u.outbox[count:]
	u.sent += count
	return changes, more
}

func (u *unconfirmed) replayOn(s *session) {
	u.session = s
	u.outbox = slices.AppendSeq(slices.Collect(maps.Values(u.nominated)), maps.Values(u.assumed))
}

// detach empties the outbox of a stream that has ended.
func (u *unconfirmed) detach(s *session) {
	if u.session != s {
		return
	}
	for _, c := range u.outbox {
		if c.review != nil {
			go c.review.finish(nil, ErrDown)
		}
	}
	u.session = nil
	u.outbox = nil
	u.reviews = 0
}

// Assume reports that the scheduler counts pod as placed on node, and has reserved devices for it.
func (c *Client) Assume(pod *corev1.Pod, node string, volumes *berthv1.VolumePlan, devices ...engine.DeviceAllocation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	assumption := &change{kind: assume, pod: pod, node: node, volumes: volumes, devices: devices}
	c.unconfirmed.assumed[pod.UID] = assumption
	delete(c.unconfirmed.nominated, pod.UID)
	if c.session != nil && c.session.batch.confirm(assumption) {
		c.unconfirmed.enqueue(&change{kind: confirm, pod: pod})
		return
	}
	c.barrier.invalidateBatch()
	c.unconfirmed.enqueue(assumption)
}

// Forget reports that pod's binding failed.
func (c *Client) Forget(pod *corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unconfirmed.assumed[pod.UID] == nil {
		// The pod may be bound after all, and no assumption will stand for it now.
		c.barrier.includeDeferred(kinds.Pod)
	}
	// An allocation that was written stays.
	c.barrier.includeDeferred(kinds.ResourceClaim)
	delete(c.unconfirmed.assumed, pod.UID)
	c.barrier.invalidateBatch()
	c.unconfirmed.enqueue(&change{kind: forget, pod: pod})
}

// Nominate reports the scheduler's nominated node for pod, which may be none, ahead of the pod's status.
func (c *Client) Nominate(pod *corev1.Pod, node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := pod.Status.NominatedNodeName
	if last := c.unconfirmed.nominated[pod.UID]; last != nil {
		known = last.node
	}
	if node == known {
		return
	}
	nomination := &change{kind: nominate, pod: pod, node: node}
	c.unconfirmed.nominated[pod.UID] = nomination
	c.barrier.invalidateBatch()
	c.unconfirmed.enqueue(nomination)
}

// Assumed reports whether the pod is assumed, other than in a trial.
func (c *Client) Assumed(uid types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	assumption := c.unconfirmed.assumed[uid]
	return assumption != nil && !assumption.trial
}

// Bound notes that the scheduler's watch has shown pod bound. It reports whether
// that is where it was assumed, in which case answers reflect it already.
func (c *Client) Bound(pod *corev1.Pod) (asAssumed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	assumption := c.unconfirmed.assumed[pod.UID]
	asAssumed = assumption != nil && assumption.node == pod.Spec.NodeName
	if asAssumed {
		c.barrier.deferred.raise(kinds.Pod, pod.ResourceVersion)
	}
	c.observed(pod.UID)
	return asAssumed
}

// Deleted notes that the scheduler's watch has shown pod gone. It reports whether it was assumed or nominated.
func (c *Client) Deleted(pod *corev1.Pod) (reported bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reported = c.unconfirmed.assumed[pod.UID] != nil || c.unconfirmed.nominated[pod.UID] != nil
	c.observed(pod.UID)
	return reported
}

func (c *Client) observed(uid types.UID) {
	delete(c.unconfirmed.assumed, uid)
	delete(c.unconfirmed.nominated, uid)
	c.predictor.remove(uid)
}
