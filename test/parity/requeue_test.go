package parity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	parkedPods    = "parked pods asked about"
	neededWakes   = "wake-ups needed"
	missedByStock = "wake-ups needed, and missed by stock"
	futileInBerth = "futile wake-ups by Berth"
	futileInStock = "futile wake-ups by stock"
	liftedBy      = "refusals lifted by "
	liftedAfter   = "refusals lifted after a change to a "
)

// A pod that did not fit before an event and fits after it is woken. So that
// waking everything cannot pass, stock's hints are the measure for the rest.
func TestNoWakeUpIsLost(t *testing.T) {
	required := slices.Concat(
		[]string{missedByStock, futileInStock},
		// Only a pod with a node has a name for NodeName to check, and that pod does not wait.
		each(
			liftedBy,
			slices.DeleteFunc(slices.Clone(everyFilter), func(rule string) bool { return rule == names.NodeName })...),
		each(liftedAfter, "Node", "Pod", "Namespace", "Service", "PersistentVolume", "PersistentVolumeClaim",
			"StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
	)
	total := runTrials(t, parkedPods, *podsFlag*4, required, playWakeUps)
	if berth, stock := total[futileInBerth], total[futileInStock]; berth*10 > stock*11 {
		t.Errorf("Berth woke %d pods in vain and stock %d; want at most 10%% more", berth, stock)
	}
}

func playWakeUps(t *trial, g *generator) error {
	families := g.families()
	if err := g.population(families, t.do); err != nil {
		return err
	}
	// The rules that read most get a profile to themselves most often.
	intricate := []string{
		names.NodeVolumeLimits,
		names.VolumeRestrictions,
		names.PodTopologySpread,
		names.InterPodAffinity,
		volumeSafety,
		serviceAffinity,
	}
	for _, profile := range sets.List(sets.New(distinct(g.dice, 2, 2, intricate...)...).Insert(pick(g.dice, everyFilter...), stockProfiles[0], ownProfile)) {
		s := step{verb: watchQueue, profile: profile}
		if profile != stockProfiles[0] {
			s.lag = pick(g.dice, 0, 0, 3, 15)
		}
		if err := t.do(s); err != nil {
			return err
		}
	}
	for range 100 {
		if err := t.do(g.event(families)); err != nil {
			return err
		}
	}
	return nil
}

// queue follows every waiting pod under one profile.
type queue struct {
	profile string
	pods    map[types.UID]standing
	// lag is how many changes may wait in unheard. A scheduler asks about an
	// event some time after it, when the engine has applied later ones too.
	lag     int
	unheard []change
}

type change struct{ before, after kinds.Object }

// standing is how a pod fares.
type standing struct {
	// refusers names the rule that refuses each node; "" if the pod fits there.
	refusers map[string]string
	parked   bool
	// lastAttempt is what a scheduler would hold for a parked pod: the rules that refused it when it was last woken.
	lastAttempt []string
	// stockAttempt is the same in stock's queue. It is empty if stock cannot judge the pod.
	stockAttempt sets.Set[string]
}

// certainFailures are the messages of VolumeSafety that never merely steer.
var certainFailures = []string{
	"node(s) didn't match the node name in a PersistentVolume's node affinity",
	"node(s) could not attach a volume that is in use on another node",
}

func newStanding(filtered engine.Filtered) standing {
	s := standing{refusers: map[string]string{}, parked: len(filtered.Feasible) == 0}
	for _, node := range filtered.Feasible {
		s.refusers[node] = ""
	}
	for _, rejection := range filtered.Rejections {
		for _, node := range rejection.Nodes {
			s.refusers[node] = rejection.Rule
			// A node that the pod is only steered from opens when the others fill up, and no pod waits for that.
			if !s.parked && rejection.Rule == volumeSafety && !slices.Contains(certainFailures, rejection.Reasons[0]) {
				s.refusers[node] = ""
			}
		}
	}
	s.lastAttempt = s.rejectedBy()
	return s
}

func (s standing) rejectedBy() []string {
	return sets.List(sets.New(slices.Collect(maps.Values(s.refusers))...).Delete(""))
}

// news is the changes that have been applied since a waiting pod was last looked at.
type news struct {
	changes []change
	pod     *corev1.Pod
	query   engine.Query
}

// wake returns the first answer that wakes the pod, with the change that did it.
func (t *trial) wake(n news, rejectedBy ...string) (engine.Wake, change) {
	for _, c := range n.changes {
		pods := []engine.RejectedPod{{Pod: n.query.Pod, RejectedBy: rejectedBy}}
		wake := must(t.engine.ShouldRequeue(context.Background(), n.query.Profile, c.before, c.after, pods))[0]
		if wake.Requeue {
			return wake, c
		}
	}
	return engine.Wake{}, change{}
}

// wakesByName asks as the shim does.
func (t *trial) wakesByName(n news, rejectedBy []string) bool {
	group := []engine.RejectedGroup{{Pods: slices.All([]kinds.Key{kinds.KeyOf(n.pod)}), Size: 1, RejectedBy: rejectedBy}}
	return slices.ContainsFunc(n.changes, func(c change) bool {
		return must(t.engine.Inspector().ShouldRequeueGroups(context.Background(), n.query.Profile, c.before, c.after, group))[0][0]
	})
}

func (t *trial) hear(q *queue, c change) error {
	q.unheard = append(q.unheard, c)
	if len(q.unheard) <= q.lag {
		return nil
	}
	return t.review(q)
}

// review checks the hints for the unheard changes, and notes how each pod fares after them.
func (t *trial) review(q *queue) error {
	pods := map[types.UID]standing{}
	for _, pod := range t.world.waiting() {
		n := news{q.unheard, pod, must(t.query(step{profile: q.profile, byName: true}, pod))}
		filtered, err := t.engine.Filter(context.Background(), n.query)
		if errors.Is(err, engine.ErrNotModelled) {
			continue // a scheduler retries after an error by itself
		}
		filtered = must(filtered, err)
		was := q.pods[pod.UID]
		now := newStanding(filtered)
		if err := t.checkLifted(n, was, filtered.Feasible); err != nil {
			return fmt.Errorf("pod %s, profile %s: %w", kinds.KeyOf(pod), q.profile, err)
		}
		if err := t.checkParked(n, was, &now); err != nil {
			return fmt.Errorf("pod %s, profile %s: %w", kinds.KeyOf(pod), q.profile, err)
		}
		if now.parked && now.stockAttempt == nil && slices.Contains(stockProfiles, q.profile) {
			now.stockAttempt = t.stock().filter(q.profile, pod).rejectedBy()
		}
		pods[pod.UID] = now
	}
	q.pods = pods
	q.unheard = nil
	return nil
}

// checkLifted asks more than the guarantee does. For each node that has become
// feasible, the very rule that refused it must wake the pod, since in another
// cluster that rule could be the only one. For a new node, each refusing rule must.
func (t *trial) checkLifted(n news, was standing, feasible []string) error {
	for _, node := range feasible {
		refuser, known := was.refusers[node]
		rules := []string{refuser}
		if !known {
			rules = was.rejectedBy()
		} else if refuser == "" {
			continue
		}
		for _, rule := range rules {
			wake, cause := t.wake(n, rule)
			if !wake.Requeue || wake.Rule != rule || wake.Reason == "" {
				return fmt.Errorf("it fits node %s now, but %s, which refused it, says %+v", node, rule, wake)
			}
			t.tally.add(liftedBy + rule)
			t.tally.add(liftedAfter + string(kindOf(either(cause.before, cause.after))))
		}
	}
	return nil
}

// checkParked follows a parked pod through a chain of events as both queues
// would: each remembers the refusing rules until it next wakes the pod.
func (t *trial) checkParked(n news, was standing, now *standing) error {
	if !was.parked {
		return nil
	}
	t.tally.add(parkedPods)
	wake, _ := t.wake(n, was.lastAttempt...)
	berth := t.wakesByName(n, was.lastAttempt)
	switch {
	case berth != wake.Requeue:
		return fmt.Errorf("asked by name the answer is %t, and otherwise %+v", berth, wake)
	case !now.parked && !berth:
		return fmt.Errorf("it fits now, but none of %v, which refused it when it was last tried, wakes it", was.lastAttempt)
	case !now.parked:
		t.tally.add(neededWakes)
	case !berth:
		now.lastAttempt = was.lastAttempt
	}
	if was.stockAttempt.Len() == 0 {
		return nil
	}

	stock := slices.ContainsFunc(n.changes, func(c change) bool {
		return t.stock().wakes(n.query.Profile.Name, n.pod, was.stockAttempt, c.before, c.after)
	})
	if !stock {
		now.stockAttempt = was.stockAttempt
	}
	for what, happened := range map[string]bool{missedByStock: !now.parked && !stock, futileInBerth: now.parked && berth, futileInStock: now.parked && stock} {
		if happened {
			t.tally.add(what)
		}
	}
	return nil
}
