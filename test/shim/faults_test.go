package shim

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/transport"
	"github.com/berth-sched/berth/test/testbed"
)

// place creates small pods, and waits until all are bound.
func place(t *testing.T, prefix string, count int) {
	t.Helper()
	for i := range count {
		create(t, pod(fmt.Sprint(prefix, "-", i), "10m"))
	}
	for i := range count {
		awaitBound(t, fmt.Sprint(prefix, "-", i))
	}
}

func (r *rig) awaitOutage() {
	r.t.Helper()
	r.awaitLog("No stream to this Berth service")
}

func TestDeadServiceCostsNoTimeout(t *testing.T) {
	given(t, node("a"))
	service := execService(t)
	r := start(t, setup{endpoints: []string{service.Address}})
	place(t, "before", 1)
	must(t, service.Process.Kill())
	place(t, "during", 20)
	r.wantDeciders(theService, "service_down")

	startService(t, testbed.ServiceOptions{Address: service.Address})
	r.awaitStream()
	place(t, "after", 5)
	if cycles := r.shim.Cycles(); cycles.Service != 6 || cycles.Standby["service_down"] != 20 {
		t.Errorf("Got %+v, want 6 cycles of the service and 20 of the standby", cycles)
	}
}

func TestHungServiceCostsOneTimeout(t *testing.T) {
	given(t, node("a"))
	service := execService(t)
	r := start(t, setup{endpoints: []string{service.Address}, timeout: 3 * time.Second})
	freeze(t, service)
	place(t, "during", 20)
	if cycles := r.shim.Cycles(); cycles.Standby["service_slow"] != 1 || cycles.Standby["service_down"] != 19 {
		t.Errorf("Got %+v, want one cycle that timed out and 19 that did not ask", cycles)
	}

	must(t, service.Process.Signal(syscall.SIGCONT))
	r.awaitStream()
	place(t, "after", 1)
	r.wantDeciders(theService, "service_slow", "service_down")
}

func freeze(t *testing.T, service *testbed.Service) {
	t.Helper()
	must(t, service.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = service.Process.Signal(syscall.SIGCONT) })
	// The signal takes effect later. This waits until every thread has stopped.
	_, err := syscall.Wait4(service.Process.Pid, nil, syscall.WUNTRACED, nil)
	must(t, err)
}

