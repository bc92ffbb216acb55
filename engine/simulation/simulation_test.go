package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/internal/object"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func yaml(documents ...string) *strings.Reader {
	return strings.NewReader(strings.ReplaceAll(strings.Join(documents, "\n---\n"), "\t", " "))
}

func node(name, zone string, cpu int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, status: {allocatable: {cpu: %d, pods: 110}},
		metadata: {name: %s, labels: {kubernetes.io/hostname: %[2]s, topology.kubernetes.io/zone: %s}}}`, cpu, name, zone)
}

// spec is a pod's, with one CPU and any more fields.
func spec(more string) string {
	return "{containers: [{name: c, resources: {requests: {cpu: 1}}}], " + more + "}"
}

func ownedPod(name, owner, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: %s,
		metadata: {name: %s, ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %[3]s, uid: u, controller: true}]}}`, spec(more), name, owner)
}

func workloadYAML(kind, name string, replicas int, podSpec, more string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}},
		template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}, %s}}`, kind, name, replicas, spec(podSpec), more)
}

func class(name, provisioner, mode string) string {
	return fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: %s, volumeBindingMode: %s,
		metadata: {name: %s, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`, provisioner, mode, name)
}

func localVolume(name, node, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: local, capacity: {storage: 10Gi},
		accessModes: [ReadWriteOnce], nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}, %s}}`,
		name, node, more)
}

func boundClaim(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {volumeName: %[1]s}, status: {phase: Bound}}", name)
}

func mount(claim string) string {
	return "volumes: [{name: v, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

const (
	claimSpec      = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}"
	claimTemplates = "volumeClaimTemplates: [{metadata: {name: data}, spec: " + claimSpec + "}]"
	scratchVolume  = "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: " + claimSpec + "}}}]"
	meteredDriver  = "{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: lvm}, spec: {storageCapacity: true}}"
	poolOnN1       = `{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: pool}, storageClassName: lvm, capacity: 25Gi,
		nodeTopology: {matchLabels: {kubernetes.io/hostname: n1}}}`
	oneSlotOnN1 = "{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: lvm, allocatable: {count: 1}}]}}"
	waits       = "WaitForFirstConsumer"
)

var localClass = class("local", "kubernetes.io/no-provisioner", waits)

func prepare(t testing.TB, state, manifests []string, req Request) (*engine.Engine, Request) {
	t.Helper()
	live := engine.New()
	for _, obj := range must(files.Load(files.Stdin, yaml(state...))).Objects {
		live.Put(object.NewRecord(obj))
	}
	for _, document := range must(files.Read(files.Stdin, yaml(manifests...))) {
		must(req.Manifests.Add(document.TypeMeta, document.JSON))
	}
	profile := must(engine.NewProfiles(nil, engine.ProfileOptions{}))["default-scheduler"]
	req.Profiles = func(string) (*engine.Profile, error) { return profile, nil }
	return live, req
}

func TestSimulations(t *testing.T) {
	for name, c := range map[string]struct {
		state, manifests []string
		req              Request
		// placed counts the pods on each node.
		placed   map[string]int
		unplaced int
		// reason is part of the first refusal's.
		reason string
		pinned bool
	}{
		"each replica counts against the next": {
			state: []string{node("n1", "a", 2), node("n2", "a", 3)}, manifests: []string{workloadYAML("Deployment", "web", 1, "", "")},
			req: Request{Replicas: new(int32(9))}, placed: map[string]int{"n1": 2, "n2": 3}, unplaced: 4, reason: "lacks 1 CPU",
		},
		"a Deployment gets the default spread": {
			state: []string{node("n1", "a", 1000), node("n2", "b", 10)}, manifests: []string{workloadYAML("Deployment", "web", 2, "", "")},
			placed: map[string]int{"n1": 1, "n2": 1},
		},
		"claim templates take local volumes of the default class": {
			state:     []string{node("n1", "a", 9), node("n2", "a", 9), localClass, localVolume("v1", "n1", ""), localVolume("v2", "n1", "")},
			manifests: []string{workloadYAML("StatefulSet", "db", 3, "", claimTemplates)},
			placed:    map[string]int{"n1": 2}, unplaced: 1, reason: "no free volume for claim data-db-2",
		},
		"a StatefulSet goes on from its running pods, with the claims it left": {
			state: []string{
				node("n1", "a", 9), node("n2", "a", 2), localClass, strings.Replace(ownedPod("db-0", "StatefulSet", "nodeName: n1"), "name: StatefulSet", "name: db", 1),
				boundClaim("data-db-1"), localVolume("data-db-1", "n2", "claimRef: {namespace: default, name: data-db-1}"),
			},
			manifests: []string{workloadYAML("StatefulSet", "db", 2, "", claimTemplates+", updateStrategy: {type: OnDelete}")},
			placed:    map[string]int{"n2": 1},
		},
		"ephemeral volumes use up a pool": {
			state:     []string{node("n1", "a", 9), class("lvm", "lvm", waits), meteredDriver, poolOnN1},
			manifests: []string{workloadYAML("Deployment", "web", 4, scratchVolume, "")},
			placed:    map[string]int{"n1": 2}, unplaced: 2, reason: "lacks storage capacity",
		},
		"a class in the manifests that binds at once provisions, and its disks take slots": {
			state:     []string{node("n1", "a", 9), oneSlotOnN1},
			manifests: []string{workloadYAML("StatefulSet", "db", 2, "", claimTemplates), class("fast", "lvm", "Immediate")},
			placed:    map[string]int{"n1": 1}, unplaced: 1, reason: "attach slots",
		},
		"a class that binds at once takes existing volumes": {
			state:     []string{node("n1", "a", 9), node("n2", "a", 2), class("local", "kubernetes.io/no-provisioner", "Immediate"), localVolume("v", "n2", "")},
			manifests: []string{workloadYAML("StatefulSet", "db", 2, "", claimTemplates)},
			placed:    map[string]int{"n2": 1}, unplaced: 1, reason: "cannot provision",
		},
		"a shared claim does not tie replicas to one node": {
			state: []string{node("n1", "a", 1), node("n2", "a", 1), class("nfs", "nfs", waits)},
			manifests: []string{
				workloadYAML("Deployment", "web", 2, mount("shared"), ""),
				"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {accessModes: [ReadWriteMany]}}",
			},
			placed: map[string]int{"n1": 1, "n2": 1},
		},
		"a chart's daemons and higher priorities go first, and its tests not at all": {
			state: []string{node("n1", "a", 2)},
			manifests: []string{
				workloadYAML("Deployment", "low", 1, "", ""), workloadYAML("Deployment", "high", 1, "priorityClassName: high", ""),
				"{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {template: {spec: " + spec("") + "}}}",
				"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9}",
				"{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}}, spec: " + spec("") + "}",
				"{apiVersion: v1, kind: Secret, metadata: {name: s}}",
			},
			placed: map[string]int{"n1": 2}, unplaced: 1, reason: "low-1: ",
		},
		"a pod waits for a companion that comes later": {
			state: []string{node("n1", "a", 9)},
			manifests: []string{
				workloadYAML("Deployment", "web", 2, `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
					[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}]}}`, ""),
				workloadYAML("Deployment", "cache", 1, "", ""),
			},
			placed: map[string]int{"n1": 3},
		},
		"a Job runs its parallelism": {
			state:     []string{node("n1", "a", 9)},
			manifests: []string{"{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {parallelism: 3, completions: 8, template: {spec: " + spec("") + "}}}"},
			placed:    map[string]int{"n1": 3},
		},
		"a drain leaves daemons and mirrors, and takes back nobody": {
			state: []string{
				node("n1", "a", 99), node("n2", "b", 2), ownedPod("agent", "DaemonSet", "nodeName: n1"), ownedPod("etcd", "Node", "nodeName: n1"),
				ownedPod("tolerant", "ReplicaSet", "nodeName: n1, tolerations: [{operator: Exists}]"),
			},
			req: Request{DrainNodes: []string{"n1"}}, placed: map[string]int{"n2": 1},
		},
		"a drain frees a single-node disk": {
			state: []string{
				node("n1", "a", 9), node("n2", "b", 9), boundClaim("disk"),
				ownedPod("a", "ReplicaSet", "nodeName: n1, "+mount("disk")), ownedPod("b", "ReplicaSet", "nodeName: n1, "+mount("disk")),
				"{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], csi: {driver: d, volumeHandle: h}}}",
			},
			req: Request{DrainSelector: must(labels.Parse("topology.kubernetes.io/zone=a"))}, placed: map[string]int{"n2": 2},
		},
		"a local volume pins a drained pod": {
			state: []string{node("n1", "a", 9), node("n2", "a", 9), ownedPod("db", "StatefulSet", "nodeName: n1, "+mount("data")), boundClaim("data"), localVolume("data", "n1", "")},
			req:   Request{DrainNodes: []string{"n1"}}, unplaced: 1, reason: "claim data pins the pod to n1", pinned: true,
		},
		"draining every node places nothing": {
			state: []string{node("n1", "a", 9), ownedPod("web", "ReplicaSet", "nodeName: n1, tolerations: [{operator: Exists}]")},
			req:   Request{DrainNodes: []string{"n1"}}, unplaced: 1, reason: allDrained,
		},
		"a copy runs the daemons, and no other pod": {
			state: []string{
				node("n1", "a", 2), ownedPod("agent", "DaemonSet", "nodeName: n1"), ownedPod("old", "ReplicaSet", "nodeName: n1"),
				ownedPod("a", "ReplicaSet", ""), ownedPod("b", "ReplicaSet", ""), ownedPod("c", "ReplicaSet", ""), ownedPod("gated", "ReplicaSet", "schedulingGates: [{name: g}]"),
			},
			req: Request{AddNodes: like("n1", 2), Pending: true}, placed: map[string]int{"n1-copy-1": 2, "n1-copy-2": 2}, unplaced: 1, reason: "lacks 1 CPU",
		},
		"a copy has a pool of its own": {
			state:     []string{node("n1", "a", 9), class("lvm", "lvm", waits), meteredDriver, poolOnN1},
			manifests: []string{workloadYAML("StatefulSet", "db", 5, "", claimTemplates)},
			req:       Request{AddNodes: like("n1", 1)}, placed: map[string]int{"n1": 2, "n1-copy-1": 2}, unplaced: 1, reason: "storage capacity",
		},
		"a copy has the attach limit": {
			state: []string{node("n1", "a", 9), class("lvm", "lvm", waits), oneSlotOnN1}, manifests: []string{workloadYAML("StatefulSet", "db", 3, "", claimTemplates)},
			req: Request{AddNodes: like("n1", 1)}, placed: map[string]int{"n1": 1, "n1-copy-1": 1}, unplaced: 1, reason: "attach slots",
		},
		"a copy has the local disks": {
			state: []string{node("n1", "a", 9), localClass, localVolume("v", "n1", "")}, manifests: []string{workloadYAML("StatefulSet", "db", 3, "", claimTemplates)},
			req: Request{AddNodes: like("n1", 1)}, placed: map[string]int{"n1": 1, "n1-copy-1": 1}, unplaced: 1, reason: "no free volume",
		},
	} {
		t.Run(name, func(t *testing.T) {
			live, req := prepare(t, c.state, c.manifests, c.req)
			before := live.Store().Stats()
			result, err := Run(t.Context(), live, req)
			if err != nil {
				t.Fatal(err)
			}
			placed, refusals := map[string]int{}, []Refusal(nil)
			for _, outcome := range result.Workloads {
				refusals = append(refusals, outcome.Refusals...)
				for _, placement := range outcome.Placements {
					placed[placement.Node]++
				}
			}
			if !maps.Equal(placed, c.placed) || result.Unplaced != c.unplaced {
				t.Fatalf("placed %v and not %d (%+v); want %v and not %d", placed, result.Unplaced, refusals, c.placed, c.unplaced)
			}
			if c.unplaced > 0 {
				if first := refusals[0]; !strings.Contains(first.Pod+": "+first.Reason, c.reason) || first.Pinned != c.pinned {
					t.Errorf("got the refusal %+v, want %q and pinned %t", first, c.reason, c.pinned)
				}
			}
			if diff := cmp.Diff(before, live.Store().Stats()); diff != "" {
				t.Errorf("the live state changed:\n%s", diff)
			}
		})
	}
}

func TestARunStopsWhenCancelled(t *testing.T) {
	live, req := prepare(t, []string{node("n1", "a", 100)}, []string{workloadYAML("Deployment", "web", 100, "", "")}, Request{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	last := 0
	req.Progress = func(placed, _ int) {
		// The live engine takes writes meanwhile, and the run does not see them.
		live.Store().Replace(kinds.Node, nil, "")
		if last = placed; placed == 5 {
			cancel()
		}
	}
	if _, err := Run(ctx, live, req); !errors.Is(err, context.Canceled) || last != 5 {
		t.Errorf("got %v after %d pods, want it cancelled after 5", err, last)
	}
}

func BenchmarkTenThousandReplicas(b *testing.B) {
	var cluster, hosts []string
	for i := range 5000 {
		cluster = append(cluster, node(fmt.Sprint("n", i), fmt.Sprint("z", i%10), 32))
		hosts = append(hosts, fmt.Sprint("n", i), fmt.Sprint("n", i))
	}
	for name, c := range map[string]struct {
		running []string
		applied app
	}{
		"Deployment":  {applied: web},
		"StatefulSet": {applied: db},
		"rollout":     {running: list{web.on(hosts...)}, applied: web.upgraded()},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				live, req := prepare(b, slices.Concat(cluster, c.running), list{c.applied.scaled(10_000).yaml()}, Request{})
				b.StartTimer()
				if result := must(Run(b.Context(), live, req)); result.Placed != 10_000 {
					b.Fatalf("placed %d", result.Placed)
				}
			}
		})
	}
}

func TestBadManifestsNameTheirField(t *testing.T) {
	for want, text := range map[string]string{
		"spec.replica: Forbidden: unknown field":                         workloadYAML("Deployment", "web", 1, "", "replica: 2"),
		"spec.template.spec.tolerations[0].effect":                       workloadYAML("Deployment", "web", 1, "tolerations: [{effect: Never}]", ""),
		"spec.volumeClaimTemplates[0].spec.accessModes[0]":               workloadYAML("StatefulSet", "db", 1, "", "volumeClaimTemplates: [{spec: {accessModes: [RWO]}}]"),
		"must not be negative":                                           workloadYAML("Deployment", "web", -1, "", ""),
		`kind: Unsupported value: "deployment"`:                          workloadYAML("deployment", "web", 1, "", ""),
		"apiVersion: Unsupported value":                                  "{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: web}}",
		"spec.jobTemplate.spec.template.spec.containers: Required value": "{apiVersion: batch/v1, kind: CronJob, metadata: {name: j}}",
	} {
		document := must(files.Read(files.Stdin, yaml(text)))[0]
		if _, err := new(Manifests).Add(document.TypeMeta, document.JSON); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
