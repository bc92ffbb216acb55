package shim

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server"
	"github.com/berth-sched/berth/test/testbed"
)

// serve runs a service whose configuration and insides a test can reach.
func serve(t *testing.T, config server.Config) (service *server.Service, address string) {
	t.Helper()
	config.Log = slog.New(slog.DiscardHandler)
	service, err := server.New(server.Source{Cluster: cluster.Config}, config)
	must(t, err)
	listener, served := listen(t), make(chan error)
	go func() { served <- service.Serve(t.Context(), listener) }()
	t.Cleanup(func() { must(t, <-served) })
	return service, listener.Addr().String()
}

func rebuilt(t *testing.T, service *server.Service) bool {
	page := httptest.NewRecorder()
	service.HTTPHandler(false).ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return strings.Contains(page.Body.String(), "\nberth_rebuilds_total 1\n")
}

// addPhantom makes the engine hold a pod that the cluster does not.
func addPhantom(e *engine.Engine, p *corev1.Pod) {
	p.UID, p.ResourceVersion = "phantom", "1"
	e.Put(engine.NewRecord(p))
}

// forgetLabel breaks the index of one label, and leaves every record right.
func forgetLabel(e *engine.Engine, key, value string) {
	fields := reflect.ValueOf(e).Elem()
	lock := (*sync.RWMutex)(fields.FieldByName("mu").Addr().UnsafePointer())
	lock.Lock()
	defer lock.Unlock()
	state := fields.FieldByName("cluster")
	labelled := reflect.NewAt(state.Type().Elem(), state.UnsafePointer()).MethodByName("WithLabel")
	labelled.Call([]reflect.Value{reflect.ValueOf(key), reflect.ValueOf(value)})[0].Elem().SetZero()
}

func TestWrongRefusalIsCaughtAndRepaired(t *testing.T) {
	for name, corrupt := range map[string]func(*engine.Engine){
		"a phantom pod":  func(e *engine.Engine) { addPhantom(e, pod("phantom", "4", on("a"))) },
		"a broken index": func(e *engine.Engine) { forgetLabel(e, "disk", "ssd") },
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("a", "disk", "ssd"), node("b"))
			service, address := serve(t, server.Config{})
			r := start(t, setup{endpoints: []string{address}})
			audits := watchMetric(t, "berth_shim_refusal_audits_total")
			corrupt(service.Engine())

			create(t, pod("wronged", "1", selecting("disk", "ssd")))
			// An audit may run out of time before it gets to the node. The retry that confirms is the shim's own.
			awaitPod(t, "wronged", func(p *corev1.Pod) error {
				if audits("suspected") > 0 {
					return nil
				}
				if audits("upheld") > 0 {
					r.SchedulingQueue.Activate(klog.Background(), map[string]*corev1.Pod{p.Name: p})
				}
				return errors.New("no audit suspects the refusal")
			})
			awaitBoundTo(t, "wronged", "a")
			r.wantDeciders(theService, "wrong_refusal")
			if audits("confirmed") != 1 || !rebuilt(t, service) {
				t.Fatalf("Got %d confirmed audits and rebuilt=%v, want one of each", audits("confirmed"), rebuilt(t, service))
			}

			eventually(t, func() error {
				_, err := service.Engine().Store().PendingPod(kinds.Key{Namespace: metav1.NamespaceDefault, Name: "phantom"}, "")
				if !errors.Is(err, engine.ErrNotFound) {
					return errors.New("the phantom is still there")
				}
				return nil
			})
			r.awaitStream()
			before := r.shim.Cycles().Service
			create(t, pod("next", "1", selecting("disk", "ssd")))
			awaitBoundTo(t, "next", "a")
			if r.tried("next") != 1 || r.shim.Cycles().Service != before+1 {
				t.Errorf("The next pod took %d cycles, and the counts are %+v; want one, of the service", r.tried("next"), r.shim.Cycles())
			}
		})
	}
}

