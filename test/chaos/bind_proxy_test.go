package chaos

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// bindProxy stands between the schedulers and the API server. It slows and fails
// their bindings of pods and volumes, and records each attempt to bind a pod.
type bindProxy struct {
	recorder *recorder

	mu      sync.Mutex
	random  *rand.Rand
	trouble trouble
	// writing counts the writes in progress, and failed those that were refused.
	writing, failed int
}

// trouble holds each write up, then fails a share of them, for a while.
type trouble struct {
	hold    time.Duration
	failing float64
	until   time.Time
}

func (p *bindProxy) disturb(hold time.Duration, failing float64, lasting time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble = trouble{hold, failing, time.Now().Add(lasting)}
}

func (p *bindProxy) heal() { p.disturb(0, 0, 0) }

func (p *bindProxy) counts() (writing, failed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writing, p.failed
}

func (p *bindProxy) intercept(apiServer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/binding"):
			binding, err := peekBinding(r)
			if err != nil {
				refuse(w, apierrors.NewBadRequest(err.Error()))
				return
			}
			defer p.note(binding)()
			p.write(apiServer, w, r)
		case r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/persistentvolumes/"):
			p.write(apiServer, w, r)
		default:
			apiServer.ServeHTTP(w, r)
		}
	})
}

func peekBinding(r *http.Request) (*corev1.Binding, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	binding := &corev1.Binding{}
	return binding, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, binding)
}

func (p *bindProxy) note(binding *corev1.Binding) (ended func()) {
	start := time.Now()
	return func() {
		p.recorder.update(func(h *history) {
			h.attempts = append(h.attempts, attempt{binding.Name, binding.Target.Name, start, time.Now()})
		})
	}
}

func (p *bindProxy) write(apiServer http.Handler, w http.ResponseWriter, r *http.Request) {
	p.addWriting(1)
	defer p.addWriting(-1)
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		switch held, fails := p.judge(start); {
		case r.Context().Err() != nil:
			return
		case held:
		case fails:
			p.fail(apiServer, w, r)
			return
		default:
			apiServer.ServeHTTP(w, r)
			return
		}
	}
}

// fail lets one write in four take effect before it seems to fail. That error
// waits for the scheduler's watch, or kube-scheduler itself could overbook a node.
func (p *bindProxy) fail(apiServer http.Handler, w http.ResponseWriter, r *http.Request) {
	if _, failed := p.counts(); failed%4 == 0 {
		apiServer.ServeHTTP(httptest.NewRecorder(), r)
		time.Sleep(requestSlack)
	}
	refuse(w, apierrors.NewInternalError(errors.New("the test fails this write")))
}

func (p *bindProxy) addWriting(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writing += delta
}

func (p *bindProxy) judge(start time.Time) (held, fails bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case time.Now().After(p.trouble.until):
		return false, false
	case time.Since(start) < p.trouble.hold:
		return true, false
	case p.random.Float64() < p.trouble.failing:
		p.failed++
		return false, true
	}
	return false, false
}
