package shim

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/clientshim"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server"
)

// startShadow returns once the cluster has been quiet for long enough that a
// difference counts as a disagreement, with a function that awaits the reviews.
func startShadow(t *testing.T, s setup) (r *rig, wantReviews func(map[string]int)) {
	t.Helper()
	s.mode = clientshim.Shadow
	r = start(t, s)
	time.Sleep(500 * time.Millisecond)
	reviews := watchMetric(t, "berth_shim_shadow_reviews_total")
	return r, func(want map[string]int) {
		t.Helper()
		all := 0
		for _, count := range want {
			all += count
		}
		eventually(t, func() error {
			if got := reviews(); got < all {
				return fmt.Errorf("%d of %d reviews are in", got, all)
			}
			return nil
		})
		for _, outcome := range []string{"agreed", "disagreed", "barred", "raced", "unanswered", "not_modelled"} {
			if got := reviews(outcome); got != want[outcome] {
				t.Errorf("%d reviews ended as %s, want %d", got, outcome, want[outcome])
			}
		}
		r.wantDeciders("shadow")
	}
}

// bindAfterReview holds each binding until its review is in. On a busy machine
// the service could otherwise see the pod bound first, and decline to judge.
func bindAfterReview(t *testing.T) (kubeconfig string) {
	t.Helper()
	reviews := watchMetric(t, "berth_shim_shadow_reviews_total")
	var bindings atomic.Int32
	return intercept(t, "/binding", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		for turn := int(bindings.Add(1)); reviews() < turn && req.Context().Err() == nil; {
			time.Sleep(10 * time.Millisecond)
		}
		apiServer.ServeHTTP(w, req)
	})
}

// Of 200 nodes stock scores half, so it often misses the one that is best.
func TestShadowAgreesDespiteTiesAndSampling(t *testing.T) {
	const count = 12
	given(t, offering(node("best"), corev1.ResourceCPU, "64"))
	for i := range 199 {
		create(t, node(fmt.Sprint("node-", i)))
	}
	_, wantReviews := startShadow(t, setup{kubeconfig: bindAfterReview(t)})
	missed := 0
	for i := range count {
		name := fmt.Sprint("web-", i)
		if create(t, pod(name, "1")); awaitBound(t, name) != "best" {
			missed++
		}
	}
	if missed == 0 {
		t.Error("Stock found the best node every time, so it did not sample")
	}
	create(t, pod("huge", "100"))
	awaitRefused(t, "huge")
	wantReviews(map[string]int{"agreed": count + 1})
}

func TestShadowCountsAndLogsADisagreement(t *testing.T) {
	for name, c := range map[string]struct{ phantomCPU, objection string }{
		"on a filter": {"4", "NodeResourcesFit refuses idle: Insufficient cpu"},
		"on a score":  {"3", "busy scores"},
	} {
		t.Run(name, func(t *testing.T) {
			busyAndIdle(t)
			service, address := serve(t, server.Config{})
			r, wantReviews := startShadow(t, setup{endpoints: []string{address}, kubeconfig: bindAfterReview(t)})
			addPhantom(service.Engine(), pod("phantom", c.phantomCPU, on("idle")))

			create(t, pod("web", "1"))
			awaitBoundTo(t, "web", "idle")
			wantReviews(map[string]int{"disagreed": 1})
			r.awaitLog("Berth disagrees with kube-scheduler", `pod="default/web"`, `profile="default-scheduler"`, `chosenNode="idle"`,
				c.objection, `resourceVersions={"`, `\"requests\":{\"cpu\":\"1\"}`)
		})
	}
}

