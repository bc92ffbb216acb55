package main

import (
	"strings"
	"testing"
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
