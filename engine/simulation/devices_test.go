package simulation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-sched/berth/engine"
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

func TestQuotasCountDevicesUnderEveryName(t *testing.T) {
	const (
		byClass  = "gpu.deviceclass.resource.k8s.io/devices"
		explicit = "example.com/gpu"
		implicit = "deviceclass.resource.kubernetes.io/gpu"
	)
	quota := func(name string, hard int, status string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {%s: %d}}, status: {%s}}",
			name, hard, status)
	}
	requesting := func(manifests, name string) string {
		return strings.ReplaceAll(manifests, "requests: {cpu: 1}", "limits: {"+name+": 1}")
	}
	cluster := strings.Join(list{nodes(8, 8), gpuClass, gpusOn("n1", 4), gpusOn("n2", 4), gpuTemplate}, "\n---\n")
	const heldByWeb = `name: held, annotations: {resource.kubernetes.io/extended-resource-claim: "true"},
		ownerReferences: [{apiVersion: v1, kind: Pod, name: web-v1-0, uid: web-v1-0, controller: true}]`
	running := requesting(withUIDs(web.on("n1"), "web", 1), explicit)
	running = strings.Replace(running, "kind: Pod,", "kind: Pod, status: {extendedResourceClaimStatus: {resourceClaimName: held}},", 1)
	running += "\n---\n" + allocatedClaim(heldByWeb, "n1", "web-v1-0")

	three := web.named("new").scaled(3)
	ways := map[string]string{
		"a template": three.whose("resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]").yaml(),
		explicit:     requesting(three.yaml(), explicit),
		implicit:     requesting(three.yaml(), implicit),
	}
	cases := map[string]verdictCase{}
	for _, name := range []string{byClass, "requests." + explicit, "requests." + implicit, "count/resourceclaims.resource.k8s.io"} {
		for way, manifest := range ways {
			cases[name+" counts "+way+" once"] = verdictCase{
				state: list{cluster, running, quota(name, 3, "")}, manifests: list{manifest},
				want: DoesNotFit, says: list{"0 to 2 of 3", "exceeded quota"},
			}
		}
		cases[name+" is given back"] = verdictCase{
			state:     list{cluster, running, quota(name, 1, "")},
			manifests: list{requesting(web.upgraded().having("strategy: {type: Recreate}").yaml(), explicit)}, want: Fits,
		}
		cases[name+" refuses a manifest's claim"] = verdictCase{
			state:     list{cluster, quota(name, 1, "used: {"+name+": 1}")},
			manifests: list{sharedClaim, web.whose("resourceClaims: [{name: gpu, resourceClaimName: shared}]").yaml()},
			want:      DoesNotFit,
		}
	}
	gateOff := Request{Features: must(engine.NewFeatures("1.35", nil))}
	for name, want := range map[string]Verdict{byClass: DoesNotFit, "requests." + explicit: Fits, "requests." + implicit: Fits} {
		cases[name+" without DRAExtendedResource"] = verdictCase{
			state: list{cluster, quota(name, 1, "")}, manifests: list{ways["a template"]}, req: gateOff, want: want,
		}
	}
	cases["a missing template does not excuse another pod's quota"] = verdictCase{
		state:     list{nodes(8, 8), gpuClass, gpusOn("n1", 4), quota(byClass, 1, "")},
		manifests: list{ways[explicit], web.whose("resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}]").yaml()},
		want:      DoesNotFit, says: list{"exceeded quota", `names the ResourceClaimTemplate "gpu"`},
	}
	checkVerdicts(t, cases)
}
