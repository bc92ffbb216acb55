package link

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/internal/tracing"
)

// Encode is how a pod travels on the stream.
func Encode(pod *corev1.Pod) *berthv1.Pod {
	data, _ := pod.Marshal() // generated code, which cannot fail
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: data}}
}

// Object is a Kubernetes object of a built-in kind.
type Object interface{ Marshal() ([]byte, error) }

// EncodeObject is Encode for one side of an event, which may be nil.
func EncodeObject(kind Kind, object Object) *berthv1.Object {
	if object == nil {
		return nil
	}
	data, _ := object.Marshal() // generated code, which cannot fail
	return &berthv1.Object{Kind: string(kind), Source: &berthv1.Object_Encoded{Encoded: data}}
}

// Call makes one round trip. If the stream breaks meanwhile and another replica
// takes over at once, it asks that one.
func (l *Link) Call(req *berthv1.ScheduleRequest, scope Scope) (*berthv1.ScheduleResponse, error) {
	resp, _, err := l.call(req, scope)
	return resp, err
}

func (l *Link) call(req *berthv1.ScheduleRequest, scope Scope) (resp *berthv1.ScheduleResponse, s *session, err error) {
	err = ErrDown
	for attempt := 0; attempt < 2 && errors.Is(err, ErrDown); attempt++ {
		if s = l.current(); s == nil {
			break
		}
		resp, err = l.exchange(s, req, scope)
	}
	return resp, s, err
}

// Place asks for one cycle's outcome. Only the scheduling goroutine may call it.
func (l *Link) Place(ctx context.Context, profile string, pod *corev1.Pod) (*berthv1.PlaceResponse, error) {
	if err := l.collectAhead(pod); err != nil {
		return nil, err
	}
	answer, s, next := l.lookAhead(pod)
	if answer != nil {
		l.continueAhead(s, profile, next)
		return answer, nil
	}
	req, scope := placeRequest(profile, pod, next)
	if l.options.Tracer != nil {
		ctx, span := l.options.Tracer.Start(ctx, "Place", trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.Stringer("pod", klog.KObj(pod)), attribute.String("profile", profile)))
		defer span.End()
		req.Traceparent = tracing.Traceparent(ctx)
	}
	resp, s, err := l.call(req, scope)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.ahead.keep(next, resp.GetPlace().GetAhead(), time.Now())
	return s.ahead.handOut(pod, resp.GetPlace()), nil
}

// placeRequest only names the next pods. They have waited in line, so the
// service's own watch has almost always brought them already.
func placeRequest(profile string, pod *corev1.Pod, next []*corev1.Pod) (*berthv1.ScheduleRequest, Scope) {
	place, scope := &berthv1.PlaceRequest{Pod: Encode(pod), Profile: profile}, ScopeOf(pod)
	for _, other := range next {
		ref := &berthv1.PodRef{Namespace: other.Namespace, Name: other.Name, ResourceVersion: other.ResourceVersion}
		place.Next, scope = append(place.Next, &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: ref}}), scope || ScopeOf(other)
	}
	return &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Place{Place: place}}, scope
}

// Barred asks which nodes the rules that kube-scheduler lacks refuse.
func (l *Link) Barred(profile string, pod *corev1.Pod) ([]*berthv1.Rejection, error) {
	resp, err := l.Call(&berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Barred{
		Barred: &berthv1.PlaceRequest{Pod: Encode(pod), Profile: profile},
	}}, ScopeOf(pod))
	return resp.GetBarred().GetRejections(), err
}

// Rebuild tells the current replica that it has answered wrongly. It then ends
// the stream, and the link moves on.
func (l *Link) Rebuild() {
	if s := l.current(); s != nil {
		_, _ = l.exchange(s, &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Rebuild{Rebuild: &berthv1.Rebuild{}}}, WithoutStorage)
	}
}

// post is a call that waits its turn in the outbox.
type post struct {
	request func() *berthv1.ScheduleRequest
	done    func(*berthv1.ScheduleResponse, error)
	once    sync.Once
}

func (p *post) finish(resp *berthv1.ScheduleResponse, err error) {
	p.once.Do(func() { p.done(resp, err) })
}

// abandon fails the posted calls of a stream that has ended.
func abandon(outbox []*change) {
	for _, c := range outbox {
		if c.post != nil {
			c.post.finish(nil, ErrDown)
		}
	}
}

const maxPosts = 4096

// Post queues a call without waiting, and reports whether there was a stream and
// room. The service sees no change that is made after Post before it answers.
// done is called once, with an error if the stream ends first.
// Do not mix Post with other calls.
func (l *Link) Post(request func() *berthv1.ScheduleRequest, done func(*berthv1.ScheduleResponse, error)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil || l.posts >= maxPosts {
		return false
	}
	l.posts++
	l.report(&change{post: &post{request: request, done: done}})
	select {
	case l.posted <- struct{}{}:
	default:
	}
	return true
}

// flush empties the outbox, of posted calls and of changes that no call has carried.
func (l *Link) flush(s *session) {
	for s.ctx.Err() == nil {
		l.mu.Lock()
		at := slices.IndexFunc(l.outbox, func(c *change) bool { return c.post != nil })
		var next *change
		if at >= 0 {
			next = l.outbox[at]
		}
		l.mu.Unlock()
		if next == nil {
			_ = l.flushChanges(s) // an error has ended the stream
			return
		}
		next.post.finish(l.exchange(s, next.post.request(), AllKinds))
		l.mu.Lock()
		if len(l.outbox) > 0 && l.outbox[0] == next {
			l.outbox, l.posts = l.outbox[1:], l.posts-1
		}
		l.mu.Unlock()
	}
}

// flushChanges sends the changes that are waiting now, a message at a time.
func (l *Link) flushChanges(s *session) error {
	l.mu.Lock()
	goal := l.sent + len(l.outbox)
	l.mu.Unlock()
	for {
		l.mu.Lock()
		done := l.sent >= goal || len(l.outbox) == 0 || l.outbox[0].post != nil
		l.mu.Unlock()
		if done {
			return nil
		}
		if _, err := l.exchange(s, &berthv1.ScheduleRequest{}, WithoutStorage); err != nil {
			return err
		}
	}
}
