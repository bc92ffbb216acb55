package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth-sched/berth/test/testbed"
)

const (
	stressPods    = 50
	claimsEachPod = 3
)

func TestVolumeStress(t *testing.T) {
	scheduler := startBerth(t, testbed.SchedulerOptions{})
	t.Run("static", func(t *testing.T) { stressStatic(newScene(t, scheduler, 1)) })
	t.Run("fast provisioning", func(t *testing.T) { stressProvisioned(newScene(t, scheduler, 1), testbed.Fast) })
	t.Run("slow provisioning", func(t *testing.T) { stressProvisioned(newScene(t, scheduler, 1), testbed.Slow(10*time.Second)) })
}

// Resyncs replay every object to the scheduler in the middle of its bindings.
// The binary never resyncs, so this scheduler runs in process.
func TestVolumeStressWithResync(t *testing.T) {
	service, err := cluster.StartService(t.Context(), testbed.ServiceOptions{})
	must(t, err)
	t.Cleanup(service.Stop)
	scheduler, err := cluster.StartScheduler(t.Context(), testbed.SchedulerOptions{Endpoints: []string{service.Address}, Resync: time.Second})
	must(t, err)
	t.Cleanup(scheduler.Stop)
	stressStatic(newScene(t, scheduler, 1))
}

// stressStatic has exactly as many volumes as claims. The bits of a pod's number
// say which of its claims are paired with a volume beforehand, so every mix occurs.
func stressStatic(s scene) {
	stress(s, "", func(claim string, pod, slot int) {
		if pod>>slot&1 == 0 {
			s.create(testbed.LocalVolume(claim, localLate, "n1"), testbed.Claim(claim, localLate))
		} else {
			s.create(reservedFor(claim, testbed.LocalVolume(claim, localNow, "n1")), asksFor(claim, testbed.Claim(claim, localNow)))
		}
	})
}

func stressProvisioned(s scene, backend testbed.Backend) {
	cluster.SetBackend(backend)
	stress(s, "n1", func(claim string, _, _ int) { s.create(testbed.Claim(claim, diskLate)) })
}

// stress creates all claims, then all pods at once.
func stress(s scene, selectedNode string, createClaim func(name string, pod, slot int)) {
	claims := map[string][]string{}
	for i := range stressPods {
		pod := fmt.Sprint("app-", i)
		for slot := range claimsEachPod {
			claim := fmt.Sprintf("%s-data-%d", pod, slot)
			createClaim(claim, i, slot)
			claims[pod] = append(claims[pod], claim)
		}
	}
	for pod, names := range claims {
		s.create(testbed.Pod(pod, names...))
	}
	for pod, names := range claims {
		s.awaitBound(pod)
		for _, claim := range names {
			s.wantSelectedNode(claim, selectedNode)
		}
	}
}
