package simulation

import (
	"strings"
	"testing"
)

func TestDeployments(t *testing.T) {
	const recreate = "strategy: {type: Recreate}"
	lonely := web.whose(apart(""))
	lonelyByRevision := web.whose(apart("matchLabelKeys: [pod-template-hash]"))
	replicaSet := strings.NewReplacer("Deployment", "ReplicaSet", "{name: web}", "{name: web-v1}").Replace(web.yaml())
	meshed := strings.ReplaceAll(web.podsOn("n1"), "containers: [", "containers: [{name: mesh, resources: {requests: {cpu: 1}}}, ")
	checkVerdicts(t, map[string]verdictCase{
		"applying it unchanged does nothing": {
			state: list{nodes(2), web.on("n1", "n1")}, manifests: list{web.scaled(2).yaml()},
			want: Fits, says: list{"web unchanged: 2 to 2 of 2, placed 0"},
		},
		"replicas is the new total": {
			state: list{nodes(3), web.on("n1", "n1")}, manifests: list{web.yaml()}, req: Request{Replicas: new(int32(3))},
			want: Fits, says: list{"web scaled: 2 to 3 of 3, placed 1"},
		},
		"a manifest without replicas keeps the number": {
			state: list{nodes(3), web.on("n1", "n1")}, manifests: list{web.upgraded().yaml()},
			want: Fits, says: list{"web updated: 2 to 2 of 2, placed 2", "RollingUpdate updated 2, lowest 2"},
		},
		"scaling down makes room": {
			state: list{nodes(2), web.on("n1", "n1")}, manifests: list{db.yaml(), web.scaled(1).yaml()}, want: Fits,
		},
		"a surge with no room sticks": {
			state: list{nodes(2), web.on("n1", "n1")}, manifests: list{web.upgraded().yaml()},
			want: DoesNotFit, says: list{"lowest 2; it stops with 0 of 2 pods updated and 2 available, at web-1", "lacks 1 CPU"},
		},
		"unavailability makes room": {
			state:     list{nodes(3), web.on("n1", "n1", "n1")},
			manifests: list{web.upgraded().having("strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}").yaml()},
			want:      Fits, says: list{"updated 3, lowest 2"},
		},
		"a change that trimming drops still rolls out": {
			state:     list{nodes(2), web.on("n1", "n1")},
			manifests: list{strings.Replace(web.yaml(), "name: c,", "name: c, env: [{name: A}],", 1)}, want: DoesNotFit,
		},
		"anti-affinity on every node blocks the surge": {
			state: list{nodes(4, 4, 4), lonely.podsOn("n1", "n2", "n3")}, manifests: list{lonely.upgraded().yaml()},
			want: DoesNotFit, says: list{"updated 0"},
		},
		"Recreate gets past it, with only pods to go by": {
			state: list{nodes(4, 4, 4), lonely.podsOn("n1", "n2", "n3")}, manifests: list{lonely.scaled(3).having(recreate).yaml()},
			want: Fits, says: list{"3 to 3 of 3, placed 3", "Recreate updated 3, lowest 0"},
		},
		"a new revision's hash gets past it too": {
			state: list{nodes(4, 4), lonelyByRevision.on("n1", "n2")}, manifests: list{lonelyByRevision.upgraded().yaml()}, want: Fits,
		},
		"more replicas have the running hash": {
			state: list{nodes(4, 4), lonelyByRevision.on("n1", "n2")}, manifests: list{lonelyByRevision.scaled(4).yaml()},
			want: DoesNotFit, says: list{"web scaled: 2 to 2 of 4, placed 0"},
		},
		"a hook has finished before the surge needs its room": {
			state: list{nodes(2), web.on("n1")}, want: Fits, says: list{"migrate-1 on n1"},
			manifests: list{web.upgraded().yaml(), `{apiVersion: batch/v1, kind: Job, spec: {template: {spec: ` + spec("") + `}},
				metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}`},
		},
		"a paused one only scales": {
			state: list{nodes(2), web.on("n1")}, manifests: list{web.needing("9").scaled(2).having("paused: true").yaml()},
			want: Fits, says: list{"1 to 2 of 2", "updated 0"},
		},
		"an autoscaler raises the number": {
			state: list{nodes(2)}, want: DoesNotFit, says: list{"0 to 2 of 3"},
			manifests: list{web.scaled(1).yaml(), `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h},
				spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 3, maxReplicas: 9}}`},
		},
		"new pods get the injected sidecar": {
			state:     list{nodes(3), web.yaml(), replicaSet, meshed},
			manifests: list{web.scaled(2).yaml()}, want: DoesNotFit, says: list{"lacks 1 CPU"},
		},
		"a pod's ephemeral volume is given back": {
			state: list{nodes(9), class("lvm", "lvm", waits), meteredDriver, strings.Replace(poolOnN1, "25Gi", "0", 1),
				web.whose(scratchVolume).on("n1"),
				`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: web-v1-0-v}, status: {phase: Bound},
					spec: {volumeName: v, storageClassName: lvm, resources: {requests: {storage: 10Gi}}}}`,
				"{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}}"},
			manifests: list{web.whose(scratchVolume).upgraded().having(recreate).yaml()}, want: Fits,
		},
	})
}

