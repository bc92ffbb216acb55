package parity

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/engine"
)

const (
	answersAhead     = "answers given ahead"
	plansAhead       = "answers given after a supposed volume plan"
	afterRefusal     = "answers given after a refusal"
	stoppedEarly     = "line-ups that stopped early"
	answeredToTheEnd = "line-ups answered to the end"
)

func TestAnswersAheadEqualFreshOnes(t *testing.T) {
	required := []string{plansAhead, afterRefusal, stoppedEarly, answeredToTheEnd, podsAssumed}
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
	placements, err := t.engine.PlaceInTurn(nil, slices.Values(queries[:half]))
	if err == nil && len(placements) == half {
		var rest []engine.Answer
		rest, err = t.engine.PlaceInTurn(placements, slices.Values(queries[half:]))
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
		q, got := queries[i], answer.Placement
		if want := must(oneByOne.Place(q)); !reflect.DeepEqual(got, want) {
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

	if got, want := t.engine.Stats().Assumptions, untouched.Stats().Assumptions; got != want {
		return fmt.Errorf("%d assumptions are open afterwards, want %d", got, want)
	}
	for _, q := range queries {
		if got, want := answersOf(t.engine, q), answersOf(untouched, q); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the answers for pod %s changed (-before +after):\n%s", q.Pod.Key, cmp.Diff(want, got))
		}
	}
	return nil
}