// Listing again cures no bug in a rule, so a second wrong replica is not asked to.
func TestWrongRefusalsRebuildOneReplicaOnly(t *testing.T) {
	given(t, node("a"))
	first, firstAddress := serve(t, server.Config{})
	second, secondAddress := serve(t, server.Config{})
	r := start(t, setup{endpoints: []string{firstAddress, secondAddress}})
	eventually(t, func() error {
		if second.Engine().Store().Stats().Objects[kinds.Node] == 0 || second.Engine().Store().Stats().Versions[kinds.Pod] == "" {
			return errors.New("the second replica has not listed")
		}
		return nil
	})
	audits := watchMetric(t, "berth_shim_refusal_audits_total")
	for i := range 2 {
		r.awaitStream()
		addPhantom(first.Engine(), pod("phantom", "4", on("a")))
		addPhantom(second.Engine(), pod("phantom", "4", on("a")))
		name := fmt.Sprint("wronged-", i)
		create(t, pod(name, "1"))
		// Audits are rationed, so the pod needs a few tries.
		eventually(t, func() error {
			if p := getPod(t, name); p.Spec.NodeName == "" {
				r.SchedulingQueue.Activate(klog.Background(), map[string]*corev1.Pod{name: p})
				return errors.New("the pod is pending")
			}
			return nil
		})
	}
	if audits("confirmed") != 2 || rebuilt(t, first) == rebuilt(t, second) {
		t.Errorf("Got %d confirmed audits, and rebuilds %v and %v; want two and one", audits("confirmed"), rebuilt(t, first), rebuilt(t, second))
	}
	r.wantDeciders(theService, "wrong_refusal")
}

func TestWrongPlacementIsOverruled(t *testing.T) {
	given(t, node("full"), node("snug"), pod("hog", "4", on("full")), pod("resident", "2", on("snug")))
	service, address := serve(t, server.Config{})
	r := start(t, setup{endpoints: []string{address}})
	overruled := watchMetric(t, "berth_shim_overruled_total")
	service.Engine().Delete(engine.NewRecord(getPod(t, "hog")))

	create(t, pod("web", "1"))
	awaitBoundTo(t, "web", "snug")
	if r.wantDeciders("overruled"); overruled("NodeResourcesFit") != 1 {
		t.Errorf("The metric blames NodeResourcesFit %d times, want once", overruled("NodeResourcesFit"))
	}
}

// In each of these the standby would accept a node, and the service is right.
func TestRightRefusalsAreNotSuspected(t *testing.T) {
	t.Run("by a rule that the standby lacks", func(t *testing.T) {
		volume, claim := pinnedClaim("data", "gone")
		given(t, node("a"), volume, claim, pod("db", "1", mounting("data")))
		audits := watchMetric(t, "berth_shim_refusal_audits_total")
		r := start(t, setup{})
		awaitRefused(t, "db")
		if r.wantDeciders(theService); audits("upheld") != 1 || audits() != 1 {
			t.Errorf("Got %d audits, %d upheld; want one, upheld", audits(), audits("upheld"))
		}
	})

	t.Run("for a volume that the standby does not know is promised", func(t *testing.T) {
		given(t, node("a"), testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer),
			testbed.Claim("first", "local"), testbed.Claim("second", "local"),
			pod("first", "1", mounting("first"), priority(1)), pod("second", "1", mounting("second")))
		volume := testbed.LocalVolume("disk", "local", "a")
		volume.Kind, volume.APIVersion, volume.Status.Phase = "PersistentVolume", "v1", corev1.VolumeAvailable
		add(t, volume)
		neverWritten := intercept(t, "/persistentvolumes/disk", func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })

		audits := watchMetric(t, "berth_shim_refusal_audits_total")
		r := start(t, setup{kubeconfig: neverWritten})
		awaitRefused(t, "second", "didn't find available persistent volumes")
		if r.wantDeciders(theService); audits("suspected") > 0 {
			t.Error("The audit suspects the service")
		}
	})
}
