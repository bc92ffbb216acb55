package stream

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/kinds"
	"github.com/berth-sched/berth/internal/tracing"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// encode is how a pod travels: with only what decisions read.
func encode(pod *corev1.Pod) *berthv1.Pod {
	trimmed := kinds.Trim(pod)
	trimmed.ResourceVersion = pod.ResourceVersion
	return &berthv1.Pod{Source: &berthv1.Pod_Encoded{Encoded: kinds.Marshal(trimmed)}}
}

// call makes one round trip. If the stream breaks meanwhile and another replica
// takes over at once, it asks that one.
func (c *Client) call(req *berthv1.ScheduleRequest, within scope) (resp *berthv1.ScheduleResponse, s *session, err error) {
	for range 2 {
		s = c.current()
		if s == nil {
			return nil, nil, cmp.Or(err, ErrDown)
		}
		resp, err = c.exchange(s, req, within)
		if !errors.Is(err, ErrDown) {
			break
		}
	}
	return resp, s, err
}

// Place asks for one cycle's outcome. Only the scheduling goroutine may call it.
func (c *Client) Place(ctx context.Context, profile string, pod *corev1.Pod) (*berthv1.PlaceResponse, error) {
	if err := c.collectNextBatch(pod); err != nil {
		return nil, err
	}
	answer, s, next := c.fromBatch(pod)
	if answer != nil {
		c.requestNextBatch(s, profile, next)
		return answer, nil
	}

	req, within := placeRequest(profile, pod, next)
	resp, s, err := c.tracedCall(ctx, pod, req, within)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.batch.keep(next, resp.GetPlace().GetAhead(), time.Now())
	return s.batch.handOut(pod, resp.GetPlace()), nil
}

// tracedCall is call for a place request.
func (c *Client) tracedCall(
	ctx context.Context, pod *corev1.Pod, req *berthv1.ScheduleRequest, within scope,
) (*berthv1.ScheduleResponse, *session, error) {
	if c.options.Tracer != nil {
		profile := attribute.String("profile", req.GetPlace().GetProfile())
		ctx, span := c.options.Tracer.Start(ctx, "Place", trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.Stringer("pod", klog.KObj(pod)), profile))
		defer span.End()
		req.Traceparent = tracing.Traceparent(ctx)
	}
	return c.call(req, within)
}

// placeRequest only names the next pods. They have waited in line, so the
// service's own watch has almost always brought them already.
func placeRequest(profile string, pod *corev1.Pod, next []*corev1.Pod) (*berthv1.ScheduleRequest, scope) {
	place := &berthv1.PlaceRequest{Pod: encode(pod), Profile: profile}
	within := scopeOf(pod)
	for _, other := range next {
		ref := &berthv1.PodRef{Namespace: other.Namespace, Name: other.Name, ResourceVersion: other.ResourceVersion}
		place.Next = append(place.Next, &berthv1.Pod{Source: &berthv1.Pod_Ref{Ref: ref}})
		within |= scopeOf(other)
	}
	return &berthv1.ScheduleRequest{Call: &berthv1.ScheduleRequest_Place{Place: place}}, within
}

// Barred asks which nodes the rules that kube-scheduler lacks reject. It returns the rejections by node.
func (c *Client) Barred(profile string, pod *corev1.Pod) (map[string]*berthv1.Rejection, error) {
	barred := &berthv1.ScheduleRequest_Barred{Barred: &berthv1.PlaceRequest{Pod: encode(pod), Profile: profile}}
	resp, _, err := c.call(&berthv1.ScheduleRequest{Call: barred}, scopeOf(pod))
	byNode := map[string]*berthv1.Rejection{}
	for _, rejection := range resp.GetBarred().GetRejections() {
		for _, node := range rejection.GetNodes() {
			byNode[node] = rejection
		}
	}
	return byNode, err
}

// Rebuild tells the current replica that it has answered wrongly. It then ends
// the stream, and the client moves on.
func (c *Client) Rebuild() {
	if s := c.current(); s != nil {
		rebuild := &berthv1.ScheduleRequest_Rebuild{Rebuild: &berthv1.Rebuild{}}
		_, _ = c.exchange(s, &berthv1.ScheduleRequest{Call: rebuild}, commonKinds)
	}
}
