package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-sched/berth/test/testbed"
)

// bindProxy stands between the schedulers and the API server. It slows and fails
// their bindings of pods, volumes and devices, and records each attempt to bind a pod and each eviction.
type bindProxy struct {
	recorder *recorder

	mu      sync.Mutex
	random  *rand.Rand
	trouble trouble
	// singled holds what becomes of particular writes, whatever the trouble.
	singled map[*writeMatcher]fate
	// writing holds the writes in progress.
	writing  map[*write]bool
	failures int
}

// write is a request to bind a pod, a volume or devices.
type write struct {
	// scheduler counts from zero, in the order that schedulers started.
	scheduler int
	// namespace and pod are empty but for a pod.
	namespace, pod string
}

type writeMatcher func(write) bool

func from(scheduler int) writeMatcher { return func(w write) bool { return w.scheduler == scheduler } }

type fate int

const (
	forwarded fate = iota
	held
	// refused writes have no effect. Those that fail may have.
	refused
	failed
)

// single gives the matching writes a fate, until undo is called. A refusal wins over a hold.
func (p *bindProxy) single(matches writeMatcher, outcome fate) (undo func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.singled[&matches] = outcome
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.singled, &matches)
	}
}

// trouble holds each write up, then fails a share of them, for a while.
type trouble struct {
	hold    time.Duration
	failing float64
	until   time.Time
}

func newBindProxy(recorder *recorder, random *rand.Rand) *bindProxy {
	return &bindProxy{recorder: recorder, random: random, singled: map[*writeMatcher]fate{}, writing: map[*write]bool{}}
}

func (p *bindProxy) disturb(hold time.Duration, failing float64, lasting time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble = trouble{hold, failing, time.Now().Add(lasting)}
}

func (p *bindProxy) heal() { p.disturb(0, 0, 0) }

func (p *bindProxy) counts() (writing, failures int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.writing), p.failures
}

// awaitWrites waits until at least count of the writes in progress match.
func (p *bindProxy) awaitWrites(ctx context.Context, count int, matches writeMatcher) error {
	return testbed.Eventually(ctx, func(context.Context) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		var found []write
		for w := range p.writing {
			if matches(*w) {
				found = append(found, *w)
			}
		}
		if len(found) < count {
			return fmt.Errorf("want %d bindings in progress, and found only %v", count, found)
		}
		return nil
	})
}

func (p *bindProxy) intercept(scheduler int, apiServer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/binding"):
			binding := &corev1.Binding{}
			if err := peek(r, binding); err != nil {
				refuse(w, apierrors.NewBadRequest(err.Error()))
				return
			}
			bind := write{scheduler, binding.Namespace, binding.Name}
			defer p.note(bind, binding.Target.Name)()
			p.serve(bind, apiServer, w, r)
		case r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/persistentvolumes/"):
			p.serve(write{scheduler: scheduler}, apiServer, w, r)
		case writesClaimStatus(r):
			defer p.noteClaimWrite(scheduler, r)()
			p.serve(write{scheduler: scheduler}, apiServer, w, r)
		case strings.HasPrefix(r.URL.Path, "/apis/events.k8s.io/v1/namespaces/"):
			if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/namespaces/default/events") {
				p.noteEviction(scheduler, r)
			}
			// Nothing else reads events, and storing them would be much of the API server's work.
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			_, _ = io.WriteString(w, `{"apiVersion":"events.k8s.io/v1","kind":"Event"}`) // The client may have gone.
		default:
			apiServer.ServeHTTP(w, r)
		}
	})
}

// peek decodes a request's body, and leaves it to be read again.
func peek(r *http.Request, into runtime.Object) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, into)
}

// noteEviction reads the one thing that names a victim's preemptor: its event.
func (p *bindProxy) noteEviction(scheduler int, r *http.Request) {
	event := &eventsv1.Event{}
	if peek(r, event) != nil {
		return
	}
	var uid, node string
	if _, err := fmt.Sscanf(event.Note, "Preempted by pod %s on node %s", &uid, &node); err != nil {
		return
	}
	p.recorder.update(func(h *history) {
		for name, preemptor := range h.pods {
			if string(preemptor.object.UID) == uid {
				h.evictions = append(h.evictions, eviction{event.Regarding.Name, name, node, scheduler})
			}
		}
	})
}

func (p *bindProxy) note(bind write, node string) (ended func()) {
	start := time.Now()
	return func() {
		p.recorder.update(func(h *history) {
			h.attempts = append(h.attempts, attempt{bind.pod, node, start, time.Now(), bind.scheduler})
		})
	}
}

var errWriteFails = apierrors.NewInternalError(errors.New("the test fails this write"))

func (p *bindProxy) serve(bind write, apiServer http.Handler, w http.ResponseWriter, r *http.Request) {
	defer p.track(&bind)()
	start := time.Now()
	for r.Context().Err() == nil {
		switch p.judge(bind, start) {
		case held:
			time.Sleep(10 * time.Millisecond)
			continue
		case refused:
			refuse(w, errWriteFails)
		case failed:
			p.fail(apiServer, w, r)
		case forwarded:
			apiServer.ServeHTTP(w, r)
		}
		return
	}
}

// fail lets one write in four take effect before it seems to fail. That error
// waits for the scheduler's watch, or kube-scheduler itself could overbook a node.
func (p *bindProxy) fail(apiServer http.Handler, w http.ResponseWriter, r *http.Request) {
	if _, failures := p.counts(); failures%4 == 0 {
		apiServer.ServeHTTP(httptest.NewRecorder(), r)
		time.Sleep(requestSlack)
	}
	refuse(w, errWriteFails)
}

func (p *bindProxy) track(bind *write) (ended func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing[bind] = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.writing, bind)
	}
}

func (p *bindProxy) judge(bind write, start time.Time) fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	outcome := forwarded
	for matches, singled := range p.singled {
		if (*matches)(bind) {
			outcome = max(outcome, singled)
		}
	}
	switch {
	case outcome != forwarded, time.Now().After(p.trouble.until):
		return outcome
	case time.Since(start) < p.trouble.hold:
		return held
	case p.random.Float64() < p.trouble.failing:
		p.failures++
		return failed
	}
	return forwarded
}
