package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
	nodeTerms = "spec.affinity.nodeAffinity." + required + ".nodeSelectorTerms"
)

func requests(list string) string {
	return "spec: {containers: [{resources: {requests: {" + list + "}}}]}"
}

func nodeTerm(term string) string {
	return "spec: {affinity: {nodeAffinity: {" + required + ": {nodeSelectorTerms: [" + term + "]}}}}"
}

func spread(fields string) string {
	return "spec: {topologySpreadConstraints: [{topologyKey: z, " + fields + "}]}"
}

var invalid = []struct {
	kind         kinds.Kind
	fields, path string
}{
	{kinds.Pod, requests("cpu: -1"), "spec.containers[0].resources.requests[cpu]"},
	{kinds.Pod, requests("cpu: 9223372036854775808m"), "spec.containers[0].resources.requests[cpu]"},
	{kinds.Pod, requests("memory: '9223372036854775808'"), "spec.containers[0].resources.requests[memory]"},
	{kinds.Pod, requests("Memory: 1Gi"), "spec.containers[0].resources.requests[Memory]"},
	{kinds.Pod, "spec: {initContainers: [{resources: {limits: {memory: '1e99'}}}]}", "spec.initContainers[0].resources.requests[memory]"},
	{kinds.Pod, "spec: {overhead: {memory: 5Ei}, containers: [{resources: {requests: {memory: 5Ei}}}]}", "spec.containers[*].resources.requests[memory]"},
	{kinds.Pod, "spec: {overhead: {memory: -1}}", "spec.overhead[memory]"},
	{kinds.Pod, "spec: {resources: {requests: {cpu: -1}}}", "spec.resources.requests[cpu]"},
	{kinds.Pod, "status: {containerStatuses: [{allocatedResources: {cpu: 1E}}]}", "status.containerStatuses[0].allocatedResources[cpu]"},
	{kinds.Pod, "spec: {initContainers: [{restartPolicy: always}]}", "spec.initContainers[0].restartPolicy"},
	{kinds.Pod, "spec: {containers: [{ports: [{hostPort: 65536}]}]}", "spec.containers[0].ports[0].hostPort"},
	{kinds.Pod, "spec: {containers: [{ports: [{protocol: tcp}]}]}", "spec.containers[0].ports[0].protocol"},
	{kinds.Pod, "spec: {tolerations: [{operator: Exists}, {key: k, operator: Equals}]}", "spec.tolerations[1].operator"},
	{kinds.Pod, "spec: {tolerations: [{key: k, effect: Never}]}", "spec.tolerations[0].effect"},
	{kinds.Pod, "spec: {preemptionPolicy: never}", "spec.preemptionPolicy"},
	{kinds.Pod, "spec: {volumes: [{persistentVolumeClaim: {}}]}", "spec.volumes[0].persistentVolumeClaim.claimName"},
	{kinds.Pod, nodeTerm("{matchExpressions: [{key: k, operator: in, values: [a]}]}"), nodeTerms + "[0].matchExpressions[0].operator"},
	{kinds.Pod, nodeTerm("{matchExpressions: [{key: k, operator: In}]}"), nodeTerms + "[0].matchExpressions[0].values"},
	{kinds.Pod, nodeTerm("{matchExpressions: [{key: k, operator: Gt, values: ['1', '2']}]}"), nodeTerms + "[0].matchExpressions[0].values"},
	{kinds.Pod, nodeTerm("{matchFields: [{key: name, operator: In, values: [a]}]}"), nodeTerms + "[0].matchFields[0].key"},
	{kinds.Pod, nodeTerm("{matchFields: [{key: metadata.name, operator: In, values: [a, b]}]}"), nodeTerms + "[0].matchFields[0].values"},
	{kinds.Pod, "spec: {affinity: {nodeAffinity: {" + preferred + ": [{weight: 0}]}}}", "spec.affinity.nodeAffinity." + preferred + "[0].weight"},
	{kinds.Pod, "spec: {affinity: {podAffinity: {" + preferred + ": [{weight: 101, podAffinityTerm: {topologyKey: z}}]}}}", "spec.affinity.podAffinity." + preferred + "[0].weight"},
	{kinds.Pod, "spec: {affinity: {podAntiAffinity: {" + required + ": [{}]}}}", "spec.affinity.podAntiAffinity." + required + "[0].topologyKey"},
	{kinds.Pod, spread("whenUnsatisfiable: DoNotSchedule"), "spec.topologySpreadConstraints[0].maxSkew"},
	{kinds.Pod, spread("maxSkew: 1, whenUnsatisfiable: Never"), "spec.topologySpreadConstraints[0].whenUnsatisfiable"},
	{kinds.Pod, spread("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 0"), "spec.topologySpreadConstraints[0].minDomains"},
	{kinds.Pod, spread("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honour"), "spec.topologySpreadConstraints[0].nodeTaintsPolicy"},
	{kinds.Pod, spread("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: k, operator: Exists, values: [a]}]}"),
		"spec.topologySpreadConstraints[0].labelSelector.matchExpressions[0].values"},
	{kinds.Node, "spec: {taints: [{key: k}]}", "spec.taints[0].effect"},
	{kinds.Node, "status: {capacity: {pods: -1}}", "status.allocatable[pods]"},
	{kinds.PersistentVolume, "spec: {accessModes: [RWO]}", "spec.accessModes[0]"},
	{kinds.PersistentVolume, "spec: {capacity: {storage: 100E}}", "spec.capacity[storage]"},
	{kinds.PersistentVolumeClaim, "spec: {volumeMode: block}", "spec.volumeMode"},
	{kinds.PersistentVolumeClaim, "spec: {resources: {requests: {storage: -1Gi}}}", "spec.resources.requests[storage]"},
	{kinds.StorageClass, "volumeBindingMode: Wait", "volumeBindingMode"},
	{kinds.PodDisruptionBudget, "spec: {minAvailable: half}", "spec.minAvailable"},
	{kinds.Deployment, "spec: {strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}}", "spec.strategy.rollingUpdate.maxUnavailable"},
	{kinds.DaemonSet, "spec: {updateStrategy: {type: Rolling}}", "spec.updateStrategy.type"},
	{kinds.StatefulSet, "spec: {podManagementPolicy: parallel}", "spec.podManagementPolicy"},
	{kinds.Job, "spec: {parallelism: -1}", "spec.parallelism"},
	{kinds.ResourceQuota, "spec: {scopes: [Besteffort]}", "spec.scopes[0]"},
	{kinds.RuntimeClass, "overhead: {podFixed: {Memory: 1Gi}}", "overhead.podFixed[Memory]"},
	{kinds.CSINode, "spec: {drivers: [{allocatable: {count: -1}}]}", "spec.drivers[0].allocatable.count"},
	{kinds.CSIStorageCapacity, "capacity: -1", "capacity"},
	{kinds.ReplicaSet, "spec: {selector: {matchExpressions: [{key: k, operator: Gt, values: ['1']}]}}", "spec.selector.matchExpressions[0].operator"},
}

