package shim

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Each event here wakes the pod, and none lets it fit.
func TestRefusedPodDoesNotSpinInAnEventStorm(t *testing.T) {
	given(t, node("big"), node("small", "pool", "media"), pod("encoder", "6", selecting("pool", "media")))
	r := start(t, setup{config: "podInitialBackoffSeconds: 20\npodMaxBackoffSeconds: 3600"})
	awaitRefused(t, "encoder")

	const events = 200
	for i := range events {
		// Only an event after which other rules reject the pod is worth a retry.
		patchNode(t, "big", fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, i%2 == 1))
		patchNode(t, "big", fmt.Sprintf(`{"status":{"allocatable":{"cpu":"%d"}}}`, 10+i), "status")
	}
	// An idle scheduler waits a tenth of the backoff: 2, 4, 8, 16 ... seconds.
	eventually(t, func() error {
		if r.tried("encoder") < 2 {
			return fmt.Errorf("%d events have not woken the pod", events)
		}
		return nil
	})
	if tries := r.tried("encoder"); tries > 6 {
		t.Errorf("%d events cost %d cycles", events, tries)
	}
	r.wantDeciders(theService)
}

func TestFailedBindWakesOthers(t *testing.T) {
	given(t, node("only"))
	fail := make(chan struct{})
	r := start(t, setup{kubeconfig: intercept(t, "/pods/doomed/binding", func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		select {
		case <-fail:
		case <-req.Context().Done():
		}
		http.Error(w, "refused by the test", http.StatusForbidden)
	})})

	create(t, pod("doomed", "3"))
	create(t, pod("patient", "3"))
	awaitRefused(t, "patient", "Insufficient cpu")
	wakeUps := watchMetric(t, "berth_shim_wakeups_total")
	close(fail)

	awaitBoundTo(t, "patient", "only")
	if wakeUps("released") == 0 {
		t.Error("The pod was not woken by the release")
	}
	r.wantMainDecider(theService)
}

func TestDroppedNominationWakesOthers(t *testing.T) {
	for name, drop := range map[string]func(*testing.T){
		"the nominee is deleted":       func(t *testing.T) { deletePod(t, "vip") },
		"the nominee finds a new node": func(t *testing.T) { create(t, node("new")); awaitBoundTo(t, "vip", "new") },
		"the nominee can fit no more": func(t *testing.T) {
			patchNode(t, "old", `{"status":{"allocatable":{"memory":"1Gi"}}}`, "status")
			// The scheduler reconsiders the nominee only when something wakes it.
			create(t, pod("passing", "1m", on("old")))
			deletePod(t, "passing")
			awaitNominated(t, "vip", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("old", "age", "old"), pod("victim", "2", on("old"), lingering))
			r := start(t, setup{})
			create(t, pod("vip", "4", priority(100), wanting(corev1.ResourceMemory, "2Gi")))
			awaitNominated(t, "vip", "old")
			awaitTerminating(t, "victim")
			create(t, pod("modest", "1", selecting("age", "old")))
			awaitRefused(t, "modest", "Insufficient cpu")

			wakeUps := watchMetric(t, "berth_shim_wakeups_total")
			drop(t)
			awaitBoundTo(t, "modest", "old")
			if wakeUps("doubt") > 0 {
				t.Error("It took a recheck to wake the pod")
			}
			r.wantDeciders(theService)
		})
	}
}
