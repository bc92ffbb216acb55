package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/test/testbed"
)

// volumeWrites holds a scheduler's writes to volumes at a gate, and counts them.
type volumeWrites struct {
	*gate

	mu     sync.Mutex
	counts map[string]int
}

func (w *volumeWrites) intercept(apiServer http.Handler) http.Handler {
	held := http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		w.mu.Lock()
		w.counts[request.PathValue("name")]++
		w.mu.Unlock()
		if w.pass(request.Context()) == nil {
			apiServer.ServeHTTP(response, request)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/", apiServer)
	mux.Handle("PUT /api/v1/persistentvolumes/{name}", held)
	mux.Handle("PATCH /api/v1/persistentvolumes/{name}", held)
	return mux
}

func (w *volumeWrites) byVolume() map[string]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.counts)
}

// newHeldScene has two nodes and a scheduler whose writes to volumes wait at a gate.
func newHeldScene(t *testing.T) (scene, *volumeWrites) {
	t.Helper()
	writes := &volumeWrites{gate: newGate(), counts: map[string]int{}}
	proxy, err := cluster.StartProxy(writes.intercept)
	must(t, err)
	t.Cleanup(proxy.Stop)
	return newScene(t, startBerth(t, testbed.SchedulerOptions{Kubeconfig: proxy.Kubeconfig}), 2), writes
}

func TestVolumeWriteConflictIsRetried(t *testing.T) {
	s, writes := newHeldScene(t)
	s.offer(testbed.LocalVolume("ssd", localLate, "n1"))
	s.create(testbed.Claim("data", localLate), testbed.Pod("app", "data"))
	writes.await(t, 1)

	edited, err := cluster.Client.CoreV1().PersistentVolumes().Patch(t.Context(), "ssd", types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"rack":"7"}}}`), metav1.PatchOptions{})
	must(t, err)
	writes.open()
	s.awaitBoundTo("app", "n1")

	if got := writes.byVolume()["ssd"]; got < 2 {
		t.Errorf("the volume was written %d times, want a conflict and a retry", got)
	}
	if got := s.awaitVolume("ssd", corev1.VolumeBound).Labels; !maps.Equal(got, edited.Labels) {
		t.Errorf("the volume has labels %v, want the edit %v kept", got, edited.Labels)
	}
}

func TestVolumePlanIsReleasedWhenAVolumeIsTaken(t *testing.T) {
	s, writes := newHeldScene(t)
	s.offer(testbed.LocalVolume("a", localLate, "n1"), testbed.LocalVolume("b", localLate, "n1"))
	s.create(testbed.Claim("data", localLate), testbed.Claim("logs", localLate), testbed.Pod("app", "data", "logs"))
	writes.await(t, 1)
	s.create(testbed.Claim("rival", localLate), testbed.Pod("rival", "rival"))
	s.awaitRefused("rival", "2 "+noVolume)

	// A claim that names the volume gets it from the controller, behind the scheduler's back.
	taken, released := "a", "b"
	if writes.byVolume()["a"] == 0 {
		taken, released = released, taken
	}
	s.create(asksFor(taken, testbed.Claim("intruder", localLate)))
	s.awaitClaim("intruder", corev1.ClaimBound)
	writes.open()

	// No watch shows the release, so stock leaves the rival to its periodic retry.
	s.awaitBoundTo("rival", "n1")
	s.awaitRefused("app", "2 "+noVolume)
	for pv, want := range map[string]string{taken: "intruder", released: "rival"} {
		if got := s.awaitVolume(pv, corev1.VolumeBound).Spec.ClaimRef.Name; got != want {
			t.Errorf("volume %s belongs to %s, want %s", pv, got, want)
		}
	}

	s.create(testbed.LocalVolume("c", localLate, "n2"), testbed.LocalVolume("d", localLate, "n2"))
	s.awaitBoundTo("app", "n2")
}

// Until the gate opens, the API server shows every volume as free. Only the
// service's memory of its own plans keeps it from handing one out again. The
// writes are counted because the API server would hide a second promise by
// refusing it.
func TestVolumeIsNeverPromisedTwice(t *testing.T) {
	const volumes, pods = 8, 20
	s, writes := newHeldScene(t)
	want := map[string]int{}
	for i := range volumes {
		name := fmt.Sprint("ssd-", i)
		s.offer(testbed.LocalVolume(name, localLate, nodeName(i%2)))
		want[name] = 1
	}
	for i := range pods {
		s.create(testbed.Claim(fmt.Sprint("app-", i), localLate))
	}

	for i := range pods {
		name := fmt.Sprint("app-", i)
		s.create(testbed.Pod(name, name))
		if i == volumes-1 {
			writes.await(t, volumes)
		}
	}
	for i := volumes; i < pods; i++ {
		s.awaitRefused(fmt.Sprint("app-", i), "2 "+noVolume)
	}
	writes.open()
	for i := range volumes {
		s.awaitBound(fmt.Sprint("app-", i))
	}
	if got := writes.byVolume(); !maps.Equal(got, want) {
		t.Errorf("writes by volume: got %v, want one each", got)
	}
}
