package shim

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/testbed"
)

const noDevices = "cannot allocate all claims"

// givenGPUs is given, with the class, the templates "one" and "two", and the resource claim controller.
func givenGPUs(t *testing.T, objects ...runtime.Object) {
	t.Helper()
	class := testbed.GPUClass()
	class.Spec.ExtendedResourceName = new("example.com/gpu")
	given(t, append(objects, class, testbed.GPUTemplate("one", 1), testbed.GPUTemplate("two", 2))...)
	stop, err := cluster.StartClaimController(t.Context())
	must(t, err)
	t.Cleanup(stop)
}

func claiming(template string) trait { return func(p *corev1.Pod) { testbed.ClaimFrom(p, template) } }

func sharing(claim string) trait {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: claim, ResourceClaimName: &claim}}
	}
}

func gpuClaim(name string) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: testbed.GPUTemplate("", 1).Spec.Spec}
}

func resourceClaims() resourceclient.ResourceClaimInterface {
	return cluster.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault)
}

// wantAllocated checks every allocated device of the cluster, as "pool/device".
func wantAllocated(t *testing.T, want ...string) {
	t.Helper()
	claims, err := resourceClaims().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var got []string
	for _, claim := range claims.Items {
		if allocation := claim.Status.Allocation; allocation != nil {
			for _, result := range allocation.Devices.Results {
				got = append(got, result.Pool+"/"+result.Device)
			}
		}
	}
	wantNames(t, "allocated devices", got, want)
}

// holdAllocations returns a kubeconfig whose writes to claims' status wait for release.
func holdAllocations(t *testing.T) (kubeconfig string, release func()) {
	t.Helper()
	released := make(chan struct{})
	kubeconfig = intercept(t, "/status", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		if strings.Contains(req.URL.Path, "/resourceclaims/") {
			body, _ := io.ReadAll(req.Body)
			req.Body = io.NopCloser(bytes.NewReader(body))
			select {
			case <-released:
			case <-req.Context().Done():
				return
			}
		}
		apiServer.ServeHTTP(w, req)
	})
	return kubeconfig, sync.OnceFunc(func() { close(released) })
}

func (r *rig) awaitTried(pods ...string) {
	r.t.Helper()
	eventually(r.t, func() error {
		if at := slices.IndexFunc(pods, func(pod string) bool { return r.tried(pod) == 0 }); at >= 0 {
			return fmt.Errorf("%s has had no cycle", pods[at])
		}
		return nil
	})
}

var waysToWantAGPU = map[string]trait{
	"a claim":              claiming("one"),
	"an extended resource": wanting("example.com/gpu", "1"),
}

func TestDeviceEventsWakeAPod(t *testing.T) {
	for name, wantsGPU := range waysToWantAGPU {
		t.Run(name, func(t *testing.T) {
			givenGPUs(t, node("busy"), node("idle"), pod("resident", "2", on("busy")))
			r := start(t, setup{})
			create(t, pod("first", "100m", wantsGPU))
			awaitRefused(t, "first", "2 "+noDevices)
			create(t, testbed.GPUs("busy", 1))
			awaitBoundTo(t, "first", "busy")

			create(t, pod("second", "100m", wantsGPU))
			awaitRefused(t, "second", "2 "+noDevices)
			deletePod(t, "first")
			awaitBoundTo(t, "second", "busy")
			wantAllocated(t, "busy/gpu-0")
			r.wantDeciders(theService)
		})
	}
}

func TestDevicePluginServesAResourceThatAClassBacks(t *testing.T) {
	givenGPUs(t, offering(node("plugin"), "example.com/gpu", "1"), node("driver"), testbed.GPUs("driver", 1))
	r := start(t, setup{})
	create(t, pod("a", "1", wanting("example.com/gpu", "1")), pod("b", "1", wanting("example.com/gpu", "1")))
	wantNames(t, "nodes", []string{awaitBound(t, "a"), awaitBound(t, "b")}, []string{"driver", "plugin"})
	wantAllocated(t, "driver/gpu-0")
	r.wantDeciders(theService)
}