func TestAdmissionCounts(t *testing.T) {
	quota := func(hard string) string {
		return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {" + hard + "}}}"
	}
	checkVerdicts(t, map[string]verdictCase{
		"a LimitRange gives pods a request": {
			state:     list{nodes(4), "{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}"},
			manifests: list{web.needing("").scaled(20).yaml()}, want: DoesNotFit, says: list{"0 to 4 of 20"},
		},
		"a quota stops the third pod": {
			state: list{nodes(9), quota("cpu: 2")}, manifests: list{web.scaled(5).yaml()},
			want: DoesNotFit, says: list{"0 to 2 of 5", "exceeded quota: q"},
		},
		"a full quota blocks a surge": {
			state: list{nodes(9), quota("pods: 2"), web.on("n1", "n1")}, manifests: list{web.upgraded().yaml()}, want: DoesNotFit,
		},
		"a full quota lets an evicted pod's replacement in": {
			state: list{nodes(9, 9), quota("pods: 1"), web.on("n1")}, req: drainN1, want: Fits,
		},
		"a RuntimeClass adds overhead": {
			state:     list{nodes(4), "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 4}}}"},
			manifests: list{web.whose("runtimeClassName: vm").scaled(2).yaml()}, want: DoesNotFit, says: list{"0 to 0 of 2"},
		},
	})
}

func TestStatefulSets(t *testing.T) {
	onDisk := db.having(claimTemplates)
	byIndex := db.named("web").whose(apart("matchLabelKeys: [apps.kubernetes.io/pod-index]"))
	checkVerdicts(t, map[string]verdictCase{
		"a larger pod cannot follow its disk": {
			state: list{nodes(2, 9), localClass, onDisk.on("n1"), boundClaim("data-db-0"),
				localVolume("data-db-0", "n1", "claimRef: {namespace: default, name: data-db-0}"), localVolume("spare", "n2", "")},
			manifests: list{onDisk.needing("3").yaml()}, want: DoesNotFit, says: list{"db updated: 1 to 0 of 1", "lowest 0", "at db-0"},
		},
		"it stops at the highest ordinal": {
			state: list{nodes(3), db.on("n1", "n1", "n1")}, manifests: list{db.needing("2").yaml()},
			want: DoesNotFit, says: list{"updated 0, lowest 2", "at db-2"},
		},
		"a partition leaves the lower ordinals": {
			state:     list{nodes(4), db.on("n1", "n1", "n1")},
			manifests: list{db.needing("2").having("updateStrategy: {rollingUpdate: {partition: 2}}").yaml()},
			want:      Fits, says: list{"updated 1, lowest 2", "db-2 on n1"},
		},
		"maxUnavailable takes several at once": {
			state:     list{nodes(3), db.on("n1", "n1", "n1")},
			manifests: list{db.upgraded().having("updateStrategy: {rollingUpdate: {maxUnavailable: 2}}").yaml()},
			want:      Fits, says: list{"updated 3, lowest 1"},
		},
		"ordinals start where it says": {
			state: list{nodes(3), db.on("n1", "n1")}, manifests: list{db.having("ordinals: {start: 1}").yaml()},
			want: Fits, says: list{"placed 1", "db-2 on n1"},
		},
		"each pod has its own index": {
			state: list{nodes(3)}, manifests: list{byIndex.scaled(3).yaml()}, want: Fits,
		},
	})
}

func TestDaemonSets(t *testing.T) {
	const surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	checkVerdicts(t, map[string]verdictCase{
		"it goes node by node": {
			state: list{nodes(1, 1, 1), agent.on("n1", "n2", "n3")}, manifests: list{agent.upgraded().yaml()},
			want: Fits, says: list{"updated 3, lowest 2"},
		},
		"a full node stops it": {
			state: list{nodes(2, 1, 2), agent.on("n1", "n2", "n3")}, manifests: list{agent.needing("2").yaml()},
			want: DoesNotFit, says: list{"updated 1, lowest 2", "at agent-n2"},
		},
		"a surge keeps every node served": {
			state: list{nodes(2, 2), agent.on("n1", "n2")}, manifests: list{agent.upgraded().having(surge).yaml()},
			want: Fits, says: list{"updated 2, lowest 2"},
		},
		"a surge needs room for both": {
			state: list{nodes(2, 1), agent.on("n1", "n2")}, manifests: list{agent.upgraded().having(surge).yaml()}, want: DoesNotFit,
		},
	})
}
