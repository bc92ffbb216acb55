package shim

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	storagev1 "k8s.io/api/storage/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/test/testbed"
)

// busyAndIdle makes a cluster where the service would always choose idle.
func busyAndIdle(t *testing.T) {
	t.Helper()
	given(t, node("busy"), node("idle"), pod("resident", "2", on("busy")))
}

const devices = `
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {extendedResourceName: example.com/gpu}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
`

const deviceSlice = `
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: busy}
spec: {driver: gpu.example.com, nodeName: busy, pool: {name: busy, resourceSliceCount: 1}, devices: [{name: gpu-0}]}
`

// extenderConfig serves an extender that refuses the given nodes.
func extenderConfig(t *testing.T, refused []string, managedResources string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var args extenderv1.ExtenderArgs
		if err := json.NewDecoder(req.Body).Decode(&args); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		passed := slices.DeleteFunc(*args.NodeNames, func(name string) bool { return slices.Contains(refused, name) })
		_ = json.NewEncoder(w).Encode(extenderv1.ExtenderFilterResult{NodeNames: &passed}) // the scheduler reports a broken answer
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("extenders: [{urlPrefix: %q, filterVerb: filter, nodeCacheCapable: true, managedResources: [%s]}]\n", server.URL, managedResources)
}

func TestExtendersGetThePodsThatInterestThem(t *testing.T) {
	busyAndIdle(t)
	r := start(t, setup{config: extenderConfig(t, []string{"idle"}, "{name: example.com/licence, ignoredByScheduler: true}")})
	create(t, pod("licensed", "1", wanting("example.com/licence", "1"))) // which no node offers
	awaitBoundTo(t, "licensed", "busy")
	r.wantDeciders("extender")

	create(t, pod("plain", "1"))
	awaitBoundTo(t, "plain", "idle")
	r.wantDeciders("extender", theService)
}

func TestServiceIgnoresTheResourcesOfAnExtenderThatOnlyBinds(t *testing.T) {
	busyAndIdle(t)
	r := start(t, setup{config: fmt.Sprintf(
		"extenders: [{urlPrefix: 'http://%s', managedResources: [{name: example.com/licence, ignoredByScheduler: true}]}]", nowhere(t)[0])})
	create(t, pod("licensed", "1", wanting("example.com/licence", "1")))
	awaitBoundTo(t, "licensed", "idle")
	r.wantDeciders(theService)
}

// likesBusy is a third-party plugin that, wherever it is enabled, steers pods to one node.
type likesBusy struct{ reserved, preScored atomic.Int32 }

func (*likesBusy) Name() string                                                   { return "LikesBusy" }
func (*likesBusy) ScoreExtensions() fwk.ScoreExtensions                           { return nil }
func (*likesBusy) Unreserve(context.Context, fwk.CycleState, *corev1.Pod, string) {}

func (p *likesBusy) Reserve(context.Context, fwk.CycleState, *corev1.Pod, string) *fwk.Status {
	p.reserved.Add(1)
	return nil
}

func (p *likesBusy) PreScore(context.Context, fwk.CycleState, *corev1.Pod, []fwk.NodeInfo) *fwk.Status {
	p.preScored.Add(1)
	return nil
}

func (*likesBusy) Filter(_ context.Context, _ fwk.CycleState, _ *corev1.Pod, node fwk.NodeInfo) *fwk.Status {
	if node.Node().Name != "busy" {
		return fwk.NewStatus(fwk.Unschedulable, "not busy")
	}
	return nil
}

func (p *likesBusy) Score(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	if p.Filter(ctx, state, pod, node).IsSuccess() {
		return fwk.MaxScore, nil
	}
	return 0, nil
}

func TestThirdPartyPlugins(t *testing.T) {
	for point, want := range map[string]struct {
		node, decider string
		reserved      int32
	}{
		"filter":     {"busy", "third_party_plugins", 0},
		"score":      {"busy", "third_party_plugins", 0},
		"multiPoint": {"busy", "third_party_plugins", 1},
		"preScore":   {"idle", "third_party_plugins", 0},
		"reserve":    {"idle", theService, 1},
	} {
		t.Run(point, func(t *testing.T) {
			busyAndIdle(t)
			plugin := &likesBusy{}
			r := start(t, setup{
				config: fmt.Sprintf("profiles: [{schedulerName: default-scheduler}, {schedulerName: custom, plugins: {%s: {enabled: [{name: LikesBusy, weight: 10}]}}}]", point),
				plugins: frameworkruntime.Registry{
					plugin.Name(): func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin, nil },
				},
			})
			if want.decider != theService && point != "filter" {
				r.awaitLog(`profile="custom" cause="third-party plugins score"`)
			}
			create(t, pod("custom", "1", profiled("custom")))
			awaitBoundTo(t, "custom", want.node)
			if r.wantDeciders(want.decider); plugin.reserved.Load() != want.reserved {
				t.Errorf("The plugin reserved %d times, want %d", plugin.reserved.Load(), want.reserved)
			}

			if point == "preScore" && plugin.preScored.Load() != 1 {
				t.Errorf("PreScore was called %d times, want once", plugin.preScored.Load())
			}
			before := r.shim.Cycles().Service
			create(t, pod("plain", "1"))
			if awaitBoundTo(t, "plain", "idle"); r.shim.Cycles().Service != before+1 {
				t.Error("The service did not decide for the other profile")
			}
		})
	}
}

