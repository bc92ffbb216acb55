package simulation

import (
	"strings"
	"testing"
)

// firstUnready marks the first of the pods as not ready, in a phase.
func firstUnready(phase, state string) string {
	status := "kind: Pod, status: {phase: " + phase + ", conditions: [{type: Ready, status: 'False'}]},"
	return strings.Replace(state, "kind: Pod,", status, 1)
}

func TestUnreadyPods(t *testing.T) {
	const depends = "depends on whether it recovers"
	crashing := func(state string) string { return firstUnready("Running", state) }
	checkVerdicts(t, map[string]verdictCase{
		"an ordered StatefulSet waits for one": {
			state: list{nodes(4, 4), crashing(db.on("n1", "n2"))}, manifests: list{db.scaled(2).upgraded().yaml()},
			want: NotJudged, says: list{"updated 0, lowest 1", "db-0 is not ready", depends},
		},
		"a Deployment replaces it": {
			state: list{nodes(4, 4), crashing(web.on("n1", "n2"))}, manifests: list{web.scaled(2).upgraded().yaml()},
			want: Fits, says: list{"1 to 2 of 2", "lowest 1"},
		},
		"a Deployment scales past it": {
			state: list{nodes(4, 4), crashing(web.on("n1", "n2"))}, manifests: list{web.scaled(3).yaml()}, want: Fits,
		},
		"it does not excuse a pod without room": {
			state: list{nodes(1, 1), crashing(web.on("n1", "n2"))}, manifests: list{web.scaled(3).yaml()},
			want: DoesNotFit, says: list{"refused web-1"},
		},
		"it is no survivor": {
			state: list{nodes(4, 4), crashing(web.on("n2", "n1"))}, req: drainN1, want: Fits, says: list{"survivors 0"},
		},
		"it uses up a budget": {
			state: list{nodes(4, 4), crashing(web.on("n2", "n1")), budgetOf("b", "minAvailable: 1", "")},
			req:   drainN1, want: NotJudged, says: list{"blocked web-v1-1", depends},
		},
		"a budget's status needs no guess": {
			state: list{nodes(4, 4), crashing(web.on("n1", "n2")), budgetOf("b", "minAvailable: 1", "expectedPods: 2, currentHealthy: 1")},
			req:   drainN1, want: Fits,
		},
		"no budget protects one that has not started": {
			state: list{nodes(4, 4), firstUnready("Pending", web.on("n1")), budgetOf("b", "minAvailable: 1", "")},
			req:   drainN1, want: NotJudged, says: list{"0 to 1 of 1", depends},
		},
	})
}