func health(t *testing.T, service *testbed.Service) grpc_health_v1.HealthCheckResponse_ServingStatus {
	t.Helper()
	conn, err := new(transport.ClientOptions).Dial(service.Address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	resp, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	must(t, err)
	return resp.GetStatus()
}

func TestShimLeavesAReplicaThatLostItsWatch(t *testing.T) {
	given(t, node("old"))
	proxy, err := cluster.StartProxy(func(apiServer http.Handler) http.Handler { return apiServer })
	must(t, err)
	blind := startService(t, testbed.ServiceOptions{Kubeconfig: proxy.Kubeconfig})
	r := start(t, setup{endpoints: []string{nowhere(t)[0], blind.Address, shared.Address}})
	place(t, "before", 1)
	r.awaitLog(`"Opened a stream to a Berth service" logger="Berth" endpoint="` + blind.Address)

	proxy.Stop()
	eventually(t, func() error {
		if health(t, blind) == grpc_health_v1.HealthCheckResponse_SERVING {
			return errors.New("the replica says that it is ready")
		}
		return nil
	})
	place(t, "moving", 1)
	r.awaitLog(`"Opened a stream to a Berth service" logger="Berth" endpoint="` + shared.Address)

	before := r.shim.Cycles().Service
	create(t, node("new", "age", "new")) // which the blind replica cannot know
	create(t, pod("after", "1", selecting("age", "new")))
	awaitBoundTo(t, "after", "new")
	if cycles := r.shim.Cycles(); cycles.Service == before || cycles.Standby["service_down"] > 1 {
		t.Errorf("Got %+v, want the healthy replica to decide", cycles)
	}
}

// The pods fill the nodes exactly, and the last ones are refused until a node joins.
func TestRollingRestartLosesNothing(t *testing.T) {
	const rounds, perRound = 4, 10
	given(t, node("a"), node("b"), node("c"), node("d"), pod("late", "4", selecting("age", "new")))
	replicas := []*testbed.Service{startService(t, testbed.ServiceOptions{}), startService(t, testbed.ServiceOptions{})}
	r := start(t, setup{endpoints: []string{replicas[0].Address, replicas[1].Address}})
	awaitRefused(t, "late")

	for round := range rounds {
		old := replicas[round%2]
		for i := range perRound {
			if i == perRound/2 {
				go old.Stop()
			}
			create(t, pod(fmt.Sprint("web-", round*perRound+i), "400m"))
		}
		old.Stop()
		replicas[round%2] = startService(t, testbed.ServiceOptions{Address: old.Address})
		r.awaitStream()
	}
	counts := map[string]int{}
	for i := range rounds * perRound {
		counts[awaitBound(t, fmt.Sprint("web-", i))]++
	}
	for name, count := range counts {
		if count != perRound {
			t.Errorf("Node %s holds %d pods, and has room for %d", name, count, perRound)
		}
	}
	create(t, node("e", "age", "new"))
	awaitBoundTo(t, "late", "e")
	eventually(t, func() error { return errors.Join(noAssumptions(replicas[0]), noAssumptions(replicas[1])) })
	// A move that is slow, as on a busy machine, leaves a few cycles to the standby.
	cycles := r.shim.Cycles()
	if cycles.Service < cycles.Standby["service_down"] {
		t.Errorf("Got %+v, want the service to decide most cycles", cycles)
	}
	delete(cycles.Standby, "service_down")
	wantDeciders(t, cycles, theService)
}

func TestOptInRulesHoldTheirPodsThroughAnOutage(t *testing.T) {
	const config = `
podMaxBackoffSeconds: 1
profiles:
- plugins: {multiPoint: {enabled: [{name: ServiceAffinity}, {name: EBSLimits}]}}
  pluginConfig: [{name: ServiceAffinity, args: {affinityLabels: [rack]}}]
`
	volume, claim := pinnedClaim("data", "a")
	given(t, node("a", "rack", "r1"), service("web"), volume, claim,
		pod("member", "1", app("web")), pod("loner", "1", app("other")), pod("bound-claim", "1", mounting("data")),
		pod("ebs", "1", func(p *corev1.Pod) {
			disk := corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-1"}}
			testbed.Mount(p, "disk", disk)
		}))
	endpoints := nowhere(t)
	r := start(t, setup{config: config, endpoints: endpoints, offline: true})
	awaitHeld(t, "member", "waiting for the Berth service, which alone can apply ServiceAffinity")
	awaitHeld(t, "ebs", "waiting for the Berth service, which alone can apply EBSLimits")
	awaitBound(t, "loner")
	awaitBound(t, "bound-claim")
	if cycles := r.shim.Cycles(); cycles.Standby["service_down"] != 2 || cycles.Waited["service_down"] < 2 {
		t.Errorf("Got %+v, want two pods placed by the standby and two told to wait", cycles)
	}

	startService(t, testbed.ServiceOptions{Address: endpoints[0]})
	awaitBound(t, "member")
	awaitBound(t, "ebs")
	if cycles := r.shim.Cycles(); cycles.Service != 2 {
		t.Errorf("Got %+v, want the service to place the two that waited", cycles)
	}
}

// awaitSelected waits until a volume is ordered for a claim, and says on which node.
func awaitSelected(t *testing.T, claim string) (node string) {
	t.Helper()
	eventually(t, func() error {
		found, err := cluster.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault).Get(t.Context(), claim, metav1.GetOptions{})
		if node = found.Annotations[storagehelpers.AnnSelectedNode]; err == nil && node == "" {
			return fmt.Errorf("claim %s has no selected node", claim)
		}
		return err
	})
	return node
}

func TestUnboundClaimsWaitOutTheStartOfAnOutage(t *testing.T) {
	given(t, node("a"), testbed.ProvisionedClass("disk", storagev1.VolumeBindingWaitForFirstConsumer), testbed.Claim("data", "disk"),
		pod("db", "1", mounting("data")), pod("web", "1"))
	r := start(t, setup{config: "podMaxBackoffSeconds: 1", endpoints: nowhere(t), offline: true})
	awaitHeld(t, "db", "waiting for the Berth service, for up to 30s, because this pod has unbound claims")
	awaitBound(t, "web")
	if testing.Short() {
		t.Skip("The rest waits 30 seconds")
	}
	awaitSelected(t, "data")
	if cycles := r.shim.Cycles(); cycles.Standby["service_down"] != 2 || cycles.Waited["service_down"] == 0 {
		t.Errorf("Got %+v, want the standby to place both pods, one after a wait", cycles)
	}
}

