package testbed_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/testbed"
)

func TestCluster(t *testing.T) {
	cluster, err := testbed.Start(t.Context(), testbed.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Remove()) })

	for name, test := range map[string]func(*testing.T, *testbed.Cluster){
		"nodes are schedulable":             nodesAreSchedulable,
		"binding copies topology labels":    bindingCopiesTopologyLabels,
		"a claim in use is protected":       claimInUseIsProtected,
		"RBAC is enforced":                  rbacIsEnforced,
		"pod deletions finish":              podDeletionsFinish,
		"volumes follow the selected node":  volumesFollowSelectedNode,
		"failure clears the selected node":  failureClearsSelectedNode,
		"reset overrides finalizers":        resetOverridesFinalizers,
		"a proxy intercepts and forwards":   proxyInterceptsAndForwards,
		"seeded objects differ in version":  seededObjectsDifferInVersion,
		"a misspelt YAML field is an error": misspeltFieldIsAnError,
	} {
		t.Run(name, func(t *testing.T) {
			must(t, cluster.Reset(t.Context()))
			test(t, cluster)
		})
	}
}

func nodesAreSchedulable(t *testing.T, c *testbed.Cluster) {
	must(t, c.Create(t.Context(), testbed.Node("n1")))
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
	must(t, err)
	if len(node.Spec.Taints) > 0 || node.Status.Allocatable.Cpu().Value() != 4 {
		t.Errorf("node has taints %v and allocatable %v, want no taint and 4 CPUs",
			node.Spec.Taints, node.Status.Allocatable)
	}
}

func seededObjectsDifferInVersion(t *testing.T, c *testbed.Cluster) {
	first, second := testbed.Node("n1"), testbed.Node("n2")
	first.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}
	second.TypeMeta = first.TypeMeta
	must(t, c.Seed(t.Context(), []kinds.Object{first, second}))
	nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	if got := nodes.Items; len(got) != 2 || got[0].ResourceVersion == got[1].ResourceVersion {
		t.Errorf("got %v, want two nodes with a version each", got)
	}
}

func bindingCopiesTopologyLabels(t *testing.T, c *testbed.Cluster) {
	must(t, c.Create(t.Context(), testbed.Node("n1")))
	pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	// Admission reads nodes from a cache, which may not have this one yet.
	attempt := 0
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		attempt++
		pod := testbed.Pod(fmt.Sprint("web-", attempt))
		must(t, c.Create(ctx, pod))
		binding := &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
			Target:     corev1.ObjectReference{Kind: "Node", Name: "n1"},
		}
		must(t, pods.Bind(ctx, binding, metav1.CreateOptions{}))
		bound, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		must(t, err)
		labels := bound.Labels
		if labels[corev1.LabelTopologyZone] != testbed.Zone || labels[corev1.LabelTopologyRegion] != testbed.Region {
			return fmt.Errorf("the bound pod has labels %v", labels)
		}
		return nil
	}))
}

func claimInUseIsProtected(t *testing.T, c *testbed.Cluster) {
	pod := testbed.Pod("db", "data")
	pod.Spec.NodeName = "n1"
	must(t, c.Create(t.Context(), testbed.Claim("data", "disks"), pod))
	claims := c.Client.CoreV1().PersistentVolumeClaims(pod.Namespace)
	must(t, claims.Delete(t.Context(), "data", metav1.DeleteOptions{}))
	_, err := claims.Get(t.Context(), "data", metav1.GetOptions{})
	must(t, err)

	must(t, c.Client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		if _, err := claims.Get(ctx, "data", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the claim outlives its pod"), err)
		}
		return nil
	}))
}

func rbacIsEnforced(t *testing.T, c *testbed.Cluster) {
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = "visitor"
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes without a role: got %v, want Forbidden", err)
	}
}

func podDeletionsFinish(t *testing.T, c *testbed.Cluster) {
	pod := testbed.Pod("web")
	pods := c.Client.CoreV1().Pods(metav1.NamespaceDefault)
	pod.Spec.NodeName = "n1"
	must(t, c.Create(t.Context(), pod))
	must(t, pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		if _, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the pod is still there"), err)
		}
		return nil
	}))
}

func volumesFollowSelectedNode(t *testing.T, c *testbed.Cluster) {
	claim := provisionOn(t, c, "n1", func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Status.Phase == corev1.ClaimBound
	})
	pv, err := c.Client.CoreV1().PersistentVolumes().Get(t.Context(), claim.Spec.VolumeName, metav1.GetOptions{})
	must(t, err)
	must(t, volume.CheckNodeAffinity(pv, testbed.Node("n1").Labels))
	if volume.CheckNodeAffinity(pv, testbed.Node("n2").Labels) == nil {
		t.Error("a volume made for n1 is reachable from n2")
	}
}

func failureClearsSelectedNode(t *testing.T, c *testbed.Cluster) {
	c.SetBackend(testbed.Failing)
	provisionOn(t, c, "n1", func(claim *corev1.PersistentVolumeClaim) bool {
		return claim.Annotations[volume.AnnSelectedNode] == ""
	})
}

// provisionOn creates a claim with a selected node and returns it once it has settled.
func provisionOn(
	t *testing.T, c *testbed.Cluster, node string, settled func(*corev1.PersistentVolumeClaim) bool,
) *corev1.PersistentVolumeClaim {
	t.Helper()
	claim := testbed.Claim("data", "disks")
	claim.Annotations = map[string]string{volume.AnnSelectedNode: node}
	class := testbed.ProvisionedClass("disks", storagev1.VolumeBindingWaitForFirstConsumer)
	must(t, c.Create(t.Context(), testbed.Node(node), class, claim))
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		claim, err = c.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(ctx, "data", metav1.GetOptions{})
		if err == nil && !settled(claim) {
			return fmt.Errorf("claim is %s with annotations %v", claim.Status.Phase, claim.Annotations)
		}
		return err
	}))
	return claim
}

func resetOverridesFinalizers(t *testing.T, c *testbed.Cluster) {
	pod := testbed.Pod("stuck")
	pod.Finalizers = []string{"example.com/hold"}
	must(t, c.Create(t.Context(), pod))
	must(t, c.Reset(t.Context()))
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("reading the pod after Reset: got %v, want NotFound", err)
	}
}

func proxyInterceptsAndForwards(t *testing.T, c *testbed.Cluster) {
	proxy, err := c.StartProxy(func(apiServer http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/", apiServer)
		mux.Handle("/api/v1/nodes", http.NotFoundHandler())
		return mux
	})
	must(t, err)
	defer proxy.Stop()
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	must(t, err)
	client := kubernetes.NewForConfigOrDie(config).CoreV1()
	if _, err := client.Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("listing nodes: got %v, want the proxy's NotFound", err)
	}
	// The watch is left open, which must not hold up Stop.
	_, err = client.Namespaces().Watch(t.Context(), metav1.ListOptions{})
	must(t, err)
}

func misspeltFieldIsAnError(t *testing.T, c *testbed.Cluster) {
	const misspelt = "# A node\n---\n{apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {tants: []}}"
	err := c.CreateYAML(t.Context(), strings.NewReader(misspelt))
	if err == nil || !strings.Contains(err.Error(), "spec.tants") {
		t.Errorf("got %v, want an error that names spec.tants", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
