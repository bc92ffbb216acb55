package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

const twoRoomyNodes = `
--- {apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, pods: 110}}}
--- {apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: 4, pods: 110}}}
`

// ask runs berth on the objects in state, and wants it to end with status and to print each of says.
func ask(t *testing.T, state, args string, status int, says ...string) outcome {
	t.Helper()
	got := berth(t, state, append(strings.Fields(args), "--from", "-")...)
	for _, want := range says {
		if !strings.Contains(got.stdout+got.stderr, want) {
			t.Errorf("berth %s lacks %q:\n%s%s", args, want, got.stdout, got.stderr)
		}
	}
	if got.status != status {
		t.Errorf("berth %s: got %+v, want status %d", args, got, status)
	}
	return got
}

func TestEveryPendingPodFitsOneScreen(t *testing.T) {
	state := twoRoomyNodes
	created := time.Now().Add(-50*time.Hour - 30*time.Minute).UTC().Format(time.RFC3339)
	for i := range 400 {
		state += fmt.Sprintf("--- {apiVersion: v1, kind: Pod, metadata: {name: p%d, namespace: team%d, creationTimestamp: %q, labels: {tier: t%d}, "+
			"ownerReferences: [{kind: Job, name: j%d, controller: true}]}, spec: {containers: [{name: c, resources: {limits: {example.com/r%d: 1}}}]}}\n",
			i, i%2, created, i%4, i%50, i%10)
	}
	got := ask(t, state, "explain -A", 0,
		"400 pods pending in the cluster, for 10 causes (Kubernetes 1.37).", "40    2d2h", "job/j0 -n team0 (8)", " and 2 more\n", "Fix: ", "and 4 more causes with 160 pods")
	if lines := strings.Count(got.stdout, "\n"); lines > 23 {
		t.Errorf("got %d lines:\n%s", lines, got.stdout)
	}
	ask(t, state, "explain", 0, "No pods are pending in namespace default.")
	ask(t, state, "explain -n team1", 0, "200 pods pending in namespace team1, for 5 causes (Kubernetes 1.37).")
	ask(t, state, "explain -A -l tier=t3", 0, "100 pods pending with tier=t3 in the cluster")

	var result struct {
		Causes []struct {
			Rule, Subject string
			Pods          int
			Workloads     []struct{ Pod string }
		}
	}
	if err := json.Unmarshal([]byte(ask(t, state, "explain -A -o json", 0).stdout), &result); err != nil {
		t.Fatal(err)
	}
	if c := result.Causes; len(c) != 10 || c[9].Rule != "NodeResourcesFit" || c[9].Subject != "example.com/r9" || c[9].Pods != 40 || len(c[9].Workloads) != 5 {
		t.Errorf("got %+v", result)
	}
}

func TestWorkloadsAsKubectlSpellsThem(t *testing.T) {
	const state = twoRoomyNodes + `--- {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 1}}}
--- {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c}]}}}}
--- {apiVersion: v1, kind: Pod, metadata: {name: web-h-1, labels: {pod-template-hash: h}, ownerReferences: [{kind: ReplicaSet, name: web-h, controller: true}]},
  spec: {containers: [{name: c, resources: {requests: {cpu: 5}}}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: nightly, namespace: jobs}, spec: {containers: [{name: c}]}}
`
	for _, name := range []string{"deploy/web", "deployments/web", "Deployment/web", "deployment.apps/web", "deployments.v1.apps/web", "deploy web"} {
		ask(t, state, "explain "+name, 0,
			"3 pods pending for deployment/web in namespace default", "deploy/web (2 not created)", "exceeded quota: team", "lacks 1 CPU")
	}
	ask(t, state, "explain rs/web-h", 0, "1 pod pending", "Nearest misses")
	ask(t, state, "explain jobs/nightly", 0, "jobs/nightly fits 2 of 2 nodes")
	ask(t, state, "explain jobs/nightly -n default", 1, `Job "default/nightly": not found`)
	ask(t, state, "explain sts/web", 1, `StatefulSet "default/web": not found`)
	ask(t, state, "explain web db", 1, "not KIND NAME")
	ask(t, state, "explain web -A", 1, "take no name")
	ask(t, state, "explain -l a=(", 1, "-l: ")
	ask(t, state, "explain deploy/web --node n1", 1, "--node is for one pod")
}

func TestRulesThatLackAKindAreNamedAndTheRestAnswer(t *testing.T) {
	user := func(name, spec string) string {
		return "--- {apiVersion: v1, kind: Pod, metadata: {name: " + name + ", ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}, " +
			"spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}], " + spec + "}}\n"
	}
	const warning = "the files have no persistentvolumeclaims at all, so NodeVolumeLimits, VolumeBinding, VolumeRestrictions, VolumeZone could not be judged"
	pending := user("large", "containers: [{name: c, resources: {requests: {cpu: 5}}}]") + user("small", "containers: [{name: c}]")
	running := twoRoomyNodes + user("running", "nodeName: n1, containers: [{name: c}]")
	snapshot := ask(t, running+pending, "snapshot", 0).stdout
	for _, got := range []outcome{
		ask(t, running+pending, "explain small", 0, warning, "fits 2 of 2 nodes"),
		ask(t, snapshot, "explain large", 0, warning, "lacks 1 CPU"),
		ask(t, running+pending, "explain -A", 0, warning, "NodeResourcesFit: "),
		ask(t, running, "simulate --drain n1", 4, "no PersistentVolumeClaim at all"),
	} {
		if strings.Contains(got.stdout, "create claim") || strings.Contains(got.stdout, "does not exist") {
			t.Errorf("a claim that a running pod uses is called missing:\n%s", got.stdout)
		}
	}
	// With no sign of any claim, it may really be missing.
	ask(t, twoRoomyNodes+pending, "explain small", 0, "claim data does not exist", "the files have no PersistentVolumeClaim at all")
	ask(t, user("running", "nodeName: n1")+pending, "explain small", 0, "the files have no nodes at all, so no rule could be judged")
}

func TestASnapshotKeepsWhichPodsHaveStarted(t *testing.T) {
	state := "--- {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoExecute}]}}\n"
	for name, status := range map[string]string{
		"new": "phase: Pending", "ready": "phase: Running", "unready": "phase: Running, conditions: [{type: Ready, status: 'False'}]",
	} {
		state += "--- {apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {nodeName: n1}, status: {" + status + "}}\n"
	}
	ask(t, ask(t, state, "snapshot", 0).stdout, "explain", 0, "1 pod pending", "pod/new", "the pod is bound to n1, which is not ready")
}

func TestAPrintedDumpAnswersForAPodThatMightUseDevices(t *testing.T) {
	const dump = `{"kind": "NodeList", "apiVersion": "v1", "items": [{"metadata": {"name": "n1"},
  "status": {"allocatable": {"pods": "9", "example.com/gpu": "1"}}}]}
{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "train"},
  "spec": {"containers": [{"name": "c", "resources": {"limits": {"example.com/gpu": "2"}}}]}}]}
==== START logs for container c of pod default/train ====
==== END logs for container c of pod default/train ====
`
	for _, args := range []string{"explain train", "explain -A"} {
		ask(t, dump, args, 0, "lacks 1 example.com/gpu", "no deviceclasses.resource.k8s.io at all, so DynamicResources could not be judged")
	}
}
