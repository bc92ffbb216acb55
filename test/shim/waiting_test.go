package shim

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/test/testbed"
)

func TestPreemptorThatWaitsKeepsItsNomination(t *testing.T) {
	given(t, node("a", "rack", "r1"), service("web"), pod("victim", "4", on("a"), lingering))
	replica := startService(t, testbed.ServiceOptions{})
	r := start(t, setup{config: "podMaxBackoffSeconds: 1" + sameRack, endpoints: []string{replica.Address}})
	create(t, pod("vip", "4", priority(100), app("web")))
	awaitNominated(t, "vip", "a")
	awaitTerminating(t, "victim")

	replica.Stop()
	r.awaitOutage()
	deletePod(t, "victim")
	awaitHeld(t, "vip", "waiting for the Berth service")
	create(t, pod("opportunist", "4"))
	awaitRefused(t, "opportunist", "Insufficient cpu")
	awaitNominated(t, "vip", "a")

	startService(t, testbed.ServiceOptions{Address: replica.Address})
	awaitBoundTo(t, "vip", "a")
	r.wantDeciders(theService, "service_down")
}

func addLocalVolume(t *testing.T, name string) {
	t.Helper()
	volume := testbed.LocalVolume(name, "local", "a")
	volume.SetGroupVersionKind(kinds.PersistentVolume.GroupVersionKind())
	volume.Status.Phase = corev1.VolumeAvailable
	add(t, volume)
}

func awaitClaimRef(t *testing.T, claim string) {
	t.Helper()
	eventually(t, func() error {
		volumes, err := cluster.Client.CoreV1().PersistentVolumes().List(t.Context(), metav1.ListOptions{})
		reserved := func(v corev1.PersistentVolume) bool { return v.Spec.ClaimRef != nil && v.Spec.ClaimRef.Name == claim }
		if err == nil && !slices.ContainsFunc(volumes.Items, reserved) {
			return fmt.Errorf("no volume is reserved for %s", claim)
		}
		return err
	})
}

// No provisioner runs here, so the first pod's binding never ends.
func TestHungProvisioningBlocksNoOtherPod(t *testing.T) {
	given(t, node("a"),
		testbed.StaticClass("local", storagev1.VolumeBindingWaitForFirstConsumer),
		testbed.ProvisionedClass("hung", storagev1.VolumeBindingWaitForFirstConsumer),
		testbed.Claim("first", "local"), testbed.Claim("never", "hung"), testbed.Claim("second", "local"))
	addLocalVolume(t, "disk-1")
	addLocalVolume(t, "disk-2")
	r := start(t, setup{config: "podMaxBackoffSeconds: 1\n" + extenderConfig(t, nil, "{name: example.com/licence, ignoredByScheduler: true}")})

	create(t, pod("stuck", "1", mounting("first", "never"), wanting("example.com/licence", "1")))
	awaitSelected(t, "never")
	create(t, pod("healthy", "1", mounting("second")))
	awaitClaimRef(t, "second")
	r.wantDeciders("extender", theService)
}

// Each of these is accepted by the API server, and is assumed or nominated when a new stream opens.
func TestOddPodsKeepNoSchedulerOffTheService(t *testing.T) {
	preferring := func(operator corev1.NodeSelectorOperator, value string) trait {
		return func(p *corev1.Pod) {
			requirement := corev1.NodeSelectorRequirement{Key: "size", Operator: operator, Values: []string{value}}
			p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
					{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}},
				},
			}}
		}
	}
	for name, oddity := range map[string]trait{
		"a huge size limit": func(p *corev1.Pod) {
			limit := resource.MustParse("1e102")
			testbed.Mount(p, "scratch", corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &limit}})
		},
		"a fraction":       preferring(corev1.NodeSelectorOpGt, "1.5"),
		"an invalid value": preferring(corev1.NodeSelectorOpIn, "not valid!"),
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("a", "pool", "a"), node("b", "pool", "b"), pod("victim", "4", on("b"), lingering))
			neverBound := intercept(t, "/pods/assumed/binding", func(_ http.ResponseWriter, req *http.Request, _ http.Handler) {
				<-req.Context().Done()
			})
			first := startService(t, testbed.ServiceOptions{})
			r := start(t, setup{endpoints: []string{first.Address, shared.Address}, kubeconfig: neverBound})
			create(t, pod("assumed", "3", selecting("pool", "a"), oddity), pod("nominee", "4", selecting("pool", "b"), priority(10), oddity))
			awaitNominated(t, "nominee", "b")

			first.Stop()
			r.awaitLog(`"Opened a stream to a Berth service" logger="Berth" endpoint="` + shared.Address)
			before := r.shim.Cycles().Standby
			create(t, pod("too-large", "2"), pod("small", "1"))
			awaitRefused(t, "too-large", "2 Insufficient cpu")
			awaitBoundTo(t, "small", "a")
			if after := r.shim.Cycles(); !maps.Equal(after.Standby, before) {
				t.Errorf("The standby's cycles went from %v to %v", before, after.Standby)
			}
		})
	}
}

// The first scheduler's binding hangs, and it runs no further cycle, as if it were frozen.
func TestNewLeaderIsNotHeldUpByTheOldOne(t *testing.T) {
	given(t, node("a"), pod("web", "3"))
	neverBound := intercept(t, "/binding", func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })
	old := prepare(t, setup{kubeconfig: neverBound})
	old.ScheduleOne(old.ctx)
	eventually(t, func() error {
		if noAssumptions(shared) == nil {
			return errors.New("the service has not heard of the placement")
		}
		return nil
	})

	r := start(t, setup{})
	awaitBoundTo(t, "web", "a")
	if tries := r.tried("web"); tries != 1 {
		t.Errorf("The pod took %d cycles", tries)
	}
	r.wantDeciders(theService)
}

// The peer's zone label exists only from its binding on, which the service's watch is kept from showing.
func TestLabelsFromBindingReachAPodThatSelectsThem(t *testing.T) {
	// The peers exist beforehand, since a cycle may wait for the service to see its own pod.
	// An informer's first list has no order, so falling priorities fix that of the queue.
	peers := []string{"peer-0", "peer-1", "peer-2"}
	given(t, node("a"), pod(peers[0], "10m", priority(3)), pod(peers[1], "10m", priority(2)), pod(peers[2], "10m", priority(1)))
	var blindfold sync.RWMutex
	blind := startService(t, testbed.ServiceOptions{Kubeconfig: intercept(t, "/pods", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		apiServer.ServeHTTP(gatedWriter{w, &blindfold}, req)
	})})
	r := prepare(t, setup{endpoints: []string{blind.Address}, timeout: 4 * time.Second})

	blindfold.Lock()
	t.Cleanup(blindfold.Unlock)
	for _, peer := range peers {
		r.ScheduleOne(r.ctx)
		awaitBound(t, peer)
	}
	r.wantDeciders(theService)

	r.running.Go(func() { r.Run(r.ctx) })
	create(t, pod("picky", "1", avoiding("nobody"), func(p *corev1.Pod) {
		term := &p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		term.LabelSelector = metav1.SetAsLabelSelector(map[string]string{corev1.LabelTopologyZone: testbed.Zone})
	}))
	awaitRefused(t, "picky", "anti-affinity")
	r.wantDeciders(theService, "service_behind")
}
