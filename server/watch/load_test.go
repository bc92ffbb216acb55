package watch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/server/watch"
)

func TestLoadReadsEveryPage(t *testing.T) {
	const pods = 1200
	s := newAPIServer(t, true)
	for i := range pods {
		s.send(apiwatch.Added, kinds.Pod, fmt.Sprint("pod-", i))
	}
	version := s.send(apiwatch.Added, kinds.StorageClass, "fast")
	s.refuse(http.StatusNotFound, "list deviceclasses")
	s.refuse(http.StatusForbidden, "list csinodes")
	s.refuse(http.StatusForbidden, "list limitranges")
	s.refuse(http.StatusForbidden, "list resourceslices")
	s.refuse(http.StatusForbidden, "list poddisruptionbudgets")

	e := engine.New()
	if err := watch.Load(t.Context(), s.config(), e); err != nil {
		t.Fatal(err)
	}
	expectNames(t, e, kinds.StorageClass, "fast")
	if stats := e.Store().Stats(); stats.Objects[kinds.Pod] != pods || stats.Versions[kinds.Pod] != version {
		t.Errorf("got %+v, want %d pods at version %s", stats, pods, version)
	}
	if got := e.Store().Unlisted(); !slices.Equal(got, []kinds.Kind{kinds.CSINode, kinds.LimitRange, kinds.PodDisruptionBudget, kinds.ResourceSlice}) {
		t.Errorf("got unlisted kinds %v, want those that were forbidden", got)
	}
	if pages := len(s.requests(kinds.Pod)); pages < 2 {
		t.Errorf("pods came in %d pages", pages)
	}
}

func TestLoadLeavesNoPartialState(t *testing.T) {
	for _, c := range []struct {
		code    int
		refused []string
		want    string
	}{
		{http.StatusForbidden, []string{"list pods", "list nodes", "list csinodes"}, "permission is needed to list nodes, pods across"},
		{http.StatusNotFound, []string{"list csidrivers"}, "listing csidrivers.storage.k8s.io"},
		{http.StatusInternalServerError, []string{"list services"}, "listing services"},
	} {
		s := newAPIServer(t, true)
		s.send(apiwatch.Added, kinds.Node, "n1")
		s.refuse(c.code, c.refused...)
		e := engine.New()
		if err := watch.Load(t.Context(), s.config(), e); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		expectNames(t, e, kinds.Node)
	}
}
