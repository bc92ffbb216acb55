// Package cli_test runs the berth binary against a real control plane.
package cli_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-sched/berth/test/testbed"
)

const examples = "../../examples/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type outcome struct {
	Stdout, Stderr string
	Status         int
}

type user struct {
	cluster *testbed.Cluster
	binary  string
}

// run has the cluster's kubeconfig in the environment, as kubectl would.
func (u user) run(t *testing.T, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), u.binary, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+u.cluster.Kubeconfig), &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func TestOnALiveCluster(t *testing.T) {
	cluster := must(testbed.Start(t.Context(), testbed.Options{}))
	t.Cleanup(func() { check(t, cluster.Remove()) })
	// Here it is for the volume controller to say that a claim is bound.
	example := strings.ReplaceAll(string(must(os.ReadFile(examples+"cluster.yaml"))), `pv.kubernetes.io/bind-completed: "yes"`, "")
	check(t, cluster.CreateYAML(t.Context(), strings.NewReader(example)))
	private := testbed.Pod("configured")
	private.Spec.NodeName, private.Annotations = "n3", map[string]string{"note": "hunter2"}
	private.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	check(t, cluster.Create(t.Context(), private))
	check(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		for _, volume := range must(cluster.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})).Items {
			if want := map[bool]corev1.PersistentVolumePhase{true: corev1.VolumeBound, false: corev1.VolumeAvailable}[volume.Name == "ssd-n1"]; volume.Status.Phase != want {
				return fmt.Errorf("volume %s is %s", volume.Name, volume.Status.Phase)
			}
		}
		if claim := must(cluster.Client.CoreV1().PersistentVolumeClaims("default").Get(ctx, "ledger", metav1.GetOptions{})); claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("claim ledger is %s", claim.Status.Phase)
		}
		return nil
	}))

	u := user{cluster, must(cluster.Binary(t.Context(), "berth"))}
	t.Run("a cluster, its snapshot and a service agree", u.sourcesAgree)
	t.Run("missing rights are named", u.missingRights)
	t.Run("another version gets a warning", u.otherVersion)
	t.Run("the context's namespace counts", u.contextNamespace)
	t.Run("pending pods complete", u.completion)
	t.Run("the suggested change works", u.suggestedChange)
	t.Run("only a changed template rolls out", u.changedTemplate)
	t.Run("optional rights limit the verdict", u.optionalRights)
}

func (u user) sourcesAgree(t *testing.T) {
	service := must(u.cluster.ExecService(t.Context(), testbed.ServiceOptions{}))
	snapshot := u.run(t, "snapshot")
	if snapshot.Status != 0 || strings.Contains(snapshot.Stdout, "hunter2") || !strings.Contains(snapshot.Stdout, "configured") {
		t.Fatalf("got the snapshot %+v", snapshot)
	}
	file := filepath.Join(t.TempDir(), "snapshot.yaml")
	check(t, os.WriteFile(file, []byte(snapshot.Stdout), 0o600))

	for _, c := range []struct {
		args, says string
		status     int
	}{
		{"explain default/ledger", "claim ledger pins the pod to n1, which lacks 500m CPU", 0},
		{"explain -A -o json", `"totalPods": 3`, 0},
		{"explain pod/search -o json", `"feasible": 2`, 0},
		{"explain -f " + examples + "statefulset.yaml", "default/db-0 fits 2 of 4 nodes", 0},
		{"simulate -o yaml -f " + examples + "statefulset.yaml", "unplaced: 1", 3},
		{"simulate --drain n1", "Placed 1 of 1 pod", 0},
		{"simulate --add-nodes 2 --like n2", "Placed 2 of 3 pods", 3},
		{"snapshot -o json", `"name": "ledger"`, 0},
	} {
		args := strings.Fields(c.args)
		direct := u.run(t, args...)
		if direct.Status != c.status || !strings.Contains(direct.Stdout, c.says) {
			t.Errorf("berth %s: got %+v, want status %d and %q", c.args, direct, c.status, c.says)
		}
		for _, source := range []string{"--server=" + service.Address, "--from=" + file} {
			if args[0] == "snapshot" && strings.HasPrefix(source, "--from") {
				continue // reading fills in defaults that no decision reads
			}
			got := u.run(t, append(args, source)...)
			if diff := cmp.Diff(direct.Stdout, got.Stdout); diff != "" || got.Status != direct.Status {
				t.Errorf("berth %s %s: status %d, %s\n%s", c.args, source, got.Status, got.Stderr, diff)
			}
		}
	}
}

