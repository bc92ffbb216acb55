package shim

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/kinds"
)

// slowWriter passes on each piece of a response late.
type slowWriter struct{ http.ResponseWriter }

func (w slowWriter) Write(data []byte) (int, error) {
	time.Sleep(300 * time.Millisecond)
	return w.ResponseWriter.Write(data)
}

func (w slowWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestClaimThatReachesTheServiceFirstCostsNoStandbyCycle(t *testing.T) {
	given(t, node("only"))
	r := start(t, setup{kubeconfig: intercept(t, "/persistentvolumeclaims", func(w http.ResponseWriter, req *http.Request, apiServer http.Handler) {
		apiServer.ServeHTTP(slowWriter{w}, req)
	})})

	volume, claim := pinnedClaim("data", "only")
	create(t, volume, claim)
	eventually(t, func() error {
		if held := shared.Engine.Store().Stats().Objects; held[kinds.PersistentVolume] == 0 || held[kinds.PersistentVolumeClaim] == 0 {
			return fmt.Errorf("the service holds only %v", held)
		}
		return nil
	})
	create(t, pod("db", "1", mounting("data")))

	awaitBoundTo(t, "db", "only")
	r.wantDeciders(theService)
}