// The service's node is the one that the plugin wants, and its volume plan is the one that is carried out.
func TestThirdPartyFilterKeepsTheService(t *testing.T) {
	given(t, node("busy"), node("idle"), pod("resident", "2", on("idle")),
		testbed.ProvisionedClass("disk", storagev1.VolumeBindingWaitForFirstConsumer), testbed.Claim("data", "disk"))
	plugin := &likesBusy{}
	r := start(t, setup{
		config: "profiles: [{plugins: {filter: {enabled: [{name: LikesBusy}]}}}]",
		plugins: frameworkruntime.Registry{
			plugin.Name(): func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin, nil },
		},
	})
	create(t, pod("web", "100m"), pod("db", "100m", mounting("data")), pod("huge", "100"))
	awaitBoundTo(t, "web", "busy")
	if node := awaitSelected(t, "data"); node != "busy" {
		t.Errorf("The volume is ordered for %s, want busy", node)
	}
	awaitRefused(t, "huge", "Insufficient cpu")
	r.wantDeciders(theService)
}

// The plugin calls itself DefaultPreemption, but the service knows only the name that it is registered under.
func TestWrappedPreemptionStillPreempts(t *testing.T) {
	given(t, node("a"), pod("low", "4", on("a")))
	r := start(t, setup{
		config: "profiles: [{plugins: {multiPoint: {enabled: [{name: Wrapped}], disabled: [{name: DefaultPreemption}]}}}]",
		plugins: frameworkruntime.Registry{"Wrapped": func(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			return defaultpreemption.New(ctx, &config.DefaultPreemptionArgs{MinCandidateNodesAbsolute: 1}, handle, feature.Features{})
		}},
	})
	create(t, pod("vip", "3", priority(100)))
	awaitBoundTo(t, "vip", "a")
	if cycles := r.shim.Cycles(); cycles.Standby["third_party_plugins"] == 0 {
		t.Errorf("Got %+v, want the standby to preempt", cycles)
	}
}

func TestDeviceClassWakesAPodThatTheServiceRefused(t *testing.T) {
	busyAndIdle(t)
	createYAML(t, deviceSlice)
	r := start(t, setup{})
	create(t, pod("trainer", "1", wanting("example.com/gpu", "1")))
	awaitRefused(t, "trainer", "Insufficient example.com/gpu")
	r.wantDeciders(theService)

	createYAML(t, devices)
	awaitBoundTo(t, "trainer", "busy")
	r.wantDeciders(theService)
}

func TestStandbyBatches(t *testing.T) {
	const count = 5
	given(t, node("a"), node("b"), node("c"))
	for i := range count {
		create(t, pod(fmt.Sprint("web-", i), "100m"))
	}
	attempts := watchMetric(t, "scheduler_batch_attempts_total")
	r := start(t, setup{
		config:    "profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}]",
		endpoints: nowhere(t), offline: true,
	})
	for i := range count {
		awaitBound(t, fmt.Sprint("web-", i))
	}
	if attempts("hint_used") == 0 {
		t.Errorf("None of %d attempts used a hint", attempts())
	}
	r.wantDeciders("service_down")
}

// olderService greets as the first release did, and chooses the wrong node.
type olderService struct {
	berthv1.UnimplementedDecisionServiceServer
	// greet holds up the welcome until it is closed.
	greet chan struct{}
}

func (s olderService) Schedule(stream berthv1.DecisionService_ScheduleServer) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		resp := &berthv1.ScheduleResponse{Id: req.GetId()}
		switch req.GetCall().(type) {
		case nil:
			continue
		case *berthv1.ScheduleRequest_Hello:
			<-s.greet
			resp.Answer = &berthv1.ScheduleResponse_Welcome{Welcome: &berthv1.Welcome{KubernetesVersion: "1.37"}}
		case *berthv1.ScheduleRequest_Place:
			resp.Answer = &berthv1.ScheduleResponse_Place{Place: &berthv1.PlaceResponse{Node: "busy"}}
		default:
			resp.Answer = &berthv1.ScheduleResponse_Failure{Failure: &berthv1.Failure{Code: int32(codes.Unimplemented)}}
		}
		if err := stream.Send(resp); err != nil {
			return err
		}
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

// The first cycle starts before the stream is open, and so before the version is known.
func TestVersionSkewGoesToTheStandby(t *testing.T) {
	busyAndIdle(t)
	create(t, pod("first", "500m"))
	server, listener, older := grpc.NewServer(), listen(t), olderService{greet: make(chan struct{})}
	berthv1.RegisterDecisionServiceServer(server, older)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	r := start(t, setup{endpoints: []string{listener.Addr().String()}, offline: true, timeout: patientTimeout})
	eventually(t, func() error {
		if active := r.active(); len(active) > 0 {
			return fmt.Errorf("%v have not been taken from the queue", active)
		}
		return nil
	})
	close(older.greet)
	awaitBoundTo(t, "first", "idle")
	create(t, pod("second", "500m"))
	awaitBoundTo(t, "second", "idle")
	r.wantDeciders("version_skew")
}
