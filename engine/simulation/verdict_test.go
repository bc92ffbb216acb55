package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
)

// app describes a workload whose pods have the label app, for manifests and for the cluster's state.
type app struct {
	kind, name string
	replicas   int
	// cpu is empty for no request, and image for the one that runs.
	cpu, image string
	// podSpec and more are further fields of the pod and of the workload.
	podSpec, more string
}

func (a app) podSpecWith(more string) string {
	resources := ""
	if a.cpu != "" {
		resources = "resources: {requests: {cpu: " + a.cpu + "}}"
	}
	return fmt.Sprintf("{containers: [{name: c, image: 'app%s', %s}], %s%s}", a.image, resources, more, a.podSpec)
}

func (a app) yaml() string {
	replicas := ""
	if a.replicas > 0 && a.kind != kindDaemonSet {
		replicas = fmt.Sprintf("replicas: %d, ", a.replicas)
	}
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}},
		template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}, %s}}`, a.kind, a.name, replicas, a.podSpecWith(""), a.more)
}

// podsOn returns one pod for each node. An empty name makes a pending one.
func (a app) podsOn(nodes ...string) string {
	owner, ownerKind := a.name, a.kind
	if a.kind == kindDeployment {
		owner, ownerKind = a.name+"-v1", "ReplicaSet"
	}
	var pods []string
	for i, node := range nodes {
		pods = append(pods, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: %s, metadata: {name: %s-%d, labels: {app: %s, %s: v1},
			ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %[2]s, uid: u, controller: true}]}}`,
			a.podSpecWith("nodeName: '"+node+"', "), owner, i, a.name, revisionLabel(a.kind), ownerKind))
	}
	return strings.Join(pods, "\n---\n")
}

// on returns the workload's object and its pods.
func (a app) on(nodes ...string) string {
	a.replicas = len(nodes)
	return a.yaml() + "\n---\n" + a.podsOn(nodes...)
}

func (a app) with(change func(*app)) app {
	change(&a)
	return a
}

func (a app) scaled(replicas int) app { return a.with(func(a *app) { a.replicas = replicas }) }
func (a app) upgraded() app           { return a.with(func(a *app) { a.image = ":2" }) }
func (a app) needing(cpu string) app  { return a.with(func(a *app) { a.cpu = cpu }) }
func (a app) having(more string) app  { return a.with(func(a *app) { a.more = more }) }
func (a app) whose(spec string) app   { return a.with(func(a *app) { a.podSpec = spec }) }
func (a app) named(name string) app   { return a.with(func(a *app) { a.name = name }) }

