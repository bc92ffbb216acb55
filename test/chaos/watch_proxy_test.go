package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// everyResource stands for all resources in a lag.
const everyResource = ""

// watchProxy stands between one replica and the API server.
type watchProxy struct {
	mu  sync.Mutex
	lag lag
	// cut holds the way to end each resource's watch.
	cut map[string]context.CancelFunc
	// expired holds the resources whose watches cannot resume before a new list.
	expired map[string]bool
	relists int
}

// lag makes a resource's events arrive late for a while.
type lag struct {
	resource string
	by       time.Duration
	until    time.Time
}

func newWatchProxy() *watchProxy {
	return &watchProxy{cut: map[string]context.CancelFunc{}, expired: map[string]bool{}}
}

func (p *watchProxy) delay(resource string, by, lasting time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lag = lag{resource, by, time.Now().Add(lasting)}
}

func (p *watchProxy) heal() { p.delay(everyResource, 0, 0) }

// expire ends the watches as an etcd compaction would. Delayed events are lost.
func (p *watchProxy) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for resource, cut := range p.cut {
		p.expired[resource] = true
		cut()
	}
}

func (p *watchProxy) relisted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.relists
}

// expiredWatches counts the resources that have yet to be listed again.
func (p *watchProxy) expiredWatches() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.expired)
}

func (p *watchProxy) intercept(apiServer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource, query := path.Base(r.URL.Path), r.URL.Query()
		watches := query.Get("watch") == "true"
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		switch resumes := watches && query.Get("sendInitialEvents") != "true"; {
		case strings.HasPrefix(query.Get("fieldSelector"), "metadata.name="): // It only asks for the version.
			apiServer.ServeHTTP(w, r)
		case !p.admit(resource, resumes, cancel):
			refuse(w, apierrors.NewResourceExpired("too old resource version"))
		case watches:
			late := &lateWriter{ResponseWriter: w, ended: ctx.Done(), chunks: make(chan chunk, 4096)}
			var delivery sync.WaitGroup
			delivery.Go(func() { late.deliver(func(c chunk) bool { return p.due(resource, c.at) }) })
			defer delivery.Wait()
			defer close(late.chunks)
			apiServer.ServeHTTP(late, r.WithContext(ctx))
		default:
			apiServer.ServeHTTP(w, r)
		}
	})
}

func (p *watchProxy) admit(resource string, resumes bool, cut context.CancelFunc) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expired[resource] {
		if resumes {
			return false
		}
		delete(p.expired, resource)
		p.relists++
	}
	p.cut[resource] = cut
	return true
}

func (p *watchProxy) due(resource string, sent time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	lags := time.Now().Before(p.lag.until) && (p.lag.resource == everyResource || p.lag.resource == resource)
	return !lags || time.Since(sent) >= p.lag.by
}

// refuse answers as the API server does.
func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The client may have gone.
}

// lateWriter queues a response's body, so that a delay does not add up over events.
type lateWriter struct {
	http.ResponseWriter
	ended  <-chan struct{}
	chunks chan chunk
}

type chunk struct {
	data []byte
	at   time.Time
}

func (w *lateWriter) Write(data []byte) (int, error) {
	select {
	case w.chunks <- chunk{bytes.Clone(data), time.Now()}:
		return len(data), nil
	case <-w.ended:
		return 0, context.Canceled
	}
}

func (w *lateWriter) Flush() { _, _ = w.Write(nil) }

func (w *lateWriter) deliver(due func(chunk) bool) {
	for c := range w.chunks {
		for !due(c) {
			select {
			case <-time.After(10 * time.Millisecond):
			case <-w.ended:
				return
			}
		}
		// A client that has gone also ends the request.
		_, _ = w.ResponseWriter.Write(c.data)
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}
