package deploy

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

func errorOf[T any](_ T, err error) error { return err }

func (c cluster) checkRoles(t *testing.T) {
	as := func(account string) kubernetes.Interface { return kubernetes.NewForConfigOrDie(c.account(t, account)) }
	service, scheduler, certs := as("berth-service").CoreV1(), as("berth-scheduler").CoreV1(), as("berth-certs").CoreV1()
	ctx, get, list := t.Context(), metav1.GetOptions{}, metav1.ListOptions{}
	must(t, errorOf(service.Pods("").List(ctx, list)))
	must(t, errorOf(certs.Secrets(namespace).Get(ctx, "berth-ca-tls", get)))

	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "misfit"}, Target: corev1.ObjectReference{Name: "n1"}}
	for action, err := range map[string]error{
		"the service lists Secrets":       errorOf(service.Secrets("").List(ctx, list)),
		"the service reads its Secret":    errorOf(service.Secrets(namespace).Get(ctx, "berth-service-tls", get)),
		"the service creates a pod":       errorOf(service.Pods(metav1.NamespaceDefault).Create(ctx, testbed.Pod("new"), metav1.CreateOptions{})),
		"the service binds a pod":         service.Pods(metav1.NamespaceDefault).Bind(ctx, binding, metav1.CreateOptions{}),
		"the service deletes a pod":       service.Pods(metav1.NamespaceDefault).Delete(ctx, "misfit", metav1.DeleteOptions{}),
		"the service changes a node":      errorOf(service.Nodes().Update(ctx, testbed.Node("n1"), metav1.UpdateOptions{})),
		"the scheduler reads the CA":      errorOf(scheduler.Secrets(namespace).Get(ctx, "berth-ca-tls", get)),
		"the Job lists Secrets":           errorOf(certs.Secrets(namespace).List(ctx, list)),
		"the Job reads Helm's own Secret": errorOf(certs.Secrets(namespace).Get(ctx, "sh.helm.release.v1.berth.v1", get)),
		"the Job creates a Secret":        errorOf(certs.Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: binding.ObjectMeta}, metav1.CreateOptions{})),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", action, err)
		}
	}
}

// dial connects to service with the files of a Secret.
func (c cluster) dial(t *testing.T, service *pod, secret string) berthv1.DecisionServiceClient {
	t.Helper()
	dir, data := t.TempDir(), c.secrets(t)[secret]
	file := func(name string) string { return writeFile(t, dir, name, data[name]) }
	conn, err := transport.ClientOptions{CAFile: file("ca.crt"), CertFile: file("tls.crt"), KeyFile: file("tls.key"), ServerName: serviceHost}.
		Dial(service.addresses["grpc"])
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return berthv1.NewDecisionServiceClient(conn)
}

func (c cluster) checkReader(t *testing.T, service *pod) {
	reader := c.dial(t, service, "berth-reader-tls")
	encoded, err := testbed.Pod("web").Marshal()
	must(t, err)
	request := &berthv1.FilterRequest{Pod: &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: encoded}}, Profile: "berth"}
	if filtered, err := reader.Filter(t.Context(), request); err != nil || len(filtered.GetFeasible()) != 2 {
		t.Errorf("Filter gave %v, %v; want both nodes", filtered, err)
	}

	stream, err := reader.Schedule(t.Context())
	must(t, err)
	must(t, stream.CloseSend())
	if _, err := stream.Recv(); status.Code(err) != codes.PermissionDenied {
		t.Errorf("the reader opened the stream: %v", err)
	}
	if _, err := c.dial(t, service, "berth-service-tls").Filter(t.Context(), request); status.Code(err) != codes.Unavailable {
		t.Errorf("the service's certificate passed for a client's: %v", err)
	}
}