func budgetOf(name, spec, status string) string {
	return fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s},
		spec: {selector: {matchLabels: {app: web}}, %s}, status: {%s}}`, name, spec, status)
}

func apart(more string) string {
	return `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}, ` + more + `}]}}`
}

func nodes(cpus ...int) string {
	var all []string
	for i, cpu := range cpus {
		all = append(all, node(fmt.Sprint("n", i+1), fmt.Sprint("z", i+1), cpu))
	}
	return strings.Join(all, "\n---\n")
}

// digest puts what a result says on lines that a test can look for.
func digest(result *Result) string {
	var lines []string
	for _, w := range result.Workloads {
		lines = append(lines, fmt.Sprintf("%s %s: %d to %d of %d, placed %d, survivors %d",
			w.Name, w.Action, w.Before, w.After, w.Desired, len(w.Placements), w.Survivors))
		if r := w.Rollout; r != nil {
			lines = append(lines, fmt.Sprintf("%s updated %d, lowest %d; %s", r.Strategy, r.Updated, r.LowestAvailable, r.Stuck))
		}
		for _, p := range w.Placements {
			lines = append(lines, p.Pod+" on "+p.Node)
		}
		for _, r := range w.Refusals {
			lines = append(lines, fmt.Sprintf("refused %s (pinned %t): %s", r.Pod, r.Pinned, r.Reason))
		}
	}
	for _, blocked := range result.BlockedEvictions {
		lines = append(lines, "blocked "+blocked.Pod.Name+": "+blocked.Reason)
	}
	for _, victim := range result.Victims {
		lines = append(lines, victim.Preemptor.Name+" preempts "+victim.Pod.Name)
	}
	for _, gap := range result.Unjudged {
		lines = append(lines, gap.Cause.String()+": "+gap.Reason)
	}
	return strings.Join(lines, "\n")
}

type verdictCase struct {
	state, manifests []string
	req              Request
	want             Verdict
	// says are parts of the result's digest.
	says []string
}

func checkVerdicts(t *testing.T, cases map[string]verdictCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			live, req := prepare(t, c.state, c.manifests, c.req)
			result, err := Run(t.Context(), live, req)
			if err != nil {
				t.Fatal(err)
			}
			got := digest(result)
			if result.Verdict != c.want {
				t.Errorf("got %q, want %q:\n%s", result.Verdict, c.want, got)
			}
			for _, part := range c.says {
				if !strings.Contains(got, part) {
					t.Errorf("want %q in:\n%s", part, got)
				}
			}
		})
	}
}

type list = []string

var (
	web     = app{kind: kindDeployment, name: "web", cpu: "1"}
	db      = app{kind: kindStatefulSet, name: "db", cpu: "1"}
	agent   = app{kind: kindDaemonSet, name: "agent", cpu: "1"}
	drainN1 = Request{DrainNodes: list{"n1"}}
)

func TestDoubtfulOutcomes(t *testing.T) {
	small, large := web.named("small"), web.named("large").needing("2")
	withDevice := web.named("trainer").whose("resourceClaims: [{name: gpu, resourceClaimName: gpu}]")
	// The allocator ends in an error for so many devices.
	tooManyDevices := "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}\n---\n" +
		"{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu}, " +
		"spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, count: 40}}]}}}"
	checkVerdicts(t, map[string]verdictCase{
		"a drain that fits only if the large pod comes first": {
			state: list{nodes(4, 4, 4), small.podsOn("n1"), large.podsOn("n1"), web.podsOn("n2", "n2", "n3", "n3", "n3")},
			req:   drainN1, want: NotJudged, says: list{"depends on order: Deployment default/large fits here"},
		},
		"the same drain, with the small pod first by name": {
			state: list{nodes(4, 4, 4), small.named("a").podsOn("n1"), large.podsOn("n1"), web.podsOn("n2", "n2", "n3", "n3", "n3")},
			req:   drainN1, want: NotJudged, says: list{"depends on order: Deployment default/large does not fit here"},
		},
		"a pending pod may take the room that a rollout frees": {
			state:     list{nodes(1), web.on("n1"), small.podsOn("")},
			manifests: list{web.upgraded().having("strategy: {type: Recreate}").yaml()}, want: NotJudged,
		},
		"a pending pod that fits nowhere changes nothing": {
			state:     list{nodes(1), web.on("n1"), large.podsOn("")},
			manifests: list{web.upgraded().having("strategy: {type: Recreate}").yaml()}, want: Fits,
		},
		"a pod with a device leaves the rest to be judged": {
			state: list{nodes(4), tooManyDevices}, manifests: list{withDevice.yaml(), web.scaled(2).yaml()},
			want: NotJudged, says: list{"not modelled: pod default/trainer-1", "web created: 0 to 2 of 2"},
		},
		"a pod with a device does not hide a failure": {
			state: list{nodes(4), tooManyDevices}, manifests: list{withDevice.yaml(), web.scaled(5).yaml()},
			want: DoesNotFit, says: list{"not modelled: pod default/trainer-1"},
		},
		"pods alone do not show whether a rollout is due": {
			state: list{nodes(2), web.podsOn("n1", "n1")}, manifests: list{web.scaled(2).yaml()},
			want: NotJudged, says: list{"missing kind: only its pods show that Deployment default/web exists"},
		},
		"a failure may be due to claims that the files lack": {
			state: list{nodes(4, 4), db.whose(mount("data")).podsOn("n1")}, req: drainN1, want: NotJudged,
		},
		"a budget does not say which pod is unhealthy": {
			state: list{nodes(4, 4), web.on("n1", "n2"), budgetOf("web", "minAvailable: 1", "expectedPods: 2, currentHealthy: 1, desiredHealthy: 1")},
			req:   drainN1, want: NotJudged, says: list{"counts 1 of its running pods as not ready"},
		},
	})
}

func TestPreemption(t *testing.T) {
	urgent := web.named("urgent").whose("priority: 100, nodeSelector: {kubernetes.io/hostname: n1}")
	usual := web.whose("priority: 10")
	batch := web.named("batch")
	checkVerdicts(t, map[string]verdictCase{
		"a victim moves to another node": {
			state: list{nodes(1, 1), usual.podsOn("n1")}, manifests: list{urgent.yaml()},
			want: Fits, says: list{"urgent-1 preempts web-v1-0", "web-v1-0 on n2"},
		},
		"a victim's replacement preempts in turn": {
			state: list{nodes(1, 1), usual.podsOn("n1"), batch.podsOn("n2")}, manifests: list{urgent.yaml()},
			want: DoesNotFit, says: list{"urgent-1 preempts web-v1-0\nweb-v1-0 preempts batch-v1-0", "refused batch-v1-0"},
		},
		"the cluster's class says never": {
			state: list{
				nodes(1), batch.podsOn("n1"),
				"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 9, preemptionPolicy: Never}",
			},
			manifests: list{web.whose("priorityClassName: polite").yaml()}, want: DoesNotFit, says: list{"refused web-1"},
		},
	})
}

func TestAnswersRepeat(t *testing.T) {
	var first string
	for i := range 3 {
		state := list{nodes(4, 4, 4), web.on("n1", "n1", "n2"), db.on("n1", "n3"), budgetOf("web", "maxUnavailable: 1", "")}
		live, req := prepare(t, state, list{web.upgraded().scaled(5).yaml()}, drainN1)
		got := digest(must(Run(t.Context(), live, req)))
		if i == 0 {
			first = got
		}
		if diff := cmp.Diff(first, got); diff != "" {
			t.Fatal(diff)
		}
	}
}

// expiring is a context that ends once it has been asked so many times.
type expiring struct {
	context.Context
	left int
}

func (c *expiring) Err() error {
	c.left--
	if c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestTheSetupStopsAtTheDeadline(t *testing.T) {
	request := Request{AddNodes: like("n1", 10_000), DrainSelector: labels.Everything()}
	fork, req := prepare(t, list{nodes(4)}, nil, request)
	_, err := RunInPlace(&expiring{t.Context(), 20}, fork, req)
	if added := fork.Store().Stats().Objects["Node"]; !errors.Is(err, context.DeadlineExceeded) || added > 20 {
		t.Errorf("got %v with %d nodes, want it to stop within 20", err, added)
	}
}
