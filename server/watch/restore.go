package watch

// This file notices that etcd may have been restored from a backup.
//
// A restore reuses resource versions for other writes. The API server accepts a
// watch from such a version without complaint, so the engine would keep objects
// that are gone, miss new ones, and still meet every scheduler's barrier.
//
// A current version below the engine's proves a restore. But the cluster may have
// passed the engine's version by the time it is asked, and then nothing proves one.
// So a watch is also never resumed across an outage, which every restore involves.

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// defaultMaxSilence is less than it takes to stop the API servers, restore etcd
// and start them again. A longer gap in contact counts as an outage even if no
// request failed, as when packets are dropped or this process is paused.
const defaultMaxSilence = 10 * time.Second

var (
	errWentBack = errors.New("the cluster went back in time, as after a restore of etcd")
	errOutage   = errors.New("contact with the API server was lost, and etcd may have been restored meanwhile")
)

// checkVersion returns errWentBack if the cluster's current version is below one
// that was applied before it was read. Versions that do not compare pass.
func checkVersion(current, applied string) error {
	order, err := resourceversion.CompareResourceVersion(current, applied)
	if err == nil && order < 0 {
		return fmt.Errorf("%w: from resource version %s to %s", errWentBack, applied, current)
	}
	return nil
}

type outageHandlerKey struct{}

// onOutage has handle called for each request on ctx that finds no working API server.
func onOutage(ctx context.Context, handle func(error)) context.Context {
	return context.WithValue(ctx, outageHandlerKey{}, handle)
}

// outageDetector serves onOutage. It is a transport because client-go retries
// many failures without telling its caller.
type outageDetector struct{ next http.RoundTripper }

func (d outageDetector) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	handle, ok := req.Context().Value(outageHandlerKey{}).(func(error))
	switch {
	case !ok, req.Context().Err() != nil:
	case err != nil:
		handle(fmt.Errorf("%w: %w", errOutage, err))
	case resp.StatusCode >= http.StatusInternalServerError:
		handle(fmt.Errorf("%w: %s", errOutage, resp.Status))
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport below.
func (d outageDetector) WrappedRoundTripper() http.RoundTripper { return d.next }

// onNewConnection has handle called before a request on ctx is the first on its connection.
func onNewConnection(ctx context.Context, handle func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(conn httptrace.GotConnInfo) {
			if !conn.Reused {
				handle()
			}
		},
	})
}
