package watch_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/watch"
)

// replica is a running Watcher, with what it has logged and announced.
type replica struct {
	*watch.Watcher
	engine *engine.Engine
	// onChange runs after each announcement, on the Watcher's goroutine.
	onChange func()

	mu      sync.Mutex
	log     strings.Builder
	changes []bool
}

func (r *replica) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *replica) logged(text string) func() bool {
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return strings.Contains(r.log.String(), text)
	}
}

func (r *replica) announced(changes ...bool) func() bool {
	return func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Equal(r.changes, changes)
	}
}

func start(t *testing.T, s *apiServer, grace time.Duration, setup ...func(*replica)) *replica {
	t.Helper()
	r := &replica{engine: engine.New()}
	var err error
	r.Watcher, err = watch.New(s.config(), r.engine, watch.Options{
		Logger: slog.New(slog.NewTextHandler(r, nil)),
		Grace:  grace,
		OnChange: func(ready bool) {
			r.mu.Lock()
			r.changes = append(r.changes, ready)
			r.mu.Unlock()
			if r.onChange != nil {
				r.onChange()
			}
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range setup {
		change(r)
	}
	var running sync.WaitGroup
	running.Go(func() { r.Run(t.Context()) })
	t.Cleanup(func() {
		running.Wait()
		if r.Ready() {
			t.Error("still ready after Run returned")
		}
		if t.Failed() {
			t.Logf("announced %v and logged:\n%s", r.changes, &r.log)
		}
	})
	return r
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, wait.ForeverTestTimeout, true,
		func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("waiting for %s: %v", what, err)
	}
}

func expectNames(t *testing.T, e *engine.Engine, kind kinds.Kind, want ...string) {
	t.Helper()
	var got []string
	for _, record := range e.Store().Records() {
		if record.Kind() == kind {
			got = append(got, record.Name())
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s: the engine holds %q, want %q", kind, got, want)
	}
}

func await(t *testing.T, e *engine.Engine, kind kinds.Kind, version string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), wait.ForeverTestTimeout)
	defer cancel()
	if err := e.Store().Await(ctx, map[kinds.Kind]string{kind: version}); err != nil {
		t.Fatalf("waiting for %s version %s: %v", kind, version, err)
	}
}

// bothWays runs a test against servers that do and do not stream their lists.
func bothWays(t *testing.T, test func(*testing.T, *apiServer)) {
	t.Helper()
	t.Parallel()
	for _, streams := range []bool{true, false} {
		t.Run(fmt.Sprint("streamed=", streams), func(t *testing.T) {
			t.Parallel()
			test(t, newAPIServer(t, streams))
		})
	}
}

func TestEveryKindIsFollowed(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		for _, info := range kinds.All {
			s.send(apiwatch.Added, info.Kind, "old")
		}
		r := start(t, s, 0)
		eventually(t, "readiness", r.Ready)
		r.Settle(t.Context())
		for _, info := range kinds.All {
			kind := info.Kind
			expectNames(t, r.engine, kind, "old")
			s.send(apiwatch.Added, kind, "new")
			await(t, r.engine, kind, s.send(apiwatch.Modified, kind, "new"))
			expectNames(t, r.engine, kind, "new", "old")
			await(t, r.engine, kind, s.send(apiwatch.Deleted, kind, "old"))
			expectNames(t, r.engine, kind, "new")

			before := time.Now()
			await(t, r.engine, kind, s.send(apiwatch.Bookmark, kind, ""))
			eventually(t, "the bookmark's time", func() bool { return !r.LastHeard()[kind].Before(before) })

			want := map[kinds.Kind]string{kinds.Pod: "status.phase!=Succeeded,status.phase!=Failed"}[kind]
			for _, query := range s.requests(kind) {
				if query.Get("fieldSelector") != want && !namesOne(query) || query.Get("resourceVersion") == "0" {
					t.Errorf("%s was asked for with %v", kind, query)
				}
			}
		}
	})
}

// expectUnready checks that a replica stays unready while a probe, started after
// it against a healthy server, has all the time it needs.
func expectUnready(t *testing.T, r *replica, changes ...bool) {
	t.Helper()
	eventually(t, "the other kinds", func() bool { return len(r.LastHeard()) >= len(kinds.All)-1 })
	eventually(t, "the probe", start(t, newAPIServer(t, true), 0).Ready)
	if r.Ready() || !r.announced(changes...)() {
		t.Fatal("became ready")
	}
}

func TestNotReadyUntilEveryKindIsListed(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.edit(func() { s.held = kinds.Pod })
		r := start(t, s, 0)
		expectUnready(t, r)
		s.edit(func() { s.held = "" })
		eventually(t, "readiness", r.announced(true))
	})
}

func TestForbiddenResourceIsNamed(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		// A list alone goes stale, so it is not enough.
		s.refuse(http.StatusForbidden, "watch csinodes")
		r := start(t, s, 0)
		eventually(t, "the log", r.logged(`list and watch on this resource in all namespaces" resource=csinodes.storage.k8s.io`))
		expectUnready(t, r)
		s.refuse(0, "watch csinodes")
		eventually(t, "readiness", r.announced(true))
	})
}

