package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-sched/berth/test/testbed"
)

// release has many fields that an API server fills in.
const release = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: default}
spec:
  replicas: 0
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      serviceAccountName: default
      containers:
        - name: app
          image: registry.example/shop
          env:
            - {name: PASSWORD, value: hunter2}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          ports: [{containerPort: 80}]
          readinessProbe: {httpGet: {port: 80}}
          resources: {limits: {cpu: 0.1, memory: 1024Mi}}
      volumes: [{name: key, secret: {secretName: hunter2}}, {name: scratch}]
`

func save(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file.yaml")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return file
}

func (u user) changedTemplate(t *testing.T) {
	check(t, u.cluster.CreateYAML(t.Context(), strings.NewReader(release)))
	service := must(u.cluster.ExecService(t.Context(), testbed.ServiceOptions{}))
	snapshot := u.run(t, "snapshot").Stdout
	if strings.Contains(snapshot, "hunter2") || !strings.Contains(snapshot, "registry.example/shop") {
		t.Errorf("got the snapshot\n%s", snapshot)
	}
	sources := []string{"--kubeconfig=" + u.cluster.Kubeconfig, "--server=" + service.Address, "--from=" + save(t, snapshot)}
	for want, manifest := range map[string]string{
		"ACTION_UNCHANGED": release,
		"ACTION_SCALED":    strings.Replace(release, "replicas: 0", "replicas: 1", 1),
		"ACTION_UPDATED":   strings.Replace(release, "value: hunter2", "value: hunter3", 1),
	} {
		for _, source := range sources {
			got := u.run(t, "simulate", "-o", "json", "-f", save(t, manifest), source)
			if got.Status != 0 || !strings.Contains(got.Stdout, want) {
				t.Errorf("%s: got %+v, want %s", source, got, want)
			}
		}
	}
}

func (u user) optionalRights(t *testing.T) {
	reader := "--kubeconfig=" + u.viewer(t, "reader", "", "apps", "storage.k8s.io", "resource.k8s.io")
	if got := u.run(t, "explain", "api", reader); got.Status != 0 {
		t.Fatalf("got %+v", got)
	}
	for _, source := range []string{reader, "--from=" + save(t, u.run(t, "snapshot", reader).Stdout)} {
		got := u.run(t, "simulate", "--drain", "n2", source)
		if got.Status != 4 || !strings.Contains(got.Stdout, "poddisruptionbudgets.policy could not be listed") {
			t.Errorf("%s: got %+v, want status 4 for the budgets", source, got)
		}
	}
}
