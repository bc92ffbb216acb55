package simulation

import (
	"fmt"
	"strings"
	"testing"
)

const gpuClass = `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}`

func gpusOn(node string, count int) string {
	var devices []string
	for i := range count {
		devices = append(devices, fmt.Sprintf("{name: gpu-%d}", i))
	}
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %s}, spec: {driver: gpu.example.com,
		nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%s]}}`, node, strings.Join(devices, ", "))
}

const oneGPU = "{devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}"

const (
	gpuTemplate = "{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu}, spec: {spec: " + oneGPU + "}}"
	sharedClaim = "{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared}, spec: " + oneGPU + "}"
)

// allocatedClaim holds gpu-0 of a node, for the pods with these names and UIDs.
func allocatedClaim(meta, node string, users ...string) string {
	for i, user := range users {
		users[i] = fmt.Sprintf("{resource: pods, name: %s, uid: %[1]s}", user)
	}
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {%s}, spec: %s, status: {reservedFor: [%s],
		allocation: {devices: {results: [{request: gpu, driver: gpu.example.com, pool: %s, device: gpu-0}]},
		nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[4]s]}]}]}}}}`,
		meta, oneGPU, strings.Join(users, ", "), node)
}

// withUIDs gives each of the first pods of a Deployment its name as UID.
func withUIDs(state, deployment string, pods int) string {
	for i := range pods {
		name := fmt.Sprintf("%s-v1-%d", deployment, i)
		state = strings.Replace(state, "{name: "+name+",", "{name: "+name+", uid: "+name+",", 1)
	}
	return state
}

func TestDevices(t *testing.T) {
	trainer := web.named("trainer").whose("resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]")
	server := web.named("server").whose("resourceClaims: [{name: gpu, resourceClaimName: shared}]")
	legacy := strings.Replace(web.named("legacy").scaled(3).yaml(), "requests: {cpu: 1}", "limits: {example.com/gpu: 1}", 1)

	trainerOnN1 := withUIDs(trainer.on("n1"), "trainer", 1)
	trainerOnN1 = strings.Replace(trainerOnN1, "kind: Pod,", "kind: Pod, status: {resourceClaimStatuses: [{name: gpu, resourceClaimName: held}]},", 1)
	const heldByTrainer = "name: held, ownerReferences: [{apiVersion: v1, kind: Pod, name: trainer-v1-0, uid: trainer-v1-0, controller: true}]"
	trainerOnN1 += "\n---\n" + allocatedClaim(heldByTrainer, "n1", "trainer-v1-0")

	serversOnN1 := withUIDs(server.on("n1", "n1"), "server", 2)
	serversOnN1 += "\n---\n" + allocatedClaim("name: shared", "n1", "server-v1-0", "server-v1-1")

	cluster := strings.Join(list{nodes(8, 8), gpuClass, gpusOn("n1", 1)}, "\n---\n")
	const quota = `{apiVersion: v1, kind: ResourceQuota, metadata: {name: gpus}, spec: {hard: {gpu.deviceclass.resource.k8s.io/devices: 1}}}`
	recreated := trainer.upgraded().having("strategy: {type: Recreate}")

	checkVerdicts(t, map[string]verdictCase{
		"each replica gets a claim from the template": {
			state: list{cluster, gpusOn("n2", 2)}, manifests: list{trainer.scaled(4).yaml(), gpuTemplate},
			want: DoesNotFit, says: list{"trainer created: 0 to 3 of 4"},
		},
		"a class backs an extended resource": {
			state: list{cluster, gpusOn("n2", 1)}, manifests: list{legacy},
			want: DoesNotFit, says: list{"legacy created: 0 to 2 of 3"},
		},
		"replicas share a claim, and its node": {
			state: list{cluster}, manifests: list{server.scaled(3).yaml(), sharedClaim},
			want: Fits, says: list{"server-1 on n1", "server-2 on n1", "server-3 on n1"},
		},
		"applying a claim again leaves its devices taken": {
			state: list{cluster, serversOnN1}, manifests: list{sharedClaim, gpuTemplate, trainer.yaml()}, want: DoesNotFit,
		},
		"a pod that leaves frees its device": {
			state: list{cluster, gpuTemplate, trainerOnN1}, manifests: list{recreated.yaml()}, want: Fits,
		},
		"a surge has no device to start on": {
			state: list{cluster, gpuTemplate, trainerOnN1}, manifests: list{trainer.upgraded().yaml()}, want: DoesNotFit,
		},
		"a drained pod needs a device elsewhere": {
			state: list{cluster, gpuTemplate, trainerOnN1}, req: drainN1, want: DoesNotFit,
		},
		"a drained pod gets a new claim": {
			state: list{cluster, gpusOn("n2", 1), gpuTemplate, trainerOnN1}, req: drainN1,
			want: Fits, says: list{"trainer-v1-0 on n2"},
		},
		"a shared claim moves once its last pod has left": {
			state: list{cluster, gpusOn("n2", 1), serversOnN1}, req: drainN1,
			want: Fits, says: list{"server-v1-0 on n2", "server-v1-1 on n2"},
		},
		"an unused claim is allocated again": {
			state: list{cluster, gpusOn("n2", 1), allocatedClaim("name: shared", "n1")}, manifests: list{server.yaml()},
			req: drainN1, want: Fits, says: list{"server-1 on n2"},
		},
		"a pending pod gets the claim that it lacks": {
			state: list{cluster, gpuTemplate, trainer.podsOn("")}, req: Request{Pending: true},
			want: Fits, says: list{"trainer-v1-0 on n1"},
		},
		"an added node has its model's devices, free": {
			state: list{cluster, gpuTemplate, trainerOnN1}, manifests: list{trainer.scaled(4).yaml()},
			req:  Request{AddNodes: []Copies{{Like: "n1", Count: 2}}},
			want: DoesNotFit, says: list{"1 to 3 of 4", "on n1-copy-1", "on n1-copy-2"},
		},
		"a quota counts devices": {
			state: list{cluster, gpusOn("n2", 2), gpuTemplate, quota}, manifests: list{trainer.scaled(2).yaml()},
			want: DoesNotFit, says: list{"0 to 1 of 2", "admission refuses its ResourceClaim"},
		},
		"a template that does not exist": {
			state: list{cluster, strings.Replace(gpuTemplate, "{name: gpu}", "{name: other}", 1)}, manifests: list{trainer.yaml()},
			want: DoesNotFit, says: list{"the ResourceClaimTemplate gpu does not exist"},
		},
		"files without templates": {
			state: list{cluster, gpusOn("n2", 1), trainerOnN1}, req: drainN1,
			want: NotJudged, says: list{`names the ResourceClaimTemplate "gpu"`},
		},
	})
}