func TestForbiddenBudgetsAreLeftOutWithAWarning(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.send(apiwatch.Added, kinds.PodDisruptionBudget, "web")
		s.refuse(http.StatusForbidden, "list poddisruptionbudgets", "watch poddisruptionbudgets")
		r := start(t, s, 0)
		eventually(t, "readiness", r.Ready)
		eventually(t, "the log", r.logged("answers leave this resource out"))

		s.refuse(0, "list poddisruptionbudgets", "watch poddisruptionbudgets")
		eventually(t, "the budget", func() bool { return r.engine.Store().Stats().Objects[kinds.PodDisruptionBudget] == 1 })
	})
}

func TestOnlyOptionalKindsMayBeMissing(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.send(apiwatch.Added, kinds.DeviceClass, "gpu")
		s.refuse(http.StatusNotFound, "list deviceclasses", "watch deviceclasses", "list csidrivers", "watch csidrivers")
		r := start(t, s, 0)
		expectUnready(t, r)
		s.refuse(0, "list csidrivers", "watch csidrivers")
		eventually(t, "readiness", r.Ready)
		expectNames(t, r.engine, kinds.DeviceClass)

		s.refuse(0, "list deviceclasses", "watch deviceclasses")
		eventually(t, "the class", func() bool { return r.engine.Store().Stats().Objects[kinds.DeviceClass] == 1 })
	})
}

func TestKindsForSimulationsAreUnknownWhileTheyCannotBeListed(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.send(apiwatch.Added, kinds.ResourceQuota, "team")
		s.refuse(http.StatusForbidden, "list resourcequotas", "watch resourcequotas")
		s.refuse(http.StatusNotFound, "list runtimeclasses", "watch runtimeclasses")
		s.edit(func() { s.held = kinds.Job })
		r := start(t, s, 0)
		unlisted := func(want ...kinds.Kind) func() bool {
			return func() bool { return slices.Equal(r.engine.Fork().Store().Unlisted(), want) }
		}
		eventually(t, "readiness", r.Ready)
		eventually(t, "three unknown kinds", unlisted(kinds.Job, kinds.ResourceQuota, kinds.RuntimeClass))

		s.edit(func() { s.held = "" })
		s.refuse(0, "list resourcequotas", "watch resourcequotas")
		eventually(t, "one unknown kind", unlisted(kinds.RuntimeClass))
		expectNames(t, r.engine, kinds.ResourceQuota, "team")
		if !r.announced(true)() {
			t.Error("readiness changed")
		}
	})
}

func TestLostWatchEndsReadinessUntilItIsBack(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.send(apiwatch.Added, kinds.Node, "old")
		r := start(t, s, 100*time.Millisecond)
		eventually(t, "readiness", r.Ready)

		s.refuse(http.StatusTooManyRequests, "list nodes", "watch nodes")
		eventually(t, "the loss", r.announced(true, false))
		eventually(t, "the log", r.logged(`lost the watch" resources=[nodes]`))
		s.send(apiwatch.Deleted, kinds.Node, "old")
		version := s.send(apiwatch.Added, kinds.Node, "new")

		s.refuse(0, "list nodes", "watch nodes")
		eventually(t, "the recovery", r.announced(true, false, true))
		await(t, r.engine, kinds.Node, version)
		expectNames(t, r.engine, kinds.Node, "new")
	})
}

func TestStoppedServerEndsReadiness(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r := start(t, s, 100*time.Millisecond)
		eventually(t, "readiness", r.Ready)
		if err := s.Config.Close(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the loss", r.announced(true, false))
		eventually(t, "the log", r.logged("connection refused"))
	})
}

func TestBreakWithinTheGraceGoesUnannounced(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r := start(t, s, time.Hour)
		eventually(t, "readiness", r.announced(true))
		r.Settle(t.Context()) // a first request that is cut off is an outage, not a break
		s.CloseClientConnections()
		await(t, r.engine, kinds.Node, s.send(apiwatch.Added, kinds.Node, "new"))
		if !r.announced(true)() {
			t.Error("readiness changed")
		}
	})
}

func TestRebuildRepairsTheEngine(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		s.send(apiwatch.Added, kinds.Node, "real")
		r := start(t, s, time.Hour)
		eventually(t, "readiness", r.announced(true))
		r.engine.Put(engine.NewRecord(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "phantom"}}))

		s.edit(func() { s.held = kinds.Node })
		r.Rebuild()
		if r.Ready() {
			t.Error("ready right after Rebuild")
		}
		eventually(t, "the announcement", r.announced(true, false))
		expectUnready(t, r, true, false)
		s.edit(func() { s.held = "" })
		eventually(t, "the rebuild", r.announced(true, false, true))
		expectNames(t, r.engine, kinds.Node, "real")
	})
}