func TestInvalidValuesAreNamed(t *testing.T) {
	for _, c := range invalid {
		if _, _, err := manifest.Decode(object(t, c.kind, c.fields)); !slices.Equal(faultPaths(err), []string{c.path}) {
			t.Errorf("%s\ngot %v\nwant one fault at %s", c.fields, err, c.path)
		}
	}
}

func TestOddButStorableObjectsAreAccepted(t *testing.T) {
	for _, c := range []struct {
		kind   kinds.Kind
		fields string
	}{
		{kinds.Pod, requests("memory: 8Ei, cpu: 9223372036854775807m, example.com/gpu: 1, hugepages-1Gi: 1Gi")},
		{kinds.Pod, "spec: {containers: [{resources: {requests: {memory: 1}, limits: {memory: 100E}}}]}"},
		{kinds.Pod, "spec: {tolerations: [{key: k}, {operator: Exists}, {key: k, operator: Gt, value: '1'}]}"},
		{kinds.Pod, nodeTerm("{}, {matchExpressions: [{key: k, operator: Gt, values: [not a number]}]}")},
		{kinds.Pod, stored + spread("maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchExpressions: [{key: k, operator: In}]}")},
		{kinds.Node, "status: {allocatable: {anything: 1, attachable-volumes-aws-ebs: 39}}"},
		{kinds.CSIStorageCapacity, "capacity: '9223372036854775807'"},
	} {
		if _, _, err := manifest.Decode(object(t, c.kind, c.fields)); err != nil {
			t.Errorf("%s: %v", c.fields, err)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	for _, c := range []struct {
		limit  int
		fields func(n int) string
	}{
		{manifest.MaxSelectorTerms, func(n int) string { return nodeTerm(strings.Repeat("{},", n)) }},
		{manifest.MaxSelectorValues, func(n int) string {
			return nodeTerm("{matchExpressions: [{key: k, operator: In, values: [" + strings.Repeat("a,", n) + "]}]}")
		}},
		{manifest.MaxTopologyTerms, func(n int) string {
			return "spec: {affinity: {podAffinity: {" + required + ": [{topologyKey: z}]}, podAntiAffinity: {" + required + ": [" + strings.Repeat("{topologyKey: z},", n-1) + "]}}}"
		}},
		{manifest.MaxContainers, func(n int) string {
			return "spec: {initContainers: [{}], containers: [" + strings.Repeat("{},", n-1) + "]}"
		}},
		{manifest.MaxRequests, func(n int) string {
			var list strings.Builder
			for i := range n {
				fmt.Fprintf(&list, "example.com/r%d: 1,", i)
			}
			return requests(list.String())
		}},
	} {
		if _, _, err := manifest.Decode(object(t, kinds.Pod, c.fields(c.limit))); err != nil {
			t.Errorf("at the limit of %d: %v", c.limit, err)
		}
		if _, _, err := manifest.Decode(object(t, kinds.Pod, c.fields(c.limit+1))); err == nil || !strings.Contains(err.Error(), "at most") {
			t.Errorf("past the limit of %d: %v", c.limit, err)
		}
		if err := manifest.CheckLimits(undefaulted(t, kinds.Pod, c.fields(c.limit)).(*corev1.Pod)); err != nil {
			t.Errorf("CheckLimits at the limit of %d: %v", c.limit, err)
		}
		if manifest.CheckLimits(undefaulted(t, kinds.Pod, c.fields(c.limit+1)).(*corev1.Pod)) == nil {
			t.Errorf("CheckLimits accepts a pod past the limit of %d", c.limit)
		}
	}
}

func TestCheckLimitsIgnoresValidity(t *testing.T) {
	for _, c := range invalid {
		if c.kind != kinds.Pod {
			continue
		}
		if err := manifest.CheckLimits(undefaulted(t, c.kind, c.fields).(*corev1.Pod)); err != nil {
			t.Errorf("%s: %v", c.fields, err)
		}
	}
}

func TestValidateDoesNotExpandExponents(t *testing.T) {
	for _, amount := range []string{"1e999999999", "0e999999999"} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Overhead: corev1.ResourceList{"cpu": resource.MustParse(amount)}}}
		if faults := manifest.Validate(pod); len(faults) != 1 || faults[0].Field != "spec.overhead[cpu]" {
			t.Errorf("%s: %v", amount, faults)
		}
	}
}

func TestValidPodCostsNextToNoAllocations(t *testing.T) {
	pod := undefaulted(t, kinds.Pod, `spec: {
		containers: [{ports: [{hostPort: 80, protocol: TCP}], resources: {requests: {cpu: 1, memory: 1Gi}}}],
		tolerations: [{operator: Exists, effect: NoExecute}],
		affinity: {nodeAffinity: {`+required+`: {nodeSelectorTerms: [{matchExpressions: [{key: k, operator: Exists}]}]}}},
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}}]}`)
	if allocations := testing.AllocsPerRun(10, func() { manifest.Validate(pod) }); allocations > 1 {
		t.Errorf("%v allocations, want at most the report", allocations)
	}
}
