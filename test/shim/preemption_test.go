package shim

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// withEitherDecider runs a test with the service, and again without one.
func withEitherDecider(t *testing.T, test func(t *testing.T, s setup, decider string)) {
	t.Run("service", func(t *testing.T) { test(t, setup{}, theService) })
	t.Run("standby", func(t *testing.T) { test(t, setup{endpoints: nowhere(t), offline: true}, "service_down") })
}

// wantMainDecider is wantDeciders for tests that free room. The service may hear of
// that before the scheduler's cache does, and is then overruled.
func (r *rig) wantMainDecider(decider string) {
	r.t.Helper()
	cycles := r.shim.Cycles()
	delete(cycles.Standby, "overruled")
	wantDeciders(r.t, cycles, decider)
}

// wantVictimsChosenBy checks that there has been a preemption, and none but decider's.
func (r *rig) wantVictimsChosenBy(decider string) {
	r.t.Helper()
	got := r.shim.Cycles().Preemptions
	if (got.Service > 0) != (decider == theService) || (got.Standby > 0) != (decider != theService) {
		r.t.Errorf("The preemptions are %+v, want only those of %s", got, decider)
	}
}

func awaitTerminating(t *testing.T, name string) {
	t.Helper()
	awaitPod(t, name, func(p *corev1.Pod) error {
		if p.DeletionTimestamp == nil {
			return errors.New("it is not terminating")
		}
		return nil
	})
}

func TestPreemptionEvictsTheLowestPriority(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), node("b"), node("c"),
			pod("high", "4", on("a"), priority(500)), pod("middle", "4", on("b"), priority(50)), pod("low", "4", on("c"), priority(5)))
		r := start(t, s)
		create(t, pod("vip", "3", priority(100)))
		awaitBoundTo(t, "vip", "c")
		wantEvicted(t, []string{"high", "middle", "low"}, "low")
		r.wantVictimsChosenBy(decider)
		r.wantMainDecider(decider)
	})
}

func TestPreemptionSparesADisruptionBudget(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), node("b"), pod("guarded", "4", on("a"), priority(1), app("guarded")), pod("plain", "4", on("b"), priority(50)),
			budget("guarded"))
		r := start(t, s)
		create(t, pod("vip", "3", priority(100)))
		awaitBoundTo(t, "vip", "b")
		wantEvicted(t, []string{"guarded", "plain"}, "plain")
		r.wantVictimsChosenBy(decider)
		r.wantMainDecider(decider)
	})
}

// The pod is gated while its victims are evicted one by one, and the first
// eviction already wakes it.
func TestPreemptionOfSeveralVictims(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), pod("spared", "400m", on("a"), priority(50)))
		var victims []string
		for i := range 12 {
			victims = append(victims, fmt.Sprint("victim-", i))
			create(t, pod(victims[i], "300m", on("a")))
		}
		r := start(t, s)
		create(t, pod("vip", "3600m", priority(100)))
		awaitBoundTo(t, "vip", "a")
		wantEvicted(t, append([]string{"spared"}, victims...), victims...)
		r.wantVictimsChosenBy(decider)
		r.wantMainDecider(decider)
	})
}

// The dry runs must follow each victim's removal in the standby's own state.
func TestPreemptionClearsAntiAffinity(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), pod("rival", "1", on("a"), app("rival")), pod("bystander", "1", on("a")))
		r := start(t, s)
		create(t, pod("vip", "1", priority(100), avoiding("rival")))
		awaitBoundTo(t, "vip", "a")
		wantEvicted(t, []string{"rival", "bystander"}, "rival")
		r.wantVictimsChosenBy(decider)
		r.wantMainDecider(decider)
	})
}

func avoiding(app string) trait {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": app})},
			},
		}}
	}
}

// Both pods are queued at the start, so the second cycle runs before any watch
// has shown the nomination.
func TestRoomIsKeptForTheNominee(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), pod("victim", "2", on("a"), lingering), pod("vip", "4", priority(100)), pod("opportunist", "2"))
		r := start(t, s)
		awaitNominated(t, "vip", "a")
		awaitRefused(t, "opportunist", "Insufficient cpu")
		awaitTerminating(t, "victim")
		r.wantDeciders(decider)

		deletePod(t, "victim")
		awaitBoundTo(t, "vip", "a")
		awaitRefused(t, "opportunist", "Insufficient cpu")
		r.wantMainDecider(decider)
	})
}

func TestNomineeTakesItsNodeOverABetterOne(t *testing.T) {
	given(t, node("roomy"), node("snug"), pod("resident", "3", on("snug")), pod("nominee", "1"))
	nominee := getPod(t, "nominee")
	nominee.Status.NominatedNodeName = "snug"
	_, err := pods().UpdateStatus(t.Context(), nominee, metav1.UpdateOptions{})
	must(t, err)
	r := start(t, setup{})
	awaitBoundTo(t, "nominee", "snug")
	r.wantDeciders(theService)
}

func TestPreemptionPolicyNever(t *testing.T) {
	withEitherDecider(t, func(t *testing.T, s setup, decider string) {
		given(t, node("a"), pod("low", "4", on("a")), pod("polite", "3", priority(100), neverPreempts))
		r := start(t, s)
		awaitRefused(t, "polite", "preemptionPolicy=Never")
		wantEvicted(t, []string{"low"})
		deletePod(t, "low")
		awaitBoundTo(t, "polite", "a")
		r.wantMainDecider(decider)
	})
}

// Stock's rules alone would evict cheap, the lowest priority, for a node where
// the pod may not go. An extender makes the standby decide with the service at hand.
func TestNoEvictionForANodeThatOwnRulesRefuse(t *testing.T) {
	volume, claim := pinnedClaim("data", "allowed")
	for rule, c := range map[string]struct {
		config, refusal string
		vip             trait
	}{
		"VolumeSafety":    {"", "node(s) didn't match the node name in a PersistentVolume's node affinity", mounting("data")},
		"ServiceAffinity": {sameRack, "didn't match service affinity", app("web")},
	} {
		for decider, config := range map[string]func(*testing.T) string{
			theService: func(*testing.T) string { return c.config },
			"extender": func(t *testing.T) string { return c.config + extenderConfig(t, nil, "") },
		} {
			scene := func(t *testing.T, rival int32) *rig {
				given(t, node("allowed", "rack", "r1"), node("barred", "rack", "r2"), volume, claim, service("web"),
					pod("peer", "0", on("allowed"), app("web"), priority(1000)),
					pod("dear", "4", on("allowed"), priority(rival)), pod("cheap", "4", on("barred")),
					pod("vip", "3", priority(100), c.vip))
				return start(t, setup{config: config(t)})
			}
			t.Run(rule+"/"+decider+"/another node will do", func(t *testing.T) {
				r := scene(t, 50)
				awaitBoundTo(t, "vip", "allowed")
				wantEvicted(t, []string{"peer", "dear", "cheap"}, "dear")
				r.wantVictimsChosenBy(decider)
				r.wantMainDecider(decider)
			})
			t.Run(rule+"/"+decider+"/no node will do", func(t *testing.T) {
				r := scene(t, 500)
				awaitRefused(t, "vip", "preemption:", c.refusal)
				wantEvicted(t, []string{"peer", "dear", "cheap"})
				r.wantDeciders(decider)
			})
		}
	}
}
