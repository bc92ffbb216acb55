package observe

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

// event is a change to one object. A side that does not exist is the zero Record.
type event struct {
	at      time.Time
	kind    kinds.Kind
	key     kinds.Key
	version string
	// was is set once the replay has applied the event.
	was, now engine.Record
	// decision is set if the event shows one.
	decision *decision
}

func newEvent(record engine.Record, deleted bool, at time.Time) event {
	e := event{at: at, kind: record.Kind(), key: record.Key(), version: record.Version()}
	if !deleted && record.Exists() {
		e.now = record
	}
	return e
}

// decision is a binding or a refusal.
type decision struct {
	// query has no profile if the pod is another scheduler's.
	query engine.Query
	// node is empty for a refusal.
	node string
	// notBefore is when the pod was created, or last refused.
	notBefore time.Time
	// byClaim says that the watch of claims showed it, which has no order with that of pods.
	byClaim bool
}

// waitingPod is a pod without a node.
type waitingPod struct {
	record engine.Record
	since  time.Time
	// selected is the node for which a volume is being provisioned. The pod holds its room there.
	selected string
}

// decisionFinder reads decisions out of events.
type decisionFinder struct {
	profiles map[string]*engine.Profile
	waiting  map[kinds.Key]*waitingPod
	// users has a waiting pod for each claim that one mounts.
	users map[kinds.Key]*waitingPod
	// provisioning holds the unbound claims that have a selected node.
	provisioning map[kinds.Key]string
}

func newDecisionFinder(state *engine.Engine, profiles map[string]*engine.Profile) *decisionFinder {
	f := &decisionFinder{
		profiles:     profiles,
		waiting:      map[kinds.Key]*waitingPod{},
		users:        map[kinds.Key]*waitingPod{},
		provisioning: map[kinds.Key]string{},
	}
	for _, record := range state.Store().Select(kinds.Pod, isPending) {
		f.track(record, time.Time{})
	}
	return f
}

func isPending(record engine.Record) bool { return record.Pod() != nil && record.Pod().NodeName == "" }

// follow returns the events that the replay should apply for e, with their decisions.
func (f *decisionFinder) follow(e event) []event {
	switch e.kind {
	case kinds.Pod:
		return []event{f.followPod(e)}
	case kinds.PersistentVolumeClaim:
		return append(f.followClaim(e), e)
	default:
		return []event{e}
	}
}

func (f *decisionFinder) followPod(e event) event {
	pod := f.waiting[e.key]
	now := e.now.Pod()
	if pod != nil && (now == nil || now.UID != pod.record.Pod().UID) {
		f.forget(pod)
		pod = nil
	}
	switch {
	case pod == nil && isPending(e.now):
		f.track(e.now, e.at)
	case pod == nil:
	case now.NodeName != "":
		if now.NodeName != pod.selected {
			e.decision = f.decide(pod, now.NodeName)
		}
		f.forget(pod)
	case refusedAnew(pod.record, e.now):
		pod.record = e.now
		e.decision = f.decide(pod, "")
		pod.since = e.at
		pod.selected = ""
	default:
		pod.record = e.now
		e.now = pod.held()
	}
	return e
}

func refusedAnew(was, now engine.Record) bool {
	before, refusedBefore := was.Unschedulable()
	after, refused := now.Unschedulable()
	return refused && (!refusedBefore || before != after)
}

// followClaim counts a pod as placed from when its node is selected for a claim. Its binding
// may come minutes later or, if that node cannot have the volume, never.
func (f *decisionFinder) followClaim(e event) []event {
	pod := f.users[e.key]
	claim, _ := e.now.Object().(*corev1.PersistentVolumeClaim)
	if pod == nil || claim != nil && claim.Spec.VolumeName != "" {
		return nil
	}
	var node string
	if claim != nil {
		node = claim.Annotations[volume.AnnSelectedNode]
	}
	before := f.provisioning[e.key]
	f.provisioning[e.key] = node
	if node == before || node == pod.selected {
		return nil
	}
	pod.selected = node
	placement := event{at: e.at, kind: kinds.Pod, key: pod.record.Key(), now: pod.held()}
	if node != "" {
		placement.decision = f.decide(pod, node)
		placement.decision.byClaim = true
	}
	return []event{placement}
}

// held returns the pod as the scheduler's cache has it.
func (p *waitingPod) held() engine.Record {
	if p.selected == "" {
		return p.record
	}
	pod := p.record.Object().(*corev1.Pod)
	pod.Spec.NodeName = p.selected
	return engine.NewRecord(pod)
}

func (f *decisionFinder) decide(pod *waitingPod, node string) *decision {
	pending := pod.record.Pod().PendingPod()
	// A scheduler also nominates a node that it has only begun to bind, and nothing steers a nominee.
	if _, refused := pod.record.Unschedulable(); !refused && pending.NominatedNode != "" {
		object := pod.record.Object().(*corev1.Pod)
		object.Status.NominatedNodeName = ""
		pending = engine.NewRecord(object).Pod().PendingPod()
	}
	query := engine.Query{Pod: pending, Profile: f.profiles[pending.SchedulerName]}
	return &decision{query: query, node: node, notBefore: pod.since}
}

func (f *decisionFinder) track(record engine.Record, since time.Time) {
	pod := &waitingPod{record: record, since: since}
	f.waiting[record.Key()] = pod
	for _, claim := range claimsOf(record) {
		f.users[claim] = pod
	}
}

func (f *decisionFinder) forget(pod *waitingPod) {
	delete(f.waiting, pod.record.Key())
	for _, claim := range claimsOf(pod.record) {
		if f.users[claim] == pod {
			delete(f.users, claim)
			delete(f.provisioning, claim)
		}
	}
}

func claimsOf(pod engine.Record) (claims []kinds.Key) {
	for _, claim := range pod.Pod().PVCs {
		claims = append(claims, kinds.Key{Namespace: pod.Namespace(), Name: claim.Name})
	}
	return claims
}
