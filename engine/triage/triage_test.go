package triage_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/triage"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

// cluster reads one object a line, given in flow style without its braces.
func cluster(t *testing.T, objects ...string) *engine.Engine {
	t.Helper()
	contents, err := files.Load(files.Stdin, strings.NewReader("--- {"+strings.Join(objects, "}\n--- {")+"}"))
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New()
	if err := e.Load(contents.Objects...); err != nil {
		t.Fatal(err)
	}
	return e
}

func node(name, spec string) string {
	return fmt.Sprintf("apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}, spec: {%s}, "+
		"status: {allocatable: {cpu: 4, memory: 4Gi, pods: 110}}", name, spec)
}

func asking(requests string) string {
	return "containers: [{name: c, image: app, resources: {requests: {" + requests + "}}}]"
}

func pod(meta, spec string) string {
	return "apiVersion: v1, kind: Pod, metadata: {" + meta + "}, spec: {" + spec + "}"
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: u, controller: true}]", kind, name)
}

// replicas are pods of a Deployment of which the files have no object.
func replicas(name string, count int, meta, spec string) (pods []string) {
	for i := range count {
		pods = append(pods, pod(fmt.Sprintf("name: %s-%d, labels: {app: %[1]s, pod-template-hash: h}, %[3]s, %s",
			name, i, ownedBy("ReplicaSet", name+"-h"), meta), spec))
	}
	return pods
}

