package stream

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

const maxQueuedReviews = 4096

// review is a call that waits its turn in the outbox.
type review struct {
	pod     *corev1.Pod
	request *berthv1.ReviewRequest
	done    func(*berthv1.ReviewResponse, error)
	once    sync.Once
}

func (r *review) finish(resp *berthv1.ReviewResponse, err error) {
	r.once.Do(func() { r.done(resp, err) })
}

// Review queues a question about pod without waiting. The service answers before
// it sees any change that is made later. done is called once, with an error if there
// is no stream or no room. Do not mix Review with other calls.
func (c *Client) Review(pod *corev1.Pod, request *berthv1.ReviewRequest, done func(*berthv1.ReviewResponse, error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil || c.unconfirmed.reviews >= maxQueuedReviews {
		go done(nil, ErrDown)
		return
	}
	c.unconfirmed.reviews++
	c.unconfirmed.enqueue(&change{review: &review{pod: pod, request: request, done: done}})
	select {
	case c.reviewQueued <- struct{}{}:
	default:
	}
}

// flush empties the outbox, of reviews and of changes that no call has carried.
func (c *Client) flush(s *session) {
	u := &c.unconfirmed
	for s.ctx.Err() == nil {
		c.mu.Lock()
		var next *change
		if at := slices.IndexFunc(u.outbox, func(c *change) bool { return c.review != nil }); at >= 0 {
			next = u.outbox[at]
		}
		c.mu.Unlock()
		if next == nil {
			_ = c.flushChanges(s) // an error has ended the stream
			return
		}

		next.review.request.Pod = encode(next.review.pod)
		call := &berthv1.ScheduleRequest_Review{Review: next.review.request}
		resp, err := c.exchange(s, &berthv1.ScheduleRequest{Call: call}, allKinds)
		next.review.finish(resp.GetReview(), err)

		c.mu.Lock()
		if len(u.outbox) > 0 && u.outbox[0] == next {
			u.outbox = u.outbox[1:]
			u.reviews--
		}
		c.mu.Unlock()
	}
}

// flushChanges sends the changes that are waiting now, a message at a time.
func (c *Client) flushChanges(s *session) error {
	u := &c.unconfirmed
	c.mu.Lock()
	goal := u.sent + len(u.outbox)
	c.mu.Unlock()
	for {
		c.mu.Lock()
		done := u.sent >= goal || len(u.outbox) == 0 || u.outbox[0].review != nil
		c.mu.Unlock()
		if done {
			return nil
		}
		if _, err := c.exchange(s, &berthv1.ScheduleRequest{}, commonKinds); err != nil {
			return err
		}
	}
}
