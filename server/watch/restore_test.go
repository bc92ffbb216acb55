package watch_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/berth-sched/berth/internal/kinds"
)

// startAfterBackup returns a ready replica that holds the objects "kept" and
// "lost" of each kind, and the version of a backup that lacks the latter.
func startAfterBackup(t *testing.T, s *apiServer, setup ...func(*replica)) (r *replica, backup string) {
	t.Helper()
	for _, info := range kinds.All {
		backup = s.send(apiwatch.Added, info.Kind, "kept")
	}
	r = start(t, s, time.Hour, setup...)
	eventually(t, "readiness", r.announced(true))
	r.Settle(t.Context())
	// client-go relists by itself after a short watch that had no event.
	for _, info := range kinds.All {
		await(t, r.engine, info.Kind, s.send(apiwatch.Added, info.Kind, "lost"))
	}
	return r, backup
}

// overtake takes a restored server past its old version. A watch from that
// version would hear of no object.
func overtake(s *apiServer) {
	for _, info := range kinds.All {
		s.send(apiwatch.Added, info.Kind, "new")
	}
	s.send(apiwatch.Bookmark, kinds.Node, "")
}

func expectRebuilt(t *testing.T, r *replica, names ...string) {
	t.Helper()
	eventually(t, "the rebuild", r.announced(true, false, true))
	r.Settle(t.Context())
	for _, info := range kinds.All {
		expectNames(t, r.engine, info.Kind, names...)
	}
	if err := r.Verify(t.Context()); err != nil {
		t.Errorf("after the rebuild: %v", err)
	}
}

func TestVerifyNoticesARestoreBehindOpenWatches(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r, backup := startAfterBackup(t, s)
		if err := r.Verify(t.Context()); err != nil {
			t.Fatalf("before the restore: %v", err)
		}
		s.restore(backup)
		s.edit(func() { s.held = kinds.Service })
		if err := r.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "went back in time") {
			t.Errorf("after the restore: %v", err)
		}
		if r.Ready() {
			t.Error("ready right after Verify failed")
		}

		eventually(t, "the list of pods", func() bool { return r.engine.Store().Stats().Versions[kinds.Pod] == backup })
		expectUnready(t, r, true, false)
		if r.Verify(t.Context()) == nil {
			t.Error("Verify passed with one kind from before the restore")
		}
		s.edit(func() { s.held = "" })
		expectRebuilt(t, r, "kept")
	})
}

func TestLowerVersionRebuildsEveryKind(t *testing.T) {
	for name, end := range map[string]*apierrors.StatusError{
		"on resuming":  nil,
		"on relisting": apierrors.NewResourceExpired("too old resource version"),
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, s *apiServer) {
				r, backup := startAfterBackup(t, s)
				s.restore(backup)
				s.endWatches(end)
				expectRebuilt(t, r, "kept")
				eventually(t, "the log", r.logged("went back in time"))
			})
		})
	}
}

func TestNoWatchResumesAfterAnOutage(t *testing.T) {
	for name, code := range map[string]int{"no answer": hangUp, "a gateway's error": http.StatusBadGateway} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, s *apiServer) {
				r, backup := startAfterBackup(t, s)
				s.restore(backup)
				overtake(s)
				s.refuse(code, "list nodes", "watch nodes")
				eventually(t, "the loss", r.announced(true, false))
				if r.Verify(t.Context()) == nil {
					t.Error("Verify passed during the outage")
				}
				s.refuse(0, "list nodes", "watch nodes")
				expectRebuilt(t, r, "kept", "new")
			})
		})
	}
}

func TestOutageBeforeReadinessRelistsThatKindAlone(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		backup := s.send(apiwatch.Added, kinds.Node, "kept")
		s.edit(func() { s.held = kinds.Service })
		r := start(t, s, time.Hour)
		expectUnready(t, r)
		await(t, r.engine, kinds.Node, s.send(apiwatch.Added, kinds.Node, "lost"))
		podLists := s.lists(kinds.Pod)

		// client-go retries an error with a Retry-After by itself, and would then resume the watch.
		requests := len(s.requests(kinds.Node))
		s.refuse(http.StatusServiceUnavailable, "list nodes", "watch nodes")
		eventually(t, "a failed request", func() bool { return len(s.requests(kinds.Node)) > requests })
		s.restore(backup)
		overtake(s)
		s.refuse(0, "list nodes", "watch nodes")
		s.edit(func() { s.held = "" })

		eventually(t, "readiness", r.Ready)
		expectNames(t, r.engine, kinds.Node, "kept", "new")
		if lists := s.lists(kinds.Pod); lists != podLists {
			t.Errorf("pods were listed %d more times", lists-podLists)
		}
	})
}

const shortSilence = 2 * time.Second

func TestNewConnectionAfterASilenceIsAnOutage(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r, backup := startAfterBackup(t, s, func(r *replica) { r.SetMaxSilence(shortSilence) })
		s.restore(backup)
		overtake(s)
		time.Sleep(shortSilence + 100*time.Millisecond)
		s.CloseClientConnections()
		expectRebuilt(t, r, "kept", "new")
	})
}

func TestPauseIsAnOutage(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r, backup := startAfterBackup(t, s, func(r *replica) { r.SetMaxSilence(shortSilence) })
		resume := r.Pause()
		s.restore(backup)
		overtake(s)
		time.Sleep(shortSilence + 100*time.Millisecond)
		s.edit(func() { s.held = kinds.Service }) // So the rebuild cannot end before Verify.
		resume()
		if r.Verify(t.Context()) == nil {
			t.Error("Verify passed after the pause")
		}
		s.edit(func() { s.held = "" })
		expectRebuilt(t, r, "kept", "new")
	})
}

func TestSlowReadinessUpdateIsNoPause(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r := start(t, s, time.Hour, func(r *replica) {
			r.SetMaxSilence(shortSilence)
			r.onChange = func() { <-t.Context().Done() }
		})
		eventually(t, "readiness", r.announced(true))
		time.Sleep(shortSilence + 100*time.Millisecond)
		if err := r.Verify(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestRenewalAndThrottlingListNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, s *apiServer) {
		r, _ := startAfterBackup(t, s)
		lists := s.lists(kinds.Node)
		s.refuse(http.StatusTooManyRequests, "list nodes")
		s.endWatches(nil)
		eventually(t, "the log", r.logged("cannot list or watch"))
		s.refuse(0, "list nodes")
		await(t, r.engine, kinds.Node, s.send(apiwatch.Added, kinds.Node, "new"))

		if !r.announced(true)() || s.lists(kinds.Node) != lists {
			t.Errorf("readiness changed, or nodes were listed again: %v", s.requests(kinds.Node))
		}
		if !slices.ContainsFunc(s.requests(kinds.Node), namesOne) {
			t.Error("the watch resumed unchecked")
		}
	})
}
