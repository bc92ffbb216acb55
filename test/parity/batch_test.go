package parity

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	answersAhead     = "answers given ahead"
	plansAhead       = "answers given after a tentative volume plan"
	answersTaken     = "answers assumed after they were tentative"
	afterRefusal     = "answers given after a refusal"
	stoppedEarly     = "batches that stopped early"
	answeredToTheEnd = "batches answered to the end"
)

func TestAnswersAheadEqualFreshOnes(t *testing.T) {
	required := []string{plansAhead, answersTaken, afterRefusal, stoppedEarly, answeredToTheEnd, podsAssumed}
	runTrials(t, answersAhead, *podsFlag/12, required, func(t *trial, g *generator) error {
		families := g.families()
		if err := g.population(families, t.do); err != nil {
			return err
		}
		for range 4 {
			for _, profile := range []string{stockProfiles[0], ownProfile} {
				if err := t.do(step{verb: askBatch, profile: profile}); err != nil {
					return err
				}
			}
			if err := playRound(t, g, families, g.between(1, 20)); err != nil {
				return err
			}
		}
		return nil
	})
}

// compareBatch lines up the waiting pods. The answers must be those of placing
// and assuming one pod after another, and must leave no trace in the engine.
func (t *trial) compareBatch(s step) error {
	var queries []engine.Query
	for _, pod := range t.unassumed() {
		queries = append(queries, must(t.query(s, pod)))
	}
	untouched, oneByOne := t.engine.Fork(), t.engine.Fork()
	// In two calls, the second given the first one's answers, as a busy scheduler asks.
	half := len(queries) / 2
	batches := engine.NewScheduler(t.engine)
	placements, err := batches.PlaceBatch(context.Background(), false, slices.Values(queries[:half]))
	if err == nil && len(placements) == half {
		var rest []engine.ScheduleResult
		rest, err = batches.PlaceBatch(context.Background(), true, slices.Values(queries[half:]))
		placements = append(placements, rest...)
	}
	batches.Close()
	if err != nil && !errors.Is(err, engine.ErrBatchEnded) {
		return err
	}
	if len(placements) == len(queries) {
		t.tally.add(answeredToTheEnd)
	} else {
		t.tally.add(stoppedEarly)
	}

	for i, got := range placements {
		q := queries[i]
		if want := must(oneByOne.Place(context.Background(), q)); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("answer %d, for pod %s, differs (-one by one +in turn):\n%s", i, q.Pod.Key, cmp.Diff(want, got))
		}
		if got.Node != "" {
			oneByOne.Simulator().Assume(q.Pod, got.Node, got.Volumes)
		}
		if i == 0 {
			continue
		}
		t.tally.add(answersAhead)
		if previous := placements[i-1]; previous.Node == "" {
			t.tally.add(afterRefusal)
		} else if len(previous.Volumes) > 0 {
			t.tally.add(plansAhead)
		}
	}

	if err := sameAnswers(t.engine, untouched, queries); err != nil {
		return fmt.Errorf("answering ahead left a trace: %w", err)
	}
	return t.compareAfterTaking(queries)
}

// compareAfterTaking has a scheduler assume some of its answers while events
// change what they were about. That they were tentative first must not show.
func (t *trial) compareAfterTaking(queries []engine.Query) error {
	ahead, plain := t.engine.Fork(), t.engine.Fork()
	batches := engine.NewScheduler(ahead)
	answers := must(batches.PlaceBatch(context.Background(), false, slices.Values(queries)))
	taken := answers[:len(answers)-t.world.version/10%(len(answers)/2+1)]
	for _, e := range []*engine.Engine{ahead, plain} {
		for i, answer := range answers {
			t.disturb(e, queries[i].Pod, answer, t.world.version/10+i, strconv.Itoa(t.world.version+1+i))
		}
	}
	for i, answer := range taken {
		if answer.Node == "" {
			continue
		}
		plain.Simulator().Assume(queries[i].Pod, answer.Node, answer.Volumes)
		if err := batches.Confirm(queries[i].Pod.UID); err != nil {
			return err
		}
		t.tally.add(answersTaken)
	}
	batches.Retract()
	if err := sameAnswers(ahead, plain, queries); err != nil {
		return fmt.Errorf("after %d answers were assumed: %w", len(taken), err)
	}
	batches.Close()
	ahead.Simulator().Release()
	plain.Simulator().Release()
	return sameAnswers(ahead, plain, queries)
}

// disturb makes one of several changes, or none, to an object of the answer.
func (t *trial) disturb(e *engine.Engine, pod *engine.PendingPod, answer engine.ScheduleResult, choice int, version string) {
	later := func(object kinds.Object) engine.Record {
		object = object.DeepCopyObject().(kinds.Object)
		object.SetResourceVersion(version)
		return engine.NewRecord(object)
	}
	node, placed := find[*corev1.Node](t.world, "", answer.Node)
	if !placed {
		return
	}
	switch choice % 7 {
	case 0:
		e.Delete(later(pod.Object))
	case 1:
		bound := pod.Object.DeepCopy()
		bound.Spec.NodeName = node.Name
		e.Put(later(bound))
	case 2:
		e.Delete(later(node))
	case 3, 4:
		for _, plan := range answer.Volumes {
			e.Put(later(t.newAssumedVolume(pod.Object, plan, node.Name).object))
		}
	}
}

func sameAnswers(e, reference *engine.Engine, queries []engine.Query) error {
	for _, q := range queries {
		if got, want := answersOf(e, q), answersOf(reference, q); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the answers for pod %s differ (-want +got):\n%s", q.Pod.Key, cmp.Diff(want, got))
		}
	}
	if got, want := e.Store().Stats().Assumptions, reference.Store().Stats().Assumptions; got != want {
		return fmt.Errorf("%d assumptions are open, want %d", got, want)
	}
	return nil
}