func run(t *testing.T, e *engine.Engine, req triage.Request) *triage.Result {
	t.Helper()
	result, err := triage.Run(t.Context(), e, req)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// outline has a line for each cause, and checks that it has a text and a fix.
func outline(t *testing.T, result *triage.Result) (lines []string) {
	t.Helper()
	for _, cause := range result.Causes {
		line := strings.Join(strings.Fields(fmt.Sprint(cause.Pods, " ", cause.Rule, " ", cause.Reason, " ", cause.Subject)), " ") + ":"
		for _, w := range cause.Workloads {
			line += fmt.Sprintf(" %s/%s=%d", w.Kind, w.Name, w.Pods)
		}
		if cause.Text == "" || cause.Fix.Text == "" {
			t.Errorf("%s has the text %q and the fix %q", line, cause.Text, cause.Fix.Text)
		}
		lines = append(lines, line)
	}
	return lines
}

func expect(t *testing.T, result *triage.Result, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outline(t, result)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func workload(kind kinds.Kind, name string) triage.Request {
	return triage.Request{Workload: engine.Ref{Kind: kind, Key: kinds.Key{Namespace: "default", Name: name}}}
}

func TestPodsAreGroupedByCauseAndNotByText(t *testing.T) {
	objects := []string{
		node("n1", ""),
		pod("name: running", "nodeName: n1, "+asking("cpu: 1")),
		pod("name: leaving, deletionTimestamp: '2026-01-01T00:00:00Z'", asking("cpu: 9")),
		pod("name: small", asking("cpu: 1")),
		pod("name: queued", "schedulingGates: [{name: example.com/queue}], "+asking("cpu: 9")),
		pod("name: broken, uid: u, resourceVersion: '1'", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, "+
			"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {'a b': c}}}], "+asking("cpu: 1")),
	}
	objects = append(objects, replicas("web", 3, "creationTimestamp: '2026-01-02T00:00:00Z'", asking("cpu: 5"))...)
	objects = append(objects, replicas("api", 2, "namespace: shop, creationTimestamp: '2026-01-01T00:00:00Z'", asking("cpu: 7"))...)
	objects = append(objects, replicas("cache", 4, "", asking("memory: 5Gi"))...)
	e := cluster(t, objects...)

	all := run(t, e, triage.Request{})
	expect(t, all,
		"5 NodeResourcesFit RequestTooLarge cpu: Deployment/web=3 Deployment/api=2",
		"4 NodeResourcesFit RequestTooLarge memory: Deployment/cache=4",
		"1 NotModelled: Pod/broken=1",
		"1 Schedulable default-scheduler: Pod/small=1",
		"1 SchedulingGated example.com/queue: Pod/queued=1")
	if first := all.Causes[0]; first.Since.UTC().Day() != 1 || first.Example.Pod.Name != "web-0" || !all.Causes[1].Since.IsZero() {
		t.Errorf("got %+v, want the oldest pod's time and the largest workload's example", first)
	}

	expect(t, run(t, e, triage.Request{Namespace: "shop"}), "2 NodeResourcesFit RequestTooLarge cpu: Deployment/api=2")
	web := "3 NodeResourcesFit RequestTooLarge cpu: Deployment/web=3"
	expect(t, run(t, e, triage.Request{Selector: labels.SelectorFromSet(labels.Set{"app": "web"})}), web)
	expect(t, run(t, e, workload(kinds.Deployment, "web")), web)
	expect(t, run(t, e, workload(kinds.ReplicaSet, "web-h")), web)
	if _, err := triage.Run(t.Context(), e, workload(kinds.Deployment, "api")); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("a workload of another namespace gave %v", err)
	}
}

func TestAlikePodsAreExplainedOnceAndOthersApart(t *testing.T) {
	objects := []string{
		node("n1", ""),
		"apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, " +
			"provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer",
		"apiVersion: v1, kind: PersistentVolume, metadata: {name: kept}, spec: {storageClassName: local, capacity: {storage: 1Gi}, " +
			"accessModes: [ReadWriteOnce], claimRef: {namespace: default, name: data-7}}, status: {phase: Available}",
		pod("name: picky", "nodeName: n1, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "+
			"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {batch.kubernetes.io/job-completion-index: '3'}}}]}}, "+asking("")),
	}
	for i := range 20 {
		objects = append(objects,
			fmt.Sprintf("apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-%d}, "+
				"spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}", i),
			pod(fmt.Sprintf("name: db-%d, labels: {apps.kubernetes.io/pod-index: '%[1]d'}, %s", i, ownedBy("StatefulSet", "db")),
				fmt.Sprintf("volumes: [{name: v, persistentVolumeClaim: {claimName: data-%d}}], %s", i, asking(""))),
			pod(fmt.Sprintf("name: work-%d, labels: {batch.kubernetes.io/job-completion-index: '%[1]d'}, %s", i, ownedBy("Job", "work")),
				asking("")))
	}
	explained := 0
	result := run(t, cluster(t, objects...), triage.Request{Pause: func() { explained++ }})
	got := map[string]int{}
	for _, cause := range result.Causes {
		got[cause.Rule] += cause.Pods
	}
	if diff := cmp.Diff(map[string]int{"": 20, "VolumeBinding": 19, "InterPodAffinity": 1}, got); diff != "" || explained != 4 {
		t.Errorf("explained %d pods, want 4\n%s", explained, diff)
	}
}

func TestPodsThatTheirOwnSpreadTellsApartAreExplainedApart(t *testing.T) {
	const label = "apps.kubernetes.io/pod-index"
	const spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, " +
		"whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {" + label + ": '0'}}}], "
	e := cluster(t, node("n1", ""), node("n2", "unschedulable: true"),
		pod("name: other-0, labels: {"+label+": '0'}", "nodeName: n1, "+asking("")),
		pod("name: db-0, labels: {"+label+": '0'}, "+ownedBy("StatefulSet", "db"), spread+asking("")),
		pod("name: db-1, labels: {"+label+": '1'}, "+ownedBy("StatefulSet", "db"), spread+asking("")))
	got := map[bool]int{}
	for _, cause := range run(t, e, triage.Request{}).Causes {
		got[cause.Reason == triage.Schedulable] += cause.Pods
	}
	if got[true] != 1 || got[false] != 1 {
		t.Errorf("%d pods fit and %d do not, want one each", got[true], got[false])
	}
}

func controller(kind, meta, spec, podSpec string) string {
	group := "apps"
	if kind == "Job" {
		group = "batch"
	}
	return fmt.Sprintf("apiVersion: %s/v1, kind: %s, metadata: {%s}, spec: {selector: {matchLabels: {app: a}}, "+
		"template: {metadata: {labels: {app: a}}, spec: {%s}}, %s}", group, kind, meta, podSpec, spec)
}

func quota(hard string) string {
	return "apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {" + hard + "}}"
}

func TestPodsThatWereNeverCreated(t *testing.T) {
	web := []string{
		controller("Deployment", "name: web", "replicas: 5", asking("cpu: 1")),
		controller("ReplicaSet", "name: web-h, "+ownedBy("Deployment", "web"), "replicas: 5", asking("cpu: 1")),
		replicas("web", 1, "", "nodeName: n1, "+asking("cpu: 1"))[0],
	}
	claims := "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 2Gi}}}}]"
	for name, c := range map[string]struct {
		objects []string
		req     triage.Request
		want    []string
		fix     string
	}{
		"a full quota": {
			append(web[:3:3], quota("requests.cpu: 1")), triage.Request{},
			[]string{"4 FailedCreate default/team: Deployment/web=4"}, "raise ResourceQuota team to requests.cpu=5",
		},
		"a quota with room for some": {
			append(web[:3:3], quota("pods: 2")), workload(kinds.Deployment, "web"),
			[]string{"3 FailedCreate default/team: Deployment/web=3", "1 NotCreated: Deployment/web=1"}, "pods=5",
		},
		"no obstacle, in a listing": {web, triage.Request{}, nil, ""},
		"another label":             {append(web[:3:3], quota("pods: 1")), triage.Request{Selector: labels.Nothing()}, nil, ""},
		"a refusal that only the ReplicaSet has seen": {
			[]string{web[1] + ", status: {replicas: 0, conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate}]}"},
			triage.Request{}, []string{"5 FailedCreate default/web: Deployment/web=5"}, "kubectl describe -n default rs/web-h",
		},
		"a LimitRange": {
			append(web[:3:3], "apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {cpu: 2}}]}"),
			triage.Request{}, []string{"4 FailedCreate default/web: Deployment/web=4"}, "change the template of Deployment web",
		},
		"a StatefulSet's claims": {
			[]string{controller("StatefulSet", "name: db", claims, asking("")), quota("requests.storage: 1Gi")}, triage.Request{},
			[]string{"2 FailedCreate default/team: StatefulSet/db=2"}, "requests.storage=4Gi",
		},
		"a DaemonSet, for the nodes that it tolerates": {
			[]string{controller("DaemonSet", "name: agent", "", asking("")), quota("pods: 0")}, workload(kinds.DaemonSet, "agent"),
			[]string{"1 FailedCreate default/team: DaemonSet/agent=1"}, "pods=1",
		},
		"a CronJob's Job": {
			[]string{controller("Job", "name: nightly-1, "+ownedBy("CronJob", "nightly"), "parallelism: 2000000000", asking("")), quota("pods: 0")},
			workload(kinds.CronJob, "nightly"), []string{"2000000000 FailedCreate default/team: CronJob/nightly=2000000000"}, "pods=2G",
		},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []string{node("n1", ""), node("n2", "taints: [{key: gpu, effect: NoSchedule}]")}
			result := run(t, cluster(t, append(nodes, c.objects...)...), c.req)
			expect(t, result, c.want...)
			if len(result.Causes) == 0 {
				return
			}
			if first := result.Causes[0]; first.Uncreated != first.Pods || !strings.Contains(first.Fix.Text, c.fix) {
				t.Errorf("got %+v, want only uncreated pods and a fix with %q", first, c.fix)
			}
		})
	}
}

