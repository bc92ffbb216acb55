package server_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/scenario"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/server/files"
)

// puzzle is a cluster and a pod to find room for.
type puzzle struct {
	config  *configv1.KubeSchedulerConfiguration
	objects []kinds.Object
	pod     *corev1.Pod
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(text string) []kinds.Object {
	return must(files.Load(files.Stdin, strings.NewReader(text))).Objects
}

func (p puzzle) service() *server.Service {
	return must(server.New(server.Source{Objects: p.objects}, server.Config{Scheduler: p.config, Log: slog.New(slog.DiscardHandler)}))
}

func (p puzzle) explain(t *testing.T, nodes ...string) *berthv1.Explanation {
	t.Helper()
	pod := &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: must(p.pod.Marshal())}}
	resp, err := p.service().Explain(t.Context(), &berthv1.ExplainRequest{Pod: pod, Nodes: nodes, Limit: 100})
	if err != nil {
		t.Fatal(err)
	}
	return resp.GetExplanation()
}

// after applies an edit as a client of the API would.
func (p puzzle) after(edit *berthv1.Edit) puzzle {
	ref := edit.GetObject()
	isTarget := func(o kinds.Object) bool {
		kind, _ := kinds.Of(o)
		return string(kind) == ref.GetKind() && o.GetNamespace() == ref.GetNamespace() && o.GetName() == ref.GetName()
	}
	decode := func(data []byte) kinds.Object {
		info, _ := kinds.Lookup(kinds.Kind(ref.GetKind()))
		object := info.New()
		must(manifest.Unmarshal(data, object))
		return object
	}
	patched := func(o kinds.Object) kinds.Object {
		return decode(must(strategicpatch.StrategicMergePatch(must(json.Marshal(o)), must(edit.GetPatch().MarshalJSON()), o)))
	}
	p.objects = slices.Clone(p.objects)
	switch {
	case edit.GetDelete():
		p.objects = slices.DeleteFunc(p.objects, isTarget)
	case edit.GetCreate() != nil:
		p.objects = append(p.objects, decode(must(edit.GetCreate().MarshalJSON())))
	case isTarget(p.pod):
		p.pod = patched(p.pod).(*corev1.Pod)
	default:
		at := slices.IndexFunc(p.objects, isTarget)
		p.objects[at] = patched(p.objects[at])
	}
	return p
}

// checkChanges makes each finding's first change, then each one's second, and
// wants the pod to fit. It returns the rules whose changes it made.
func (p puzzle) checkChanges(t *testing.T, miss *berthv1.Miss) (proven []string) {
	t.Helper()
	for choice := range 2 {
		changed, rules := p, []string(nil)
		var made []string
		node := miss.GetNode()
		for _, finding := range miss.GetFindings() {
			if strings.HasPrefix(finding.GetText(), "is refused by") {
				t.Errorf("%s does not explain its refusal of %s: %s", finding.GetRule(), miss.GetNode(), finding.GetDetail())
			}
			changes := slices.DeleteFunc(slices.Clone(finding.GetChanges()), func(c *berthv1.Suggestion) bool { return len(c.GetEdits()) == 0 })
			if len(changes) == 0 {
				return nil
			}
			change := changes[min(choice, len(changes)-1)]
			for _, edit := range change.GetEdits() {
				changed = changed.after(edit)
				if edit.GetCreate() != nil && edit.GetObject().GetKind() == string(kinds.Node) {
					node = edit.GetObject().GetName()
				}
			}
			made, rules = append(made, change.GetText()), append(rules, finding.GetRule())
		}
		if x := changed.explain(t, node); x.GetFeasible() != 1 {
			t.Errorf("after %q, %s", made, x.GetHeadline())
		}
		proven = rules
	}
	return proven
}

func TestSuggestedChangesMakeThePodFit(t *testing.T) {
	proven, filters := sets.New[string](), sets.New[string]()
	for _, s := range must(scenario.Load(os.DirFS("testdata/scenarios"))) {
		if s.Pod == nil || len(s.Assumed) > 0 {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			filters.Insert(must(engine.NewProfiles(s.Config, engine.ProfileOptions{}))[corev1.DefaultSchedulerName].Filters()...)
			p := puzzle{s.Config, s.Cluster, s.Pod}
			x := p.explain(t)
			if int(x.GetFeasible()) != len(s.Answer.Feasible) || len(x.GetMisses()) != len(s.Answer.Rejected) {
				t.Fatalf("%d nodes fit and %d miss; want %v", x.GetFeasible(), len(x.GetMisses()), s.Answer)
			}
			for _, miss := range x.GetMisses() {
				first := s.Answer.Rejected[miss.GetNode()].Rule
				if !slices.ContainsFunc(x.GetObstacles(), func(o *berthv1.Obstacle) bool { return o.GetRule() == first }) {
					t.Errorf("%s refuses %s, but is not among the obstacles", first, miss.GetNode())
				}
				proven.Insert(p.checkChanges(t, miss)...)
			}
		})
	}
	for _, f := range slices.Concat(faults, loneFaults) {
		p := puzzleOf([]fault{f})
		miss := p.explain(t, "node").GetMisses()[0]
		f.wantIn(t, miss)
		proven.Insert(p.checkChanges(t, miss)...)
	}
	if unproven := filters.Difference(proven); len(unproven) > 0 {
		t.Errorf("no change was tried for %v", sets.List(unproven))
	}
}