// viewer returns a kubeconfig that may list everything in some API groups.
func (u user) viewer(t *testing.T, name string, groups ...string) string {
	t.Helper()
	meta := metav1.ObjectMeta{Name: name}
	rule := rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: groups, Resources: []string{"*"}}
	check(t, u.cluster.Create(t.Context(),
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: meta.Name}},
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: meta.Name}},
		}))
	config := rest.CopyConfig(u.cluster.Config)
	config.BearerToken = must(u.cluster.Client.CoreV1().ServiceAccounts("default").
		CreateToken(t.Context(), meta.Name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})).Status.Token
	return must(u.cluster.WriteKubeconfig(config))
}

func (u user) missingRights(t *testing.T) {
	viewer := "--kubeconfig=" + u.viewer(t, "viewer", "", "apps")
	const as = "--as=system:serviceaccount:default:viewer"
	for _, source := range []string{viewer, as, "--from=" + save(t, u.run(t, "snapshot", viewer).Stdout)} {
		got := u.run(t, "explain", "search", source)
		named := strings.Contains(got.Stderr, "storageclasses.storage.k8s.io") && strings.Contains(got.Stderr, "VolumeBinding")
		if got.Status != 0 || !named || !strings.Contains(got.Stdout, "fits 3 of 4 nodes") {
			t.Errorf("%s: got %+v, want the other rules' answer and a warning", source, got)
		}
	}
	kubeconfig := u.viewer(t, "outsider", "apps")
	for _, args := range []string{"explain api", "simulate --drain n1", "snapshot"} {
		got := u.run(t, append(strings.Fields(args), "--kubeconfig", kubeconfig)...)
		if got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "list nodes, pods") {
			t.Errorf("berth %s: got %+v, want no answer and the resources' names", args, got)
		}
	}
}

func (u user) otherVersion(t *testing.T) {
	if got := u.run(t, "explain", "api"); got.Stderr != "" {
		t.Errorf("the matching version gave %q", got.Stderr)
	}
	proxy := must(u.cluster.StartProxy(func(apiServer http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/version" {
				_, _ = io.WriteString(w, `{"major": "1", "minor": "33+"}`)
			} else {
				apiServer.ServeHTTP(w, r)
			}
		})
	}))
	service := must(u.cluster.ExecService(t.Context(), testbed.ServiceOptions{Kubeconfig: proxy.Kubeconfig}))
	for _, source := range []string{"--kubeconfig=" + proxy.Kubeconfig, "--server=" + service.Address} {
		if got := u.run(t, "explain", "api", source); got.Status != 0 || !strings.HasPrefix(got.Stderr, "Warning: the cluster runs Kubernetes 1.33 ") {
			t.Errorf("%s: got %+v", source, got)
		}
	}
}

func (u user) contextNamespace(t *testing.T) {
	config := must(clientcmd.LoadFromFile(u.cluster.Kubeconfig))
	shop := *config.Contexts[config.CurrentContext]
	shop.Namespace, config.Contexts["shop"] = "shop", &shop
	file := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(*config, file))
	if got := u.run(t, "explain", "api", "--kubeconfig", file, "--context", "shop"); got.Status != 1 || !strings.Contains(got.Stderr, `"shop/api"`) {
		t.Errorf("got %+v, want shop/api not to be found", got)
	}

	current := config.Contexts[config.CurrentContext]
	config.Clusters["real"] = config.Clusters[current.Cluster]
	current.Cluster = "retired"
	check(t, clientcmd.WriteToFile(*config, file))
	if got := u.run(t, "explain", "-A", "--kubeconfig", file, "--cluster", "real"); !strings.Contains(got.Stdout, "3 pods pending") {
		t.Errorf("got %+v, want the pods of the cluster that --cluster names", got)
	}
}

func (u user) completion(t *testing.T) {
	if got := u.run(t, "__complete", "explain", ""); got.Stdout != "api\nledger\nsearch\n:4\n" {
		t.Errorf("got %+v", got)
	}
}

func (u user) suggestedChange(t *testing.T) {
	if got := u.run(t, "explain", "ledger"); !strings.Contains(got.Stdout, "move pod reports away") {
		t.Fatalf("got %+v", got)
	}
	check(t, u.cluster.Client.CoreV1().Pods("default").Delete(t.Context(), "reports", *metav1.NewDeleteOptions(0)))
	if got := u.run(t, "explain", "ledger"); !strings.Contains(got.Stdout, "only n1 can take the pod") {
		t.Errorf("got %+v", got)
	}
}
