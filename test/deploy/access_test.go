package deploy

import (
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/transport"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

func errorOf[T any](_ T, err error) error { return err }

func (c cluster) checkRoles(t *testing.T) {
	as := func(account string) corev1client.CoreV1Interface {
		return corev1client.NewForConfigOrDie(c.account(t, account))
	}
	service := as("berth-service")
	scheduler := as("berth-scheduler")
	certs := as("berth-certs")
	scraper := as("berth-metrics")
	var (
		ctx    = t.Context()
		get    metav1.GetOptions
		list   metav1.ListOptions
		create metav1.CreateOptions
	)
	must(t, errorOf(certs.Secrets(namespace).Get(ctx, "berth-ca-tls", get)))

	misfit := metav1.ObjectMeta{Name: "misfit"}
	binding := &corev1.Binding{ObjectMeta: misfit, Target: corev1.ObjectReference{Name: "n1"}}
	pods := service.Pods(metav1.NamespaceDefault)
	secrets := certs.Secrets(namespace)
	for action, err := range map[string]error{
		"the service lists Secrets":       errorOf(service.Secrets("").List(ctx, list)),
		"the service reads its Secret":    errorOf(service.Secrets(namespace).Get(ctx, "berth-service-tls", get)),
		"the service creates a pod":       errorOf(pods.Create(ctx, testbed.Pod("new"), create)),
		"the service binds a pod":         pods.Bind(ctx, binding, create),
		"the service deletes a pod":       pods.Delete(ctx, misfit.Name, metav1.DeleteOptions{}),
		"the service changes a node":      errorOf(service.Nodes().Update(ctx, testbed.Node("n1"), metav1.UpdateOptions{})),
		"the scheduler reads the CA":      errorOf(scheduler.Secrets(namespace).Get(ctx, "berth-ca-tls", get)),
		"the scraper lists pods":          errorOf(scraper.Pods("").List(ctx, list)),
		"the Job lists Secrets":           errorOf(secrets.List(ctx, list)),
		"the Job reads Helm's own Secret": errorOf(secrets.Get(ctx, "sh.helm.release.v1.berth.v1", get)),
		"the Job creates a Secret":        errorOf(secrets.Create(ctx, &corev1.Secret{ObjectMeta: misfit}, create)),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want Forbidden", action, err)
		}
	}
}

// checkEveryKindIsReadable covers the scheduler too, since its barrier watches what the service does.
func (c cluster) checkEveryKindIsReadable(t *testing.T) {
	for _, account := range []string{"berth-service", "berth-scheduler"} {
		client := dynamic.NewForConfigOrDie(c.account(t, account))
		for _, info := range kinds.All {
			if account == "berth-scheduler" && info.Is(kinds.Simulation) {
				continue
			}
			objects := client.Resource(info.Resource)
			_, err := objects.List(t.Context(), metav1.ListOptions{})
			if info.Is(kinds.Optional) && apierrors.IsNotFound(err) { // the request was authorized
				continue
			}
			if err != nil {
				t.Errorf("%s cannot list %s: %v", account, info.Resource.Resource, err)
			}
			watch, err := objects.Watch(t.Context(), metav1.ListOptions{})
			if err != nil {
				t.Errorf("%s cannot watch %s: %v", account, info.Resource.Resource, err)
				continue
			}
			watch.Stop()
		}
	}
}

// checkMetricsAccess matters because kube-scheduler resets its metrics on a DELETE.
func (c cluster) checkMetricsAccess(t *testing.T, scheduler *pod) {
	t.Helper()
	otherToken := c.account(t, "berth-service").BearerToken
	for _, request := range []struct {
		who, token, method string
		want               int
	}{
		{"anonymous", "", http.MethodGet, http.StatusForbidden},
		{"anonymous", "", http.MethodDelete, http.StatusForbidden},
		{"another account", otherToken, http.MethodGet, http.StatusForbidden},
		{"the scraper", scheduler.scrapeToken, http.MethodGet, http.StatusOK},
		{"the scraper", scheduler.scrapeToken, http.MethodDelete, http.StatusForbidden},
	} {
		status, _, err := send(t.Context(), request.method, scheduler.metricsURL(), request.token)
		must(t, err)
		if status != request.want {
			t.Errorf("%s /metrics as %s: got status %d, want %d", request.method, request.who, status, request.want)
		}
	}
	must(t, scheduler.probe(t.Context(), scheduler.container.LivenessProbe))
	must(t, scheduler.probe(t.Context(), scheduler.container.ReadinessProbe))
}

// dial connects to service with the files of a Secret.
func (c cluster) dial(t *testing.T, service *pod, secret string) berthv1.DecisionServiceClient {
	t.Helper()
	dir := t.TempDir()
	data := c.secrets(t)[secret]
	file := func(name string) string { return writeFile(t, dir, name, data[name]) }
	options := transport.ClientOptions{
		CAFile:     file("ca.crt"),
		CertFile:   file("tls.crt"),
		KeyFile:    file("tls.key"),
		ServerName: serviceHost,
	}
	conn, err := options.Dial(service.addresses["grpc"])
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
	_, err = c.dial(t, service, "berth-service-tls").Filter(t.Context(), request)
	if status.Code(err) != codes.Unavailable {
		t.Errorf("the service's certificate passed for a client's: %v", err)
	}
}