// A fault is a way in which a node refuses the pod, as lines to add to each and other objects.
type fault struct{ rule, labels, nodeSpec, podSpec, container, objects, says string }

var faults = []fault{
	{rule: "NodeUnschedulable", nodeSpec: "unschedulable: true", says: "is cordoned"},
	{rule: "TaintToleration", nodeSpec: "taints: [{key: team, value: db, effect: NoSchedule}]", says: "has the taint team=db:NoSchedule"},
	{rule: "NodeAffinity", podSpec: "nodeSelector: {disk: ssd}", says: "nodeSelector disk=ssd"},
	{
		rule: "NodePorts", container: "ports: [{containerPort: 80, hostPort: 8080}]", says: "host port 8080/TCP taken by pod ingress",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: ingress, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ingress, uid: u, controller: true}]}, spec: {nodeName: node, containers: [{name: c, ports: [{containerPort: 1, hostPort: 8080}]}]}}",
	},
	{
		rule: "NodeResourcesFit", container: "resources: {requests: {cpu: 1500m}}", says: "lacks 500m CPU",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: hog, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: hog, uid: u, controller: true}]}, spec: {nodeName: node, containers: [{name: c, resources: {requests: {cpu: 3}}}]}}",
	},
	{
		rule: "InterPodAffinity", says: "anti-affinity of pod hermit",
		objects: `{apiVersion: v1, kind: Pod, metadata: {name: hermit, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: hermit, uid: u, controller: true}]}, spec: {nodeName: node, containers: [{name: c}], affinity: {podAntiAffinity: {
		  requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}}}`,
	},
	{
		rule: "PodTopologySpread", says: "1 in a, 0 in b",
		podSpec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, labelSelector: {matchLabels: {app: web}}}]",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: twin, labels: {app: web}}, spec: {nodeName: node, containers: [{name: c}]}}",
	},
	{
		rule: "VolumeBinding", podSpec: "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]", says: "claim data names lost, which is gone",
		objects: `{apiVersion: v1, kind: List, items: [
		  {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer},
		  {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {volume.kubernetes.io/selected-node: lost}},
		    spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`,
	},
}

// loneFaults write the same fields as others, or make them moot.
var loneFaults = []fault{
	{rule: "NodeName", podSpec: "nodeName: other", says: "spec.nodeName, other"},
	{rule: "NodeDeclaredFeatures", container: "restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers}]", says: "does not declare"},
	{rule: "NodeResourcesFit", container: "resources: {requests: {example.com/gpu: 2}}", says: "lacks 2 example.com/gpu"},
	{
		rule: "VolumeZone", podSpec: "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]", says: "no node is in",
		labels: "topology.kubernetes.io/zone: east", objects: `{apiVersion: v1, kind: List, items: [
		  {apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, labels: {topology.kubernetes.io/zone: west}}},
		  {apiVersion: v1, kind: PersistentVolumeClaim, spec: {volumeName: disk},
		    metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}}]}`,
	},
	{rule: "TaintToleration", nodeSpec: "taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]", says: "not-ready"},
	{rule: "PodTopologySpread", podSpec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]", says: "lacks the label rack"},
	{
		rule: "PodTopologySpread", says: "past maxSkew 1",
		podSpec: "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}, " +
			"{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: twin, labels: {app: web}}, spec: {nodeName: node, containers: [{name: c}]}}",
	},
	{
		rule: "NodeAffinity", says: "zone In (b, c); it has zone=a",
		podSpec: "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b, c]}]}]}}}",
	},
	{
		rule: "InterPodAffinity", says: "not near a pod with app=db",
		podSpec: "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]}}",
	},
	{
		rule: "InterPodAffinity", says: "too near pod db",
		podSpec: "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]}}",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: db, labels: {app: db}}, spec: {nodeName: node, containers: [{name: c}]}}",
	},
	{
		rule: "VolumeRestrictions", podSpec: "volumes: [{name: v, iscsi: {iqn: disk, targetPortal: p, lun: 0}}]", says: "in use by pod writer",
		objects: "{apiVersion: v1, kind: Pod, metadata: {name: writer, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: writer, uid: u, controller: true}]}, spec: {nodeName: node, containers: [{name: c}], volumes: [{name: v, iscsi: {iqn: disk, targetPortal: p, lun: 0}}]}}",
	},
}

