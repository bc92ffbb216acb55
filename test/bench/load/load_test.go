package main

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/bench/contestant"
	"github.com/berth-sched/berth/test/bench/service"
)

// TestMain keeps a copy of the test binary from running the tests again, and so starting another.
func TestMain(m *testing.M) {
	serveRoles()
	m.Run()
}

func TestSmallestCluster(t *testing.T) {
	*bin, *scale = service.BinForTest(t), 0.001

	t.Run("stock and the service both follow the mock and wake every pod", func(t *testing.T) {
		if err := checkRequeue(t.Context(), []contestant.Contestant{contestant.Default}); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("the stream and every call of the flood are answered", func(t *testing.T) {
		*duration = 100 * time.Millisecond
		if err := checkFlood(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("each simulation places its pod", func(t *testing.T) {
		if err := checkSecondSimulation(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("an ordinary run confirms each search", func(t *testing.T) {
		err := errors.Join(checkReplicas(t.Context(), nil), checkDrainEach(t.Context(), nil), checkAddNodes(t.Context(), nil))
		if err != nil {
			t.Fatal(err)
		}
	})

	t.Run("the cluster of every kind is served, and every call on a growing one is answered", func(t *testing.T) {
		if err := errors.Join(checkFootprint(t.Context(), nil), checkMillion(t.Context(), nil)); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("every committed request gets a node after churn", func(t *testing.T) {
		var requests []json.RawMessage
		if err := json.Unmarshal([]byte(scoreRequests), &requests); err != nil || len(requests) != requestedPods {
			t.Fatalf("score.json has %d requests, want %d: %v", len(requests), requestedPods, err)
		}
		w, err := scaled("varied")
		if err != nil {
			t.Fatal(err)
		}
		cluster := w.Build()
		err = withRig(t.Context(), cluster, func(r *rig) error {
			if _, err := (&churn{rig: r, pods: cluster.Running}).peakWhileReplacing(t.Context(), 200); err != nil {
				return err
			}
			for _, text := range append(requests, json.RawMessage(manifestRequest)) {
				var request berthv1.ScoreRequest
				if err := protojson.Unmarshal(text, &request); err != nil {
					return err
				}
				if answer, err := r.client.Score(t.Context(), &request); len(answer.GetScores()) != 1 {
					t.Errorf("Score(%s) = %v, %v; want one node", text, answer, err)
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