func TestDeviceTaintRuleHoldsOnTheServicesNode(t *testing.T) {
	rule := &resourcev1.DeviceTaintRule{
		ObjectMeta: metav1.ObjectMeta{Name: "broken"},
		Spec: resourcev1.DeviceTaintRuleSpec{
			DeviceSelector: &resourcev1.DeviceTaintSelector{Pool: new("a"), Device: new("gpu-0")},
			Taint:          resourcev1.DeviceTaint{Key: "example.com/broken", Effect: resourcev1.DeviceTaintEffectNoSchedule},
		},
	}
	givenGPUs(t, node("a"), testbed.GPUs("a", 2), rule)
	r := start(t, setup{})
	create(t, pod("first", "1", claiming("one")))
	awaitBound(t, "first")
	wantAllocated(t, "a/gpu-1")

	create(t, pod("second", "1", claiming("one")))
	awaitRefused(t, "second", noDevices)
	must(t, cluster.Client.ResourceV1().DeviceTaintRules().Delete(t.Context(), rule.Name, metav1.DeleteOptions{}))
	awaitBound(t, "second")
	wantAllocated(t, "a/gpu-0", "a/gpu-1")
	r.wantDeciders(theService)
}

func TestPodsWithClaimsGetAnswersAhead(t *testing.T) {
	const nodes, gpus = 5, 4
	givenGPUs(t)
	var all []string
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		create(t, node(name), testbed.GPUs(name, gpus))
		for gpu := range gpus {
			all = append(all, fmt.Sprint(name, "/gpu-", gpu))
		}
	}
	for i := range all {
		create(t, pod(fmt.Sprint("pod-", i), "10m", claiming("one")))
	}
	for i := range all {
		awaitPod(t, fmt.Sprint("pod-", i), func(p *corev1.Pod) error {
			if len(p.Status.ResourceClaimStatuses) == 0 {
				return fmt.Errorf("%s has no claim", p.Name)
			}
			return nil
		})
	}

	answers := watchMetric(t, "berth_shim_answers_ahead_total")
	r := start(t, setup{})
	for i := range all {
		awaitBound(t, fmt.Sprint("pod-", i))
	}
	create(t, pod("late", "10m", claiming("one")))
	awaitRefused(t, "late", noDevices)

	wantAllocated(t, all...)
	if answers("used") == 0 {
		t.Error("No answer was given ahead")
	}
	eventually(t, func() error { return noAssumptions(shared) })
	r.wantDeciders(theService)
}

// No watch shows the first pod's device, so only its assumption can keep the second pod from it.
func TestPendingAllocationIsReplayed(t *testing.T) {
	for name, wantsGPU := range waysToWantAGPU {
		t.Run(name, func(t *testing.T) {
			givenGPUs(t, node("a"), testbed.GPUs("a", 1))
			old := startService(t, testbed.ServiceOptions{})
			kubeconfig, release := holdAllocations(t)
			r := start(t, setup{endpoints: []string{old.Address, shared.Address}, kubeconfig: kubeconfig})
			create(t, pod("first", "1", wantsGPU))
			r.awaitTried("first")

			old.Stop()
			r.awaitOutage()
			r.awaitStream()
			create(t, pod("second", "1", wantsGPU))
			awaitRefused(t, "second", noDevices)

			release()
			awaitBound(t, "first")
			wantAllocated(t, "a/gpu-0")
			r.wantDeciders(theService)
		})
	}
}

func TestServiceAndStandbySeeEachOthersAllocations(t *testing.T) {
	givenGPUs(t, node("a"), testbed.GPUs("a", 3))
	service := startService(t, testbed.ServiceOptions{})
	kubeconfig, release := holdAllocations(t)
	r := start(t, setup{endpoints: []string{service.Address}, kubeconfig: kubeconfig})
	create(t, pod("before", "1", claiming("one")))
	r.awaitTried("before")

	service.Stop()
	r.awaitOutage()
	create(t, pod("during", "1", claiming("one")))
	r.awaitTried("during")

	startService(t, testbed.ServiceOptions{Address: service.Address})
	r.awaitStream()
	create(t, pod("large", "1", claiming("two")), pod("after", "1", claiming("one")))
	awaitRefused(t, "large", noDevices)
	r.awaitTried("after")

	release()
	for _, name := range []string{"before", "during", "after"} {
		awaitBound(t, name)
	}
	wantAllocated(t, "a/gpu-0", "a/gpu-1", "a/gpu-2")
	r.wantDeciders(theService, "service_down")
}