func (f fault) wantIn(t *testing.T, miss *berthv1.Miss) {
	t.Helper()
	if !slices.ContainsFunc(miss.GetFindings(), func(got *berthv1.Finding) bool {
		return got.GetRule() == f.rule && strings.Contains(got.GetText()+"; "+got.GetDetail(), f.says)
	}) {
		t.Errorf("%s does not say %q in %v", f.rule, f.says, miss)
	}
}

func puzzleOf(chosen []fault) puzzle {
	var all fault
	for _, f := range chosen {
		add := func(to *string, part, separator string) {
			if part != "" {
				*to += part + separator
			}
		}
		add(&all.labels, f.labels, ", ")
		add(&all.nodeSpec, f.nodeSpec, ", ")
		add(&all.podSpec, f.podSpec, ", ")
		add(&all.container, f.container, ", ")
		add(&all.objects, strings.ReplaceAll(f.objects, "\t", " "), "\n---\n")
	}
	objects := load(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {%s containers: [{%s name: c}]}}
---
%s{apiVersion: v1, kind: Node, metadata: {name: node, labels: {%[5]s zone: a}}, spec: {%[4]s}, status: {allocatable: {cpu: 4, pods: 10}}}
---
{apiVersion: v1, kind: Node, metadata: {name: other, labels: {%[5]s zone: b}}, status: {allocatable: {cpu: 1, pods: 0}}}
---
{apiVersion: v1, kind: Node, metadata: {name: spare, labels: {%[5]s}}, status: {allocatable: {cpu: 4, pods: 10, example.com/gpu: 2}}}`,
		all.podSpec, all.container, all.objects, all.nodeSpec, all.labels))
	return puzzle{objects: objects[1:], pod: objects[0].(*corev1.Pod)}
}

func TestEveryFailingRuleIsReportedAndItsChangesAddUp(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var chosen []fault
			for _, i := range random.Perm(len(faults))[:1+random.IntN(len(faults))] {
				chosen = append(chosen, faults[i])
			}
			p := puzzleOf(chosen)
			x := p.explain(t, "node")
			if len(x.GetObstacles()) != len(chosen) {
				t.Errorf("got the obstacles %v, want %d", x.GetObstacles(), len(chosen))
			}
			for _, f := range chosen {
				f.wantIn(t, x.GetMisses()[0])
			}
			if p.checkChanges(t, x.GetMisses()[0]) == nil {
				t.Error("a finding has no change to make")
			}
		})
	}
}

func TestExplainSaysWhyAFittingPodWaits(t *testing.T) {
	const state = `
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {pods: 10}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: disks.example.com, volumeBindingMode: WaitForFirstConsumer}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {volume.kubernetes.io/selected-node: n1}}, spec: {storageClassName: fast}}
---
{apiVersion: v1, kind: Pod, metadata: {name: victim, deletionTimestamp: "2020-01-01T00:00:00Z"}, spec: {nodeName: n1, priority: -1, containers: [{name: c}]}}
`
	for reason, c := range map[string]struct{ spec, status, says string }{
		"SchedulingGated": {spec: "schedulingGates: [{name: quota}],", says: "gates are removed: quota"},
		"OtherScheduler":  {spec: "schedulerName: batch,", says: `schedulerName is "batch"`},
		"Provisioning":    {spec: "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],", says: "claim data waits for disks.example.com"},
		"Preemption":      {status: "nominatedNodeName: n1", says: "pod victim to terminate"},
	} {
		objects := load(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {%s containers: [{name: c}]}, status: {%s}}\n---%s", c.spec, c.status, state))
		x := puzzle{objects: objects, pod: objects[0].(*corev1.Pod)}.explain(t)
		if x.GetFeasible() != 1 || len(x.GetWaits()) != 1 || x.GetWaits()[0].GetReason() != reason || !strings.Contains(x.GetHeadline(), c.says) {
			t.Errorf("%s: got %v, want a headline with %q", reason, x, c.says)
		}
	}
}

func TestAnAssumedPodDoesNotCountAgainstItself(t *testing.T) {
	service := puzzle{objects: load(`
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {pods: 1}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}`)}.service()
	service.Engine().Simulator().Assume(must(service.Engine().Store().PendingPod(kinds.Key{Namespace: "default", Name: "p"}, "")), "n1", nil)
	resp, err := service.Explain(t.Context(), &berthv1.ExplainRequest{Pod: &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: &berthv1.PodRef{Name: "p"}}}})
	if x := resp.GetExplanation(); err != nil || x.GetNode() != "n1" || len(x.GetMisses()) > 0 {
		t.Errorf("got %v, %v; want the pod to be on its way to n1", x, err)
	}
}