func TestBoundPodsThatCannotStart(t *testing.T) {
	storage := []string{
		node("n1", ""), node("n2", ""), node("down", "taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]"),
		"apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce], " +
			"csi: {driver: disks.example.com, volumeHandle: d}}",
		"apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk}, status: {phase: Bound}",
	}
	user := func(name, node, revision, meta, phase string) string {
		return pod(fmt.Sprintf("name: %s, labels: {pod-template-hash: %s}, %s", name, revision, meta),
			"nodeName: "+node+", volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], "+
				"containers: [{name: c, volumeMounts: [{name: v, mountPath: /v}]}]") + ", status: {phase: " + phase + "}"
	}
	attachedTo := func(node string) string {
		return "apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: va}, " +
			"spec: {attacher: disks.example.com, nodeName: " + node + ", source: {persistentVolumeName: disk}}"
	}
	current := ownedBy("ReplicaSet", "web-b")
	stuck := user("new", "n2", "b", current, "Pending")
	for name, c := range map[string]struct {
		objects []string
		reason  engine.Reason
		fix     string
	}{
		"the old revision has the disk": {
			[]string{stuck, user("old", "n1", "a", ownedBy("ReplicaSet", "web-a"), "''")}, "OldRevision", "Recreate",
		},
		"a sibling has it":  {[]string{stuck, user("twin", "n1", "b", current, "Running")}, "VolumeInUse", "a claim of its own"},
		"a stranger has it": {[]string{stuck, user("backup", "n1", "x", "", "Running")}, "VolumeInUse", "node of pod backup"},
		"its user is terminating": {
			[]string{stuck, user("old", "n1", "x", "deletionTimestamp: '2026-01-01T00:00:00Z'", "Running")},
			"VolumeStillAttached", "wait for pod old",
		},
		"it has yet to detach": {[]string{stuck, attachedTo("n1")}, "VolumeStillAttached", "VolumeAttachment va"},
		"of two that have not started, one has the attachment": {
			[]string{stuck, user("twin", "n1", "b", current, "Pending"), attachedTo("n1")}, "VolumeInUse", "a claim of its own",
		},
		"or else came first": {
			[]string{user("new", "n2", "b", "creationTimestamp: '2026-01-01T00:00:00Z'", "Pending"), user("old", "n1", "x", "", "Pending")},
			"VolumeInUse", "node of pod old",
		},
		"the node lacks the driver": {
			[]string{stuck, "apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n1}, " +
				"spec: {drivers: [{name: disks.example.com, nodeID: n1}]}"}, "DriverMissing", "registered on n2",
		},
		"the node is down":         {[]string{user("new", "down", "b", current, "Pending")}, "NodeNotReady", "repair down"},
		"the node is gone":         {[]string{user("new", "n9", "b", current, "Pending")}, "NodeGone", "delete it"},
		"the disk is on its node":  {objects: []string{stuck, user("old", "n2", "x", "", "Running")}},
		"it is attached already":   {objects: []string{stuck, user("old", "n1", "x", "", "Running"), attachedTo("n2")}},
		"both run, so it can work": {objects: []string{user("new", "n2", "b", "", "Running"), user("old", "n1", "x", "", "Running")}},
	} {
		t.Run(name, func(t *testing.T) {
			e := cluster(t, append(c.objects, storage...)...)
			result := run(t, e, triage.Request{})
			if c.reason == "" {
				expect(t, result)
				return
			}
			if len(result.Causes) != 1 {
				t.Fatalf("got %q", outline(t, result))
			}
			cause := result.Causes[0]
			if cause.Reason != c.reason || cause.Pods != 1 || cause.Workloads[0].Pod != "new" || !strings.Contains(cause.Fix.Text, c.fix) {
				t.Errorf("got %+v, want %s and a fix with %q", cause, c.reason, c.fix)
			}
			stored, err := e.Store().PendingPod(kinds.Key{Namespace: "default", Name: "new"}, "")
			if err != nil {
				t.Fatal(err)
			}
			if x, err := e.Explain(t.Context(), engine.Query{Pod: stored}, 1); err != nil || x.Headline != cause.Text {
				t.Errorf("Explain says %q, %v; want %q", x.Headline, err, cause.Text)
			}
		})
	}
}
