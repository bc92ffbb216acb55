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
	plansAhead       = "answers given after a supposed volume plan"
	answersTaken     = "answers assumed after they were supposed"
	afterRefusal     = "answers given after a refusal"
	stoppedEarly     = "line-ups that stopped early"
	answeredToTheEnd = "line-ups answered to the end"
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
				if err := t.do(step{verb: askInTurn, profile: profile}); err != nil {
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

// compareInTurn lines up the waiting pods. The answers must be those of placing
// and assuming one pod after another, and must leave no trace in the engine.
func (t *trial) compareInTurn(s step) error {
	var queries []engine.Query
	for _, pod := range t.unassumed() {
		queries = append(queries, must(t.query(s, pod)))
	}
	untouched, oneByOne := t.engine.Fork(), t.engine.Fork()
	// In two calls, the second given the first one's answers, as a busy scheduler asks.
	half := len(queries) / 2
	placements, err := t.engine.PlaceInTurn(context.Background(), nil, slices.Values(queries[:half]))
	if err == nil && len(placements) == half {
		var rest []engine.Answer
		rest, err = t.engine.PlaceInTurn(context.Background(), placements, slices.Values(queries[half:]))
		placements = append(placements, rest...)
	}
	if err != nil && !errors.Is(err, engine.ErrCannotLookAhead) {
		return err
	}
	if len(placements) == len(queries) {
		t.tally.add(answeredToTheEnd)
	} else {
		t.tally.add(stoppedEarly)
	}

	for i, answer := range placements {
		q, got := queries[i], answer.ScheduleResult
		if want := must(oneByOne.Place(context.Background(), q)); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("answer %d, for pod %s, differs (-one by one +in turn):\n%s", i, q.Pod.Key, cmp.Diff(want, got))
		}
		if got.Node != "" {
			oneByOne.Assume(scheduler, q.Pod, got.Node, got.Volumes)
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
// change what they were about. That they were supposed first must not show.
func (t *trial) compareAfterTaking(queries []engine.Query) error {
	ahead, plain := t.engine.Fork(), t.engine.Fork()
	answers := must(ahead.PlaceInTurn(context.Background(), nil, slices.Values(queries)))
	taken := answers[:len(answers)-t.world.version/10%(len(answers)/2+1)]
	for _, e := range []*engine.Engine{ahead, plain} {
		for i, answer := range answers {
			t.disturb(e, answer, t.world.version/10+i, strconv.Itoa(t.world.version+1+i))
		}
		for _, answer := range taken {
			if answer.Node != "" {
				e.Assume(scheduler, answer.Pod, answer.Node, answer.Volumes)
				t.tally.add(answersTaken)
			}
		}
	}
	if err := sameAnswers(ahead, plain, queries); err != nil {
		return fmt.Errorf("after %d answers were assumed: %w", len(taken), err)
	}
	ahead.Release(scheduler)
	plain.Release(scheduler)
	return sameAnswers(ahead, plain, queries)
}

// disturb makes one of several changes, or none, to an object of the answer.
func (t *trial) disturb(e *engine.Engine, answer engine.Answer, choice int, version string) {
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
		e.Delete(later(answer.Pod.Object))
	case 1:
		bound := answer.Pod.Object.DeepCopy()
		bound.Spec.NodeName = node.Name
		e.Put(later(bound))
	case 2:
		e.Delete(later(node))
	case 3, 4:
		for _, plan := range answer.Volumes {
			e.Put(later(t.newHold(answer.Pod.Object, plan, node.Name).object))
		}
	}
}

func sameAnswers(e, reference *engine.Engine, queries []engine.Query) error {
	for _, q := range queries {
		if got, want := answersOf(e, q), answersOf(reference, q); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the answers for pod %s differ (-want +got):\n%s", q.Pod.Key, cmp.Diff(want, got))
		}
	}
	if got, want := e.Stats().Assumptions, reference.Stats().Assumptions; got != want {
		return fmt.Errorf("%d assumptions are open, want %d", got, want)
	}
	return nil
}
