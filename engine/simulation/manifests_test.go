package simulation

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/files"
)

const (
	oneCPUTemplate = "{metadata: {labels: {app: x}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}"
	argoRollout    = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: x}, spec: {replicas: 3, "
	jobSet         = "{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: x}, spec: {replicatedJobs: "
	leaderWorkers  = "{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {name: x}, spec: "
	database       = "{apiVersion: example.com/v1, kind: Database, metadata: {name: x}, spec: "
)

func readManifests(text string, ignoreKinds ...string) (Manifests, error) {
	m := Manifests{IgnoreKinds: ignoreKinds}
	for _, document := range must(files.Read(files.Stdin, strings.NewReader(text))) {
		if _, err := m.Add(document.TypeMeta, document.JSON); err != nil {
			return m, err
		}
	}
	return m, nil
}

func TestCustomResourcesMakeWorkloads(t *testing.T) {
	for text, want := range map[string][]string{
		argoRollout + "strategy: {canary: {steps: [{pause: {}}]}}, template: " + oneCPUTemplate + "}}": {
			"Rollout default/x: 3",
		},
		jobSet + "[{name: w, replicas: 2, template: {spec: {parallelism: 4, template: " + oneCPUTemplate + "}}}]}}": {
			"Job default/x-w-0: 4", "Job default/x-w-1: 4",
		},
		leaderWorkers + "{replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: " + oneCPUTemplate + "}}}": {
			"StatefulSet default/x: 2", "StatefulSet default/x-0: 3", "StatefulSet default/x-1: 3",
		},
	} {
		var got []string
		for _, w := range must(readManifests(text)).workloads {
			got = append(got, fmt.Sprintf("%s: %d", w.Ref, w.count(nil)))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestFaultsInCustomResourcesNameTheirField(t *testing.T) {
	const slip = "{spec: {containers: [{name: c, resources: {requests: {CPU: 1}}}]}}"
	for text, want := range map[string]string{
		argoRollout + "template: {spec: {container: []}}}}":                                         "spec.template.spec.container: Forbidden",
		argoRollout + "strategy: {canary: {maxSurge: x}}, template: " + oneCPUTemplate + "}}":       "spec.strategy.canary.maxSurge",
		jobSet + "[{template: {spec: {template: " + slip + "}}}]}}":                                 "spec.replicatedJobs[0].template.spec.template.spec.containers[0]",
		jobSet + "[{replicas: 2000000000, template: {spec: {template: " + oneCPUTemplate + "}}}]}}": "more than 20000 workloads",
		leaderWorkers + "{leaderWorkerTemplate: {leaderTemplate: " + slip + "}}}":                   "spec.leaderWorkerTemplate.leaderTemplate.spec.containers[0]",
	} {
		if _, err := readManifests(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestWhatCannotBeJudged(t *testing.T) {
	const (
		deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {template: " + oneCPUTemplate + "}}"
		classed    = "{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: {priorityClassName: high, containers: [{name: c}]}}"
		class      = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}"
		nodes      = "{apiVersion: v1, kind: NodeList, items: [{metadata: {name: n1}}, {metadata: {name: n2}}]}"
		withClaim  = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: n1, containers: [{name: c}],
  volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}`
	)
	for name, c := range map[string]struct {
		state, manifests, ignore, drain string
		unlisted                        kinds.Kind
		// want is part of the one reason, or empty if there is none.
		want string
	}{
		"requests in an unknown kind": {
			manifests: database + "{nodes: [{resources: {requests: {memory: 900Gi}}}]}}", want: "spec.nodes[0].resources.requests",
		},
		"a template in an unknown kind": {manifests: database + "{pods: " + oneCPUTemplate + "}}", want: "a pod template"},
		"a waived kind":                 {manifests: database + "{pods: " + oneCPUTemplate + "}}", ignore: "database.example.com"},
		"a harmless kind":               {manifests: database + "{endpoints: [{port: web}], resources: {}, containers: [a]}}"},
		"an older autoscaler": {
			manifests: "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: x}, spec: {targetCPUUtilizationPercentage: 1}}",
		},
		"a Rollout of another's pods": {manifests: argoRollout + "workloadRef: {name: y}}}", want: "workloadRef"},
		"unlisted quotas":             {manifests: deployment, unlisted: kinds.ResourceQuota, want: "resourcequotas"},
		"unlisted budgets in a drain": {drain: "n1", unlisted: kinds.PodDisruptionBudget, want: "poddisruptionbudgets.policy"},
		"unlisted budgets otherwise":  {manifests: deployment, unlisted: kinds.PodDisruptionBudget},
		"a class that was not dumped": {manifests: classed, want: `PriorityClass "high"`},
		"a class among the manifests": {manifests: classed + "\n---\n" + class},
		"claims that were not dumped": {state: withClaim, drain: "n1", want: "no PersistentVolumeClaim at all"},
		"claims that play no part":    {state: withClaim, drain: "n2", manifests: deployment},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := engine.New()
			for _, obj := range must(files.Load(files.Stdin, strings.NewReader(nodes+"\n---\n"+c.state))).Objects {
				cluster.Put(engine.NewRecord(obj))
			}
			cluster.Store().SetUnlisted(c.unlisted)
			req := Request{Manifests: must(readManifests(c.manifests, c.ignore)), DrainNodes: strings.Fields(c.drain)}
			w := must(newBase(t.Context(), cluster, &req))
			if err := w.changeNodes(t.Context(), &req); err != nil {
				t.Fatal(err)
			}
			gaps := w.unjudged
			if len(gaps) != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(gaps), c.want) {
				t.Errorf("got %v, want %q", gaps, c.want)
			}
		})
	}
}

func TestAChangeToAnImmutableFieldFails(t *testing.T) {
	const (
		set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: x}, spec: {selector: {matchLabels: {app: x}}, " +
			"volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}], " +
			"template: " + oneCPUTemplate + "}}"
		job = "{apiVersion: batch/v1, kind: Job, metadata: {name: x}, spec: {template: " + oneCPUTemplate + "}}"
	)
	for _, c := range []struct{ stored, from, to, want string }{
		{set, "cpu: 1", "cpu: 2", ""},
		{set, "1Gi", "2Gi", "spec.volumeClaimTemplates"},
		{set, "app: x", "app: z", "spec.selector"},
		{job, "", "", ""},
		{job, "cpu: 1", "cpu: 2", "spec.template"},
	} {
		cluster := engine.New()
		if err := cluster.Load(must(files.Load(files.Stdin, strings.NewReader(c.stored))).Objects...); err != nil {
			t.Fatal(err)
		}
		_, err := Run(t.Context(), cluster, Request{Manifests: must(readManifests(strings.ReplaceAll(c.stored, c.from, c.to)))})
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.to, err, c.want)
		}
	}
}