func TestStandbyRefusalsWakeWithoutAService(t *testing.T) {
	given(t, node("a"), pod("hog", "4", on("a")), pod("hungry", "4"), pod("choosy", "0", selecting("disk", "ssd")))
	r := start(t, setup{endpoints: nowhere(t), offline: true})
	awaitRefused(t, "hungry", "Insufficient cpu")
	awaitRefused(t, "choosy", "node affinity")

	deletePod(t, "hog")
	awaitBound(t, "hungry")
	if tries := r.tried("choosy"); tries != 1 {
		t.Errorf("A pod that the deletion cannot help had %d cycles", tries)
	}
	patchNode(t, "a", `{"metadata":{"labels":{"disk":"ssd"}}}`)
	awaitBound(t, "choosy")
	r.wantDeciders("service_down")
}

func TestServiceRefusalsWakeWithoutAService(t *testing.T) {
	given(t, node("a"), pod("hog", "4", on("a")), pod("hungry", "4"))
	service := startService(t, testbed.ServiceOptions{})
	r := start(t, setup{endpoints: []string{service.Address}})
	awaitRefused(t, "hungry", "Insufficient cpu")
	wakeUps := watchMetric(t, "berth_shim_wakeups_total")
	service.Stop()
	r.awaitOutage()

	deletePod(t, "hog")
	awaitBound(t, "hungry")
	if got := wakeUps("unanswered"); got != 1 {
		t.Errorf("Got %d wake-ups for want of an answer, want 1", got)
	}
	r.wantDeciders(theService, "service_down")
}

// Stock's VolumeBinding panics when it scores such a pool.
func TestStandbySurvivesAPoolWithoutACapacityFigure(t *testing.T) {
	given(t, node("a"), node("b"),
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: testbed.Provisioner}, Spec: storagev1.CSIDriverSpec{StorageCapacity: ptr.To(true)}},
		&storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Name: "pool"}, StorageClassName: "disk",
			NodeTopology: &metav1.LabelSelector{}, MaximumVolumeSize: ptr.To(resource.MustParse("1Ti")),
		},
		testbed.ProvisionedClass("disk", storagev1.VolumeBindingWaitForFirstConsumer), testbed.Claim("data", "disk"), pod("db", "1", mounting("data")))
	r := start(t, setup{config: "profiles: [{plugins: {multiPoint: {disabled: [{name: VolumeSafety}]}}}]", endpoints: nowhere(t), offline: true})
	awaitSelected(t, "data")
	r.wantDeciders("service_down")
}

// The binding takes effect, the scheduler's watch shows it, and only then does
// its request fail. The service's watch has not shown it.
func TestBindingThatOnlySeemedToFailStillCounts(t *testing.T) {
	given(t, node("a"), pod("first", "1", app("db")))
	var blindfold sync.RWMutex
	service := startService(t, testbed.ServiceOptions{Kubeconfig: intercept(t, "/pods", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		apiServer.ServeHTTP(gatedWriter{w, &blindfold}, req)
	})})
	fail := make(chan struct{})
	r := prepare(t, setup{endpoints: []string{service.Address}, timeout: 4 * time.Second,
		kubeconfig: intercept(t, "/pods/first/binding", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
			apiServer.ServeHTTP(httptest.NewRecorder(), req)
			select {
			case <-fail:
			case <-req.Context().Done():
			}
			http.Error(w, "the answer was lost", http.StatusBadGateway)
		})})
	blindfold.Lock()
	t.Cleanup(blindfold.Unlock)

	r.ScheduleOne(r.ctx)
	awaitBound(t, "first")
	create(t, pod("second", "1", avoiding("db")))
	eventually(t, func() error {
		if len(r.active()) == 0 {
			return errors.New("the scheduler has not seen the second pod")
		}
		return nil
	})
	close(fail)
	r.awaitLog("Error scheduling pod")
	r.ScheduleOne(r.ctx)
	awaitPod(t, "second", func(p *corev1.Pod) error {
		if testbed.Scheduled(p).Status == "" {
			return errors.New("it has no condition")
		}
		return nil
	})
	if second := getPod(t, "second"); second.Spec.NodeName != "" {
		t.Error("The second pod was placed beside the one that it must avoid")
	}
	r.wantDeciders(theService, "service_behind")
}

// gatedWriter holds a response back while its gate is locked.
type gatedWriter struct {
	http.ResponseWriter
	gate *sync.RWMutex
}

func (w gatedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w gatedWriter) Write(data []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.ResponseWriter.Write(data)
}
