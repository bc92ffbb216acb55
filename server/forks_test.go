package server

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
)

// report makes e hear from a scheduler, which may assume, nominate or forget a pod.
func (c *crowd) report(t *testing.T, e *engine.Engine, profile *engine.Profile, random *rand.Rand) {
	t.Helper()
	pod := engine.NewPendingPod(c.pods[random.IntN(len(c.pods))])
	switch random.IntN(4) {
	case 0:
		e.Simulator().Forget(pod.UID)
	case 1:
		engine.NewScheduler(e).Nominate(pod, fmt.Sprint("node-", random.IntN(crowdNodes)))
	default:
		result, err := e.Place(t.Context(), engine.Query{Pod: pod, Profile: profile})
		if err != nil {
			t.Fatal(err)
		}
		if result.Node != "" {
			e.Simulator().Assume(pod, result.Node, result.Volumes)
		}
	}
}

func TestACaughtUpForkAnswersAsAFreshOne(t *testing.T) {
	t.Logf("-concurrent.seed=%d", *concurrentSeed)
	random := rand.New(rand.NewPCG(*concurrentSeed, 0))
	service := newService(t, Source{}, Config{})
	profile := service.profiles()[corev1.DefaultSchedulerName]
	live := service.Engine()
	c := newCrowd(t, live)
	kept := live.Store().KeepFork()
	defer kept.Close()
	// Nodes are listed in the order that an engine heard of them. Rankings must agree in order too.
	unordered := cmpopts.SortSlices(strings.Compare)

	assumptions := 0
	for round := range 60 {
		for range random.IntN(20) {
			c.change(random)
			c.report(t, live, profile, random)
		}
		fork, err := kept.CatchUp(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got := c.behaviourOf(t, fork, profile)
		assumptions += got.Assumptions
		for name, other := range map[string]*engine.Engine{"a fresh fork": live.Fork(), "the original": live} {
			if diff := cmp.Diff(c.behaviourOf(t, other, profile), got, unordered); diff != "" {
				t.Fatalf("in round %d the fork differs from %s:\n%s", round, name, diff)
			}
		}

		// Change the fork alone, as a simulation does.
		simulated := &crowd{engine: fork, templates: c.templates, pods: c.pods, version: c.version, objects: maps.Clone(c.objects)}
		for range random.IntN(20) {
			simulated.change(random)
			simulated.report(t, fork, profile, random)
		}
	}
	if assumptions == 0 {
		t.Error("no assumption ever held")
	}
}

func TestForksAreReusedThenDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		service := newService(t, threeNodeSource(t), Config{})
		forks := map[*engine.Engine]bool{}
		var useAtOnce func(count int)
		useAtOnce = func(count int) {
			c := admitted(t, service)
			defer c.end()
			err := service.forks.use(c, func(_ context.Context, fork *engine.Engine) error {
				forks[fork] = true
				c.pause()
				if count > 1 {
					useAtOnce(count - 1)
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		useAtOnce(maxForksInUse)
		useAtOnce(maxIdleForks)
		if len(forks) != maxForksInUse || service.forks.count() != maxIdleForks {
			t.Errorf("%d forks were built and %d kept, want %d and %d",
				len(forks), service.forks.count(), maxForksInUse, maxIdleForks)
		}
		for range 2 {
			time.Sleep(forkIdleTimeout * 2 / 3)
			useAtOnce(1)
		}
		if got := service.forks.count(); got != 1 {
			t.Errorf("one caller at a time keeps %d forks, want 1", got)
		}
		time.Sleep(2 * forkIdleTimeout)
		if got := service.forks.count(); got != 0 {
			t.Errorf("%d forks outlived their use", got)
		}
	})
}
