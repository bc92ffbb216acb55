package simulation

import (
	"strings"
	"testing"
)

func TestManifestWithoutReplicas(t *testing.T) {
	applied := func(spec string) string {
		meta := `{name: web, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":` + spec + `}'}}`
		return strings.Replace(web.on("n1", "n1", "n1"), "{name: web}", meta, 1)
	}
	manifests := list{web.scaled(0).yaml()}
	checkVerdicts(t, map[string]verdictCase{
		"the last one had them": {
			state: list{nodes(4), applied(`{"replicas":3}`)}, manifests: manifests, want: Fits, says: list{"3 to 1 of 1"},
		},
		"the last one had none": {
			state: list{nodes(4), applied("{}")}, manifests: manifests, want: Fits, says: list{"3 to 3 of 3"},
		},
	})
}

func TestUncreatedPodsCompete(t *testing.T) {
	quota := func(pods string) string {
		return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: " + pods + "}}}"
	}
	state := list{nodes(9), quota("1"), web.on("n1"), web.named("other").scaled(1).yaml()}
	checkVerdicts(t, map[string]verdictCase{
		"for quota that a rollout frees": {
			state: state, manifests: list{web.scaled(1).upgraded().having("strategy: {type: Recreate}").yaml()}, want: NotJudged,
		},
		"for a quota that is raised": {state: state, manifests: list{quota("2"), web.scaled(2).yaml()}, want: NotJudged},
		"unless it has room for all": {state: state, manifests: list{quota("3"), web.scaled(2).yaml()}, want: Fits},
	})
}

func TestVictimsUseUpTheirBudget(t *testing.T) {
	guarded := web.whose("priority: -2")
	other := web.named("other").whose("priority: -1")
	checkVerdicts(t, map[string]verdictCase{
		"the second preemptor spares it": {
			state: list{nodes(1, 1, 1), guarded.on("n1", "n2"), other.on("n3"),
				budgetOf("b", "maxUnavailable: 1", "disruptionsAllowed: 1")},
			manifests: list{web.named("urgent").scaled(2).yaml()},
			want:      DoesNotFit, says: list{"preempts web-v1-", "preempts other-v1-0"},
		},
	})
}
