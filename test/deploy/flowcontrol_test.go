package deploy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/berth-sched/berth/test/testbed"
)

// stalledRequests is more than the seats of any priority level, with all that it could borrow.
const stalledRequests = 650

// checkFlowControl has the scheduler's account take every seat that it can get, as a burst of bindings would.
func (c cluster) checkFlowControl(t *testing.T) {
	scheduler := c.account(t, "berth-scheduler")
	client, err := rest.HTTPClientFor(scheduler)
	must(t, err)
	c.awaitFlowSchema(t, client, "berth-scheduler", "/api/v1/nodes")
	c.awaitFlowSchema(t, client, "berth-leader-election", "/apis/coordination.k8s.io/v1/namespaces/berth/leases/berth-scheduler")

	ctx, stop := context.WithCancel(t.Context())
	var stalled sync.WaitGroup
	defer stalled.Wait()
	defer stop()
	for range stalledRequests {
		body, unwritten := io.Pipe()
		context.AfterFunc(ctx, func() { _ = unwritten.Close() })
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Config.Host+"/api/v1/namespaces/default/bindings", body)
		must(t, err)
		stalled.Go(func() {
			if response, err := client.Do(request); err == nil {
				_ = response.Body.Close()
			}
		})
	}
	must(t, testbed.Eventually(ctx, c.schedulerIsQueued))

	_, err = kubernetes.NewForConfigOrDie(c.account(t, "berth-service")).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	must(t, err)
	_, err = kubernetes.NewForConfigOrDie(scheduler).CoordinationV1().Leases(namespace).Get(ctx, "berth-scheduler", metav1.GetOptions{})
	must(t, err)
	// The others were served while the scheduler's requests still waited.
	must(t, c.schedulerIsQueued(ctx))
}

// awaitFlowSchema waits until the API server files a request for path under the named schema.
func (c cluster) awaitFlowSchema(t *testing.T, client *http.Client, name, path string) {
	t.Helper()
	schema, err := c.Client.FlowcontrolV1().FlowSchemas().Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Config.Host+path, nil)
		must(t, err)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if got := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedFlowSchemaUID); got != string(schema.UID) {
			return fmt.Errorf("%s is under the schema %s, not %s", path, got, name)
		}
		return nil
	}))
}

func (c cluster) schedulerIsQueued(ctx context.Context) error {
	metrics, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return err
	}
	const series = `apiserver_flowcontrol_current_inqueue_requests{flow_schema="berth-scheduler",priority_level="berth-scheduler"} `
	if text := string(metrics); !strings.Contains(text, series) || strings.Contains(text, series+"0\n") {
		return fmt.Errorf("%s is not above zero", series)
	}
	return nil
}
