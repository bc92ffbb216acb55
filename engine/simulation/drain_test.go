package simulation

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestDrains(t *testing.T) {
	jobPod := strings.Replace(db.named("web").podsOn("n1"), kindStatefulSet, kindJob, 1)
	checkVerdicts(t, map[string]verdictCase{
		"a budget that allows nothing": {
			state: list{nodes(4, 4), web.podsOn("n1"), budgetOf("strict", "minAvailable: 1", "expectedPods: 1, currentHealthy: 1, desiredHealthy: 1")},
			req:   drainN1, want: DoesNotFit, says: list{"blocked web-v1-0: PodDisruptionBudget default/strict allows no disruption"},
		},
		"a budget lets pods go one by one": {
			state: list{nodes(4, 4), web.on("n1", "n1", "n1"), budgetOf("b", "maxUnavailable: 1", "")},
			req:   drainN1, want: Fits, says: list{"3 to 3 of 3, placed 3, survivors 0"},
		},
		"a replacement without room holds up the next": {
			state: list{nodes(4, 1), web.on("n1", "n1", "n1"), budgetOf("b", "minAvailable: 50%", "")},
			req:   drainN1, want: DoesNotFit, says: list{"3 to 2 of 3, placed 1", "blocked web-v1-2", "does not start"},
		},
		"two budgets on one pod": {
			state: list{nodes(4, 4), web.on("n1"), budgetOf("a", "minAvailable: 0", ""), budgetOf("b", "minAvailable: 0", "")},
			req:   drainN1, want: DoesNotFit, says: list{"a and b all cover it"},
		},
		"an unhealthy pod may always go": {
			state: list{nodes(4, 4), web.on("n1"),
				budgetOf("b", "minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow", "expectedPods: 1, desiredHealthy: 1")},
			req: drainN1, want: Fits,
		},
		"another replica frees the budget": {
			state: list{nodes(4, 4), web.on("n1"), budgetOf("b", "minAvailable: 1", "")}, manifests: list{web.scaled(2).yaml()},
			req: drainN1, want: Fits,
		},
		"a budget by percentage cannot scale a Job": {
			state: list{nodes(4, 4), jobPod, budgetOf("b", "maxUnavailable: 100%", "")},
			req:   drainN1, want: DoesNotFit, says: list{"it needs the scale of Job default/web"},
		},
		"a pod that was pending before is no failure": {
			state: list{nodes(1, 1), web.podsOn("n1", "")}, req: drainN1, want: Fits,
		},
	})
}

func TestRemovals(t *testing.T) {
	removeZone := Request{RemoveSelector: must(labels.Parse("topology.kubernetes.io/zone=z1"))}
	spread := web.whose(`topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
		whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]`)
	checkVerdicts(t, map[string]verdictCase{
		"a drained zone still counts as a domain": {
			state: list{nodes(4, 4), spread.on("n1", "n2")}, req: drainN1, want: DoesNotFit,
		},
		"a removed zone does not, nor do budgets and daemons": {
			state: list{nodes(4, 4), spread.on("n1", "n2"), agent.on("n1", "n2"), budgetOf("b", "maxUnavailable: 0", "")},
			req:   removeZone, want: Fits, says: list{"2 to 2 of 2, placed 1, survivors 1"},
		},
		"a disk goes with its node": {
			state: list{nodes(4, 4), db.whose(mount("data")).podsOn("n1"), boundClaim("data"), localVolume("data", "n1", "")},
			req:   removeZone, want: DoesNotFit, says: list{"(pinned true): claim data pins the pod to n1"},
		},
	})
}

func TestAddedNodesGetDaemons(t *testing.T) {
	large := web.needing("3500m")
	forN1 := agent.whose(`affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}}`)
	elsewhere := agent.whose("nodeSelector: {topology.kubernetes.io/zone: z1}")
	checkVerdicts(t, map[string]verdictCase{
		"one that is pending on the model": {
			state: list{nodes(4), large.podsOn("n1", ""), forN1.podsOn("")}, req: Request{AddNodes: like("n1", 1), Pending: true},
			want: DoesNotFit, says: list{"agent-n1-copy-1 on n1-copy-1", "refused web-v1-1"},
		},
		"a Node among the manifests": {
			state: list{nodes(4), agent.on("n1")}, manifests: list{node("extra", "z9", 4), large.yaml()},
			want: DoesNotFit, says: list{"agent-extra on extra"},
		},
		"not one that selects other nodes": {
			state: list{nodes(4), elsewhere.on("n1")}, manifests: list{node("extra", "z9", 4), large.yaml()}, want: Fits,
		},
		"pods alone may not show what it selects": {
			state: list{nodes(4, 1), forN1.podsOn("n1")}, manifests: list{node("extra", "z9", 4), large.yaml()}, want: NotJudged,
		},
	})
}