func TestSharedClaimWaitsForItsAllocation(t *testing.T) {
	givenGPUs(t, node("a"), node("b"), testbed.GPUs("a", 1), testbed.GPUs("b", 1), gpuClaim("model"))
	kubeconfig, release := holdAllocations(t)
	r := start(t, setup{kubeconfig: kubeconfig})
	create(t, pod("first", "1", sharing("model")))
	r.awaitTried("first")
	create(t, pod("second", "1", sharing("model")))
	awaitRefused(t, "second", "resource claim default/model is in the process of being allocated")

	release()
	home := awaitBound(t, "first")
	awaitBoundTo(t, "second", home)
	wantAllocated(t, home+"/gpu-0")
	r.wantDeciders(theService)
}

func TestSharesOfADeviceStayWithinItsCapacity(t *testing.T) {
	slice := testbed.GPUs("a", 1)
	slice.Spec.Devices[0].AllowMultipleAllocations = new(true)
	slice.Spec.Devices[0].Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("3Gi")}}
	template := testbed.GPUTemplate("share", 1)
	template.Spec.Spec.Devices.Requests[0].Exactly.Capacity = &resourcev1.CapacityRequirements{
		Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("1Gi")},
	}
	givenGPUs(t, node("a"), slice, template)
	r := start(t, setup{})
	names := []string{"first", "second", "third"}
	for _, name := range names {
		create(t, pod(name, "10m", claiming("share")))
	}
	for _, name := range names {
		awaitBound(t, name)
	}
	create(t, pod("fourth", "10m", claiming("share")))
	awaitRefused(t, "fourth", noDevices)
	wantAllocated(t, "a/gpu-0", "a/gpu-0", "a/gpu-0")
	r.wantDeciders(theService)
}

// Evicting from b would be cheaper, but it has no device.
func TestPodWithAClaimPreempts(t *testing.T) {
	givenGPUs(t, node("a"), node("b"), testbed.GPUs("a", 1),
		pod("on-a", "3", on("a"), priority(5)), pod("on-b", "3", on("b"), priority(1)))
	r := start(t, setup{})
	create(t, pod("vip", "3", priority(100), claiming("one")))
	awaitBoundTo(t, "vip", "a")
	wantEvicted(t, []string{"on-a", "on-b"}, "on-a")
	wantAllocated(t, "a/gpu-0")
	r.wantVictimsChosenBy(theService)
	r.wantMainDecider(theService)
}

func TestUnusedAllocationOutOfReachIsGivenBack(t *testing.T) {
	givenGPUs(t, node("full"), node("free"), testbed.GPUs("full", 1), testbed.GPUs("free", 1),
		pod("resident", "4", on("full")), gpuClaim("left"))
	claim, err := resourceClaims().Get(t.Context(), "left", metav1.GetOptions{})
	must(t, err)
	claim.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: nodeNamed("full")}
	claim.Status.Allocation.Devices.Results = []resourcev1.DeviceRequestAllocationResult{
		{Request: "gpu", Driver: testbed.GPUDriver, Pool: "full", Device: "gpu-0"},
	}
	_, err = resourceClaims().UpdateStatus(t.Context(), claim, metav1.UpdateOptions{})
	must(t, err)

	r := start(t, setup{})
	create(t, pod("trainer", "1", sharing("left")))
	awaitBoundTo(t, "trainer", "free")
	wantAllocated(t, "free/gpu-0")
	r.wantDeciders("deallocation", theService)
}

// The service's watch of claims is held, so it must not answer for a pod whose claim it has not seen.
func TestBarrierCoversClaimsOnlyForPodsWithDevices(t *testing.T) {
	givenGPUs(t, node("a"), testbed.GPUs("a", 1))
	var gate sync.RWMutex
	kubeconfig := intercept(t, "/resourceclaims", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		apiServer.ServeHTTP(gatedWriter{w, &gate}, req)
	})
	service := startService(t, testbed.ServiceOptions{Kubeconfig: kubeconfig})
	r := start(t, setup{endpoints: []string{service.Address}})

	gate.Lock()
	open := sync.OnceFunc(gate.Unlock)
	defer open()
	create(t, gpuClaim("new"), pod("plain", "1"))
	awaitBound(t, "plain")
	create(t, pod("trainer", "1", sharing("new")))
	eventually(t, func() error {
		if service.Engine.Store().Stats().Objects[kinds.Pod] < 2 || len(r.SchedulingQueue.InFlightPods()) == 0 {
			return fmt.Errorf("the pod is not in its cycle, and has had %d", r.tried("trainer"))
		}
		return nil
	})
	open()
	awaitBound(t, "trainer")
	if tries := r.tried("trainer"); tries != 1 {
		t.Errorf("The pod took %d cycles, want one", tries)
	}
	r.wantDeciders(theService)
}
