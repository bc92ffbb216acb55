package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// tieredCluster has a pod that fits only if tolerations may compare numbers.
const tieredCluster = `
apiVersion: v1
kind: Node
metadata: {name: n1}
spec: {taints: [{key: tier, value: "5", effect: NoSchedule}]}
status: {allocatable: {cpu: "4", memory: 4Gi, pods: "10"}}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  tolerations: [{key: tier, operator: Gt, value: "3"}]
  containers: [{name: app, image: app}]
`

const comparisons = "--feature-gates=TaintTolerationComparisonOperators=true"

func TestFlagsChooseTheVersionAndGates(t *testing.T) {
	for _, c := range []struct {
		flags          []string
		status         int
		stdout, stderr string
	}{
		{nil, 0, "fits 0 of 1 node (profile default-scheduler, Kubernetes 1.37)", ""},
		{[]string{comparisons}, 0, "fits 1 of 1 node", ""},
		{[]string{"--kubernetes-version=v1.35.2-gke.1", comparisons}, 0, "Kubernetes 1.35)", ""},
		{[]string{"--kubernetes-version=1.31"}, 0, "Kubernetes 1.34)", "runs Kubernetes 1.31 and the nearest"},
		{[]string{"--feature-gates=Misspelt=true"}, 0, "fits 0", "Misspelt"},
		{[]string{"--kubernetes-version=1.34", comparisons}, 1, "", "1.34 has no feature gate TaintToleration"},
		{[]string{"--kubernetes-version="}, 1, "", "not a Kubernetes version"},
		{[]string{"--feature-gates=PodLevelResources"}, 1, "", "not NAME=true or NAME=false"},
		{[]string{"--feature-gates=AllAlpha=true"}, 1, "", "name the gates"},
		{[]string{"--feature-gates=DRANodeAllocatableResources=true"}, 1, "", "DRANodeAllocatableResources is not modelled"},
	} {
		got := berth(t, tieredCluster, append([]string{"explain", "web", "--from=-"}, c.flags...)...)
		if got.status != c.status || !strings.Contains(got.stdout, c.stdout) || !strings.Contains(got.stderr, c.stderr) ||
			(got.stderr == "") != (c.stderr == "") {
			t.Errorf("%q: got %+v, want %+v", c.flags, got, c)
		}
	}
}

func TestASnapshotKeepsTheVersionAndGates(t *testing.T) {
	snapshot := berth(t, tieredCluster, "snapshot", "--from=-", "--kubernetes-version=1.35", comparisons).stdout
	for want, flags := range map[string][]string{
		"fits 1 of 1 node (profile default-scheduler, Kubernetes 1.35)": nil,
		"fits 1 of 1 node (profile default-scheduler, Kubernetes 1.36)": {"--kubernetes-version=1.36"},
		"fits 0 of 1 node (profile default-scheduler, Kubernetes 1.35)": {strings.Replace(comparisons, "true", "false", 1)},
	} {
		got := berth(t, snapshot, append([]string{"explain", "web", "--from=-"}, flags...)...)
		if !strings.Contains(got.stdout, want) || got.stderr != "" {
			t.Errorf("%q: got %+v, want %q", flags, got, want)
		}
	}
	if again := berth(t, snapshot, "snapshot", "--from=-").stdout; again != snapshot {
		t.Errorf("a snapshot of the snapshot differs:\n%s", again)
	}
}

func TestTheVersionComesFromTheCluster(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: app}]}}"
	for reported, want := range map[string]struct{ version, warning string }{
		`{"major": "1", "minor": "35+"}`:                                               {"1.35", ""},
		`{"major": "1", "minor": "37", "emulationMajor": "1", "emulationMinor": "36"}`: {"1.36", ""},
		`{"major": "1", "minor": "33"}`:                                                {"1.34", "runs Kubernetes 1.33"},
		`{"major": "1", "minor": "38"}`:                                                {"1.37", "runs Kubernetes 1.38"},
		`{}`:                                                                           {"1.37", "could not read the cluster's version"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.URL.Path == "/version" {
				_, _ = io.WriteString(w, reported)
			} else {
				_, _ = io.WriteString(w, listAt(r.URL.Path))
			}
		}))
		t.Cleanup(server.Close)
		cluster := "--kubeconfig=" + writeFile(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  contexts: [{name: test, context: {cluster: test}}], clusters: [{name: test, cluster: {server: %q}}]}`, server.URL))
		snapshot := "--from=" + writeFile(t, berth(t, "", "snapshot", cluster).stdout)

		for _, source := range []string{cluster, snapshot} {
			got := berth(t, pod, "simulate", "-f-", "-n=shop", "-ojson", source)
			if !strings.Contains(got.stdout, `"kubernetesVersion": "`+want.version+`"`) {
				t.Errorf("%s, %s: got %+v, want %s", reported, source, got, want.version)
			}
			warned := strings.Contains(got.stderr, "Kubernetes")
			if source == cluster && (warned != (want.warning != "") || !strings.Contains(got.stderr, want.warning)) {
				t.Errorf("%s: got the warnings %q, want %q", reported, got.stderr, want.warning)
			}
		}
	}
}

func TestFeatureGatesAddUp(t *testing.T) {
	got := berth(t, "", "explain", "-A", "--from", writeFile(t, emptyNode),
		"--feature-gates", "First=true", "--feature-gates", "Second=false")
	if got.status != 0 || !strings.Contains(got.stderr, "First, Second") {
		t.Errorf("got %+v, want a warning about both gates", got)
	}
}