// Admission labels each pod as it is bound, and a node changes all the while.
func TestShadowSeesThroughEvents(t *testing.T) {
	const count = 10
	for name, c := range map[string]struct {
		wrong, busy bool
		want        string
	}{
		"a wrong service":                   {wrong: true, want: "disagreed"},
		"a wrong service on a busy cluster": {wrong: true, busy: true, want: "disagreed"},
		"a right service on a busy cluster": {busy: true, want: "agreed"},
	} {
		t.Run(name, func(t *testing.T) {
			given(t, node("a", "pool", "web"), node("restless"))
			service, address := serve(t, server.Config{})
			r, wantReviews := startShadow(t, setup{endpoints: []string{address}, kubeconfig: bindAfterReview(t)})
			if c.wrong {
				addPhantom(service.Engine(), pod("phantom", "4", on("a")))
			}
			for i := range count {
				name := fmt.Sprint("web-", i)
				if c.busy {
					patchNode(t, "restless", fmt.Sprintf(`{"metadata":{"labels":{"turn":"%d"}}}`, i))
				}
				create(t, pod(name, "100m", selecting("pool", "web")))
				awaitBound(t, name)
				if getPod(t, name).Labels[corev1.LabelTopologyZone] == "" {
					t.Fatal("Admission has not labelled the pod")
				}
			}
			wantReviews(map[string]int{c.want: count})
			if c.wrong {
				r.awaitLog("NodeResourcesFit refuses a")
			}
		})
	}
}

// The service objects because it has seen a cordon that the scheduler's watch brings only after the cycle.
func TestShadowRecheckClearsARace(t *testing.T) {
	given(t, node("a"))
	var blindfold sync.RWMutex
	reviews := watchMetric(t, "berth_shim_shadow_reviews_total")
	r := prepare(t, setup{mode: clientshim.Shadow, kubeconfig: intercept(t, "/nodes", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		apiServer.ServeHTTP(gatedWriter{w, &blindfold}, req)
	})})
	blindfold.Lock()
	before := shared.Engine.Store().Stats().Versions[kinds.Node]
	patchNode(t, "a", `{"spec":{"unschedulable":true}}`)
	eventually(t, func() error {
		if shared.Engine.Store().Stats().Versions[kinds.Node] == before {
			return errors.New("the service has not seen the cordon")
		}
		return nil
	})
	create(t, pod("other", "1", on("a")), pod("web", "1"))
	r.ScheduleOne(r.ctx)
	blindfold.Unlock()
	eventually(t, func() error {
		if !r.Cache.Dump().Nodes["a"].Node().Spec.Unschedulable {
			return errors.New("the scheduler has not seen the cordon")
		}
		return nil
	})
	r.running.Go(func() { r.Run(r.ctx) })

	eventually(t, func() error {
		if reviews() == 0 {
			return errors.New("no review is in")
		}
		return nil
	})
	if reviews("raced") != 1 || reviews() != 1 {
		t.Errorf("%d of %d reviews ended as raced, want the only one", reviews("raced"), reviews())
	}
	r.wantDeciders("shadow")
}

func TestShadowCountsVolumeSafetyApart(t *testing.T) {
	busyAndIdle(t)
	volume, claim := pinnedClaim("data", "busy")
	create(t, volume, claim)
	r, wantReviews := startShadow(t, setup{kubeconfig: bindAfterReview(t)})
	create(t, pod("db", "1", mounting("data")))
	awaitBoundTo(t, "db", "idle")
	wantReviews(map[string]int{"barred": 1})
	r.awaitLog("node(s) didn't match the node name in a PersistentVolume's node affinity")
}

// A cycle that waited for the service would wait longer than the test does.
func TestShadowIsNotDelayedByAHungService(t *testing.T) {
	const count = 20
	given(t, node("a"))
	service := execService(t)
	_, wantReviews := startShadow(t, setup{endpoints: []string{service.Address}, timeout: time.Hour})
	freeze(t, service)
	place(t, "web", count)

	must(t, service.Process.Kill())
	wantReviews(map[string]int{"unanswered": count})
}

func TestShadowNeedsNoService(t *testing.T) {
	given(t, node("a"))
	_, wantReviews := startShadow(t, setup{config: sameRack, endpoints: nowhere(t), offline: true, timeout: time.Hour})
	create(t, service("web"), pod("member", "1", app("web")))
	awaitBound(t, "member")
	wantReviews(map[string]int{"unanswered": 1})
}
