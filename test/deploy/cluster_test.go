package deploy

import (
	"context"
	"flag"
	"log"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/berth-sched/berth/test/testbed"
)

const serviceHost = "berth." + namespace + ".svc"

// cluster has a namespace for Berth that enforces the restricted Pod Security level.
type cluster struct {
	*testbed.Cluster
	mapper meta.RESTMapper
	// scheduledBy is who must schedule Berth's own pods.
	scheduledBy string
}

// controlPlane is shared, since a process can run only one API server.
var controlPlane *testbed.Cluster

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	controlPlane, err = testbed.Start(context.Background(), testbed.Options{APIServer: *apiServerFlag})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(controlPlane.Finish(m.Run()))
}

// useCluster gives the test a cluster with the nodes n1 and n2, and empties it afterwards.
func useCluster(t *testing.T) cluster {
	t.Helper()
	t.Cleanup(func() { must(t, controlPlane.Reset(context.WithoutCancel(t.Context()))) })
	must(t, controlPlane.Create(t.Context(), testbed.Node("n1"), testbed.Node("n2")))
	c := cluster{
		Cluster:     controlPlane,
		mapper:      restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(controlPlane.Client.Discovery())),
		scheduledBy: corev1.DefaultSchedulerName,
	}
	c.createNamespace(t, namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"})
	_, err := c.admit(t.Context(), namespace, testbed.Pod("lax"))
	if err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Fatalf("the namespace does not enforce the restricted level: %v", err)
	}
	return c
}

func (c cluster) createNamespace(t *testing.T, name string, labels map[string]string) {
	t.Helper()
	err := c.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	if !apierrors.IsAlreadyExists(err) {
		must(t, err)
	}
}

func (c cluster) helm(t *testing.T, args ...string) string {
	t.Helper()
	output, err := helm(t, append(args, "--kubeconfig", c.Kubeconfig)...)
	must(t, err)
	return output
}

// resource is where the API server keeps object.
func (c cluster) resource(t *testing.T, object *unstructured.Unstructured) dynamic.ResourceInterface {
	t.Helper()
	kind := object.GroupVersionKind()
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	must(t, err)
	return dynamic.NewForConfigOrDie(c.Config).Resource(mapping.Resource).Namespace(object.GetNamespace())
}

// secrets returns the data of the chart's Secrets, by name.
func (c cluster) secrets(t *testing.T) map[string]map[string][]byte {
	t.Helper()
	list, err := c.Client.CoreV1().Secrets(namespace).
		List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=berth"})
	must(t, err)
	secrets := map[string]map[string][]byte{}
	for _, secret := range list.Items {
		secrets[secret.Name] = secret.Data
	}
	return secrets
}
