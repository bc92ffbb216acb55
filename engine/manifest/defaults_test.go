package manifest_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

const (
	inDefault = "metadata: {name: x, namespace: default}, "
	pending   = "status: {phase: Pending}, "
	podWith   = inDefault + pending + "spec: {schedulerName: default-scheduler, "
	labelled  = "metadata: {name: x, namespace: default, labels: {rev: new, tenant: a}}, "
	stored    = "metadata: {name: x, namespace: default, labels: {rev: new}, uid: u, resourceVersion: '7'}, "
	staleTerm = `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: z, matchLabelKeys: [rev],
		labelSelector: {matchExpressions: [{key: rev, operator: In, values: [old]}]}}]}}`
)

var defaults = []struct {
	name        string
	kind        kinds.Kind
	given, want string
}{
	{"limits stand in for requests", kinds.Pod,
		`spec: {initContainers: [{resources: {limits: {cpu: 3}}}], containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 2, memory: 1Gi}}}]}`,
		podWith + `initContainers: [{resources: {requests: {cpu: 3}, limits: {cpu: 3}}}],
		containers: [{resources: {requests: {cpu: 0, memory: 1Gi}, limits: {cpu: 2, memory: 1Gi}}}]}`},
	{"quantities round up", kinds.Pod,
		`spec: {overhead: {cpu: 1100u}, containers: [{resources: {limits: {cpu: 1n}}}]}`,
		podWith + `overhead: {cpu: 2m}, containers: [{resources: {requests: {cpu: 1m}, limits: {cpu: 1m}}}]}`},
	{"pod-level requests come from containers, then limits", kinds.Pod,
		`spec: {resources: {limits: {cpu: 4, memory: 8Gi, hugepages-2Mi: 8Mi}},
		initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}],
		containers: [{resources: {requests: {cpu: 1, hugepages-2Mi: 2Mi, ephemeral-storage: 1Gi}}}]}`,
		podWith + `resources: {requests: {cpu: 2, memory: 8Gi, hugepages-2Mi: 8Mi}, limits: {cpu: 4, memory: 8Gi, hugepages-2Mi: 8Mi}},
		initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}],
		containers: [{resources: {requests: {cpu: 1, hugepages-2Mi: 2Mi, ephemeral-storage: 1Gi}}}]}`},
	{"empty pod-level resources stay empty", kinds.Pod,
		`spec: {resources: {}, containers: [{resources: {requests: {cpu: 1}}}]}`,
		podWith + `resources: {}, containers: [{resources: {requests: {cpu: 1}}}]}`},
	{"the host network takes host ports", kinds.Pod,
		`spec: {hostNetwork: true, containers: [{ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]}]}`,
		podWith + `hostNetwork: true, containers: [{ports: [{containerPort: 80, hostPort: 80, protocol: TCP}, {containerPort: 53, hostPort: 53, protocol: UDP}]}]}`},
	{"other ports do not", kinds.Pod,
		`spec: {containers: [{ports: [{containerPort: 80}]}]}`,
		podWith + `containers: [{ports: [{containerPort: 80, protocol: TCP}]}]}`},
	{"inline volumes", kinds.Pod,
		`spec: {volumes: [{rbd: {image: i}}, {ephemeral: {volumeClaimTemplate: {spec: {}}}}]}`,
		podWith + `volumes: [{rbd: {image: i, pool: rbd}}, {ephemeral: {volumeClaimTemplate: {spec: {volumeMode: Filesystem}}}}]}`},
	{"label keys join the selector", kinds.Pod,
		labelled + `spec: {affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: z,
		matchLabelKeys: [rev, absent], mismatchLabelKeys: [tenant], labelSelector: {matchExpressions: [{key: tenant, operator: Exists}]}}}]}},
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [rev], labelSelector: {}},
		{maxSkew: 1, topologyKey: h, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [rev]}]}`,
		labelled + pending + `spec: {schedulerName: default-scheduler,
		affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: z,
		matchLabelKeys: [rev, absent], mismatchLabelKeys: [tenant], labelSelector: {matchExpressions: [{key: tenant, operator: Exists},
		{key: rev, operator: In, values: [new]}, {key: tenant, operator: NotIn, values: [a]}]}}}]}},
		topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [rev],
		labelSelector: {matchExpressions: [{key: rev, operator: In, values: [new]}]}},
		{maxSkew: 1, topologyKey: h, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [rev]}]}`},
	{"a stored pod keeps the selector it was created with", kinds.Pod,
		stored + `status: {phase: Running}, spec: {schedulerName: other, ` + staleTerm + `}`,
		stored + `status: {phase: Running}, spec: {schedulerName: other, ` + staleTerm + `}`},
	{"allocatable comes from capacity", kinds.Node,
		`status: {capacity: {cpu: 4}}`, `status: {capacity: {cpu: 4}, allocatable: {cpu: 4}}`},
	{"but only as a whole", kinds.Node,
		`status: {capacity: {cpu: 4, pods: 9}, allocatable: {cpu: 3}}`, `status: {capacity: {cpu: 4, pods: 9}, allocatable: {cpu: 3}}`},
	{"a namespace has its name as a label", kinds.Namespace,
		`metadata: {name: x, labels: {kubernetes.io/metadata.name: other}}`, `metadata: {name: x, labels: {kubernetes.io/metadata.name: x}}`},
	{"a controller selects its template", kinds.ReplicationController,
		`spec: {template: {metadata: {labels: {app: a}}}}`, inDefault + `spec: {selector: {app: a}, template: {metadata: {labels: {app: a}}}}`},
	{"a free volume", kinds.PersistentVolume,
		`spec: {rbd: {image: i}}`, `spec: {volumeMode: Filesystem, rbd: {image: i, pool: rbd}}, status: {phase: Available}`},
	{"a reserved volume", kinds.PersistentVolume,
		`spec: {claimRef: {name: c}}`, `spec: {volumeMode: Filesystem, claimRef: {name: c}}, status: {phase: Available}`},
	{"a bound volume", kinds.PersistentVolume,
		`spec: {claimRef: {name: c, uid: u}}`, `spec: {volumeMode: Filesystem, claimRef: {name: c, uid: u}}, status: {phase: Bound}`},
	{"a released volume", kinds.PersistentVolume,
		`spec: {volumeMode: Block}, status: {phase: Released}`, `spec: {volumeMode: Block}, status: {phase: Released}`},
	{"a claim", kinds.PersistentVolumeClaim, ``, inDefault + pending + `spec: {volumeMode: Filesystem}`},
	{"a class", kinds.StorageClass, ``, `volumeBindingMode: Immediate`},
	{"a driver", kinds.CSIDriver, ``, `spec: {attachRequired: true, storageCapacity: false, preventPodSchedulingIfMissing: false}`},
	{"a driver that does not attach", kinds.CSIDriver,
		`spec: {attachRequired: false}`, `spec: {attachRequired: false, storageCapacity: false, preventPodSchedulingIfMissing: false}`},
}

// undefaulted decodes a fixture as it is written.
func undefaulted(t testing.TB, kind kinds.Kind, fields string) kinds.Object {
	t.Helper()
	info, _ := kinds.Lookup(kind)
	obj := info.New()
	if unknown, err := manifest.Unmarshal(object(t, kind, fields), obj); err != nil || unknown != nil {
		t.Fatalf("bad fixture: unknown fields %q, error %v", unknown, err)
	}
	return obj
}

func TestDefaults(t *testing.T) {
	for _, c := range defaults {
		t.Run(c.name, func(t *testing.T) {
			got, _, err := manifest.Decode(object(t, c.kind, c.given))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(undefaulted(t, c.kind, c.want), got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
