package parity

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/cluster"
)

const (
	hintsAsked    = "hints asked for"
	neededWakes   = "wake-ups needed"
	missedByStock = "wake-ups needed, and missed by stock"
	futileInBerth = "futile wake-ups by Berth"
	futileInStock = "futile wake-ups by stock"
	wokenBy       = "rightly woken by "
	wokenAfter    = "rightly woken after a change to a "
)

// A pod that did not fit before an event and fits after it is woken. So that
// waking everything cannot pass, stock's hints are the measure for the rest.
func TestNoWakeUpIsLost(t *testing.T) {
	total := runTrials(t, hintsAsked, *podsFlag*4, playWakeUps)

	total.require(t, "", missedByStock, futileInStock)
	total.require(t, wokenBy, append(slices.Clone(filterRules[1:]), volumeSafety, serviceAffinity)...)
	if berth, stock := total[futileInBerth], total[futileInStock]; berth*10 > stock*11 {
		t.Errorf("Berth woke %d pods in vain and stock %d; want at most 10%% more", berth, stock)
	}
}

func playWakeUps(t *trial, g *generator) error {
	families := g.families()
	if err := g.population(families, t.do); err != nil {
		return err
	}
	for _, profile := range []string{stockProfiles[0], ownProfile} {
		if err := t.do(step{verb: watchQueue, profile: profile}); err != nil {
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

// queue follows the pods that one profile refuses.
type queue struct {
	profile string
	parked  map[string]parkedPod // by UID
}

type parkedPod struct {
	// rejectedBy is from just before the latest event.
	rejectedBy []string
	// lastAttempt is what a scheduler would hold: the rules that refused the pod when it was last woken.
	lastAttempt []string
	// stockAttempt is the same for stock's queue. It is nil if stock cannot judge the pod.
	stockAttempt sets.Set[string]
}

// review checks the hints for a change that has been applied, and parks what does not fit now.
func (t *trial) review(q *queue, before, after cluster.Object) error {
	parked := map[string]parkedPod{}
	for _, pod := range t.world.waiting() {
		query, err := t.query(step{profile: q.profile, byName: true}, pod)
		if err != nil {
			return err
		}
		filtered, err := t.engine.Filter(query)
		if err != nil {
			return err
		}
		fits := len(filtered.Feasible) > 0
		now := parkedPod{rejectedBy: rejectingRules(filtered)}
		now.lastAttempt = now.rejectedBy

		was, wasParked := q.parked[string(pod.UID)]
		stockRetries := !wasParked || was.stockAttempt == nil
		if wasParked {
			wakes := t.engine.ShouldRequeue(query.Profile, before, after, []engine.Refused{
				{Pod: query.Pod, RejectedBy: was.rejectedBy},
				{Pod: query.Pod, RejectedBy: was.lastAttempt},
			})
			t.tally.add(hintsAsked)
			if fits {
				if !wakes[0].Requeue || !wakes[1].Requeue {
					return fmt.Errorf("pod %s/%s now fits %v under profile %s, but is not woken\nrefused by %v just before: %+v\nrefused by %v when last tried: %+v",
						pod.Namespace, pod.Name, filtered.Feasible, q.profile, was.rejectedBy, wakes[0], was.lastAttempt, wakes[1])
				}
				t.tally.add(neededWakes)
				t.tally.add(wokenBy + wakes[0].Rule)
				t.tally.add(wokenAfter + string(kindOf(either(before, after))))
			}
			if !wakes[1].Requeue {
				now.lastAttempt = was.lastAttempt
			}
			if now.stockAttempt = was.stockAttempt; was.stockAttempt != nil {
				stockRetries = t.stock().wakes(q.profile, pod, was.stockAttempt, before, after)
				t.tally.addWake(fits, wakes[1], stockRetries)
			}
		}
		if fits {
			continue
		}
		if stockRetries && q.profile != ownProfile {
			if now.stockAttempt = t.stock().filter(q.profile, pod).rejectedBy(); now.stockAttempt.Len() == 0 {
				now.stockAttempt = nil
			}
		}
		parked[string(pod.UID)] = now
	}
	q.parked = parked
	return nil
}

func (t tally) addWake(fits bool, berth engine.Wake, stock bool) {
	if fits && !stock {
		t.add(missedByStock)
	}
	if !fits && berth.Requeue {
		t.add(futileInBerth)
		if !stock {
			t.add(futileInBerth + " alone, for " + berth.Rule)
		}
	}
	if !fits && stock {
		t.add(futileInStock)
	}
}

func rejectingRules(filtered engine.Filtered) []string {
	rules := sets.New[string]()
	for _, rejection := range filtered.Rejections {
		rules.Insert(rejection.Rule)
	}
	return sets.List(rules)
}
