package stream

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// A round trip costs more than the rest of a cycle, so each call also asks about
// the pods that are likely to come next. The service answers for each as if the
// answers before it had been assumed. The client hands such an answer out only if
// that is exactly what has happened since, and nothing else has. While that keeps
// working out, it asks for the next batch as it starts on the last one, so
// that the service and the scheduler work at the same time.
const (
	maxAhead = 31
	// After guesses that came to nothing, one call in guessEvery guesses again.
	guessEvery = 8
	// maxBatchAge keeps answers from outlasting a replica that has lost its watch.
	maxBatchAge = 100 * time.Millisecond
)

// batch holds the answers ahead of one call, or of the latest call that continues it.
type batch struct {
	epochs  epochs // when the first call was sent
	given   time.Time
	pods    []*corev1.Pod
	answers []*berthv1.PlaceResponse // for pods
	used    int
	// next is the call for the pods after these, if one is under way.
	next *nextBatch
	// open is the last answer handed out, until its pod is assumed.
	open    *berthv1.PlaceResponse
	openFor types.UID
}

type nextBatch struct {
	pods []*corev1.Pod
	call pendingCall
	sent time.Time
}

func (b *batch) keep(pods []*corev1.Pod, answers []*berthv1.PlaceResponse, given time.Time) {
	count := min(len(pods), len(answers))
	b.pods = pods[:count]
	b.answers = answers[:count]
	b.given = given
	b.used = 0
}

func (b *batch) countOutcomes() {
	if len(b.pods) > 0 {
		shimmetrics.Ahead.WithLabelValues("used").Add(float64(b.used))
		shimmetrics.Ahead.WithLabelValues("dropped").Add(float64(len(b.pods) - b.used))
	}
}

func (b *batch) handOut(pod *corev1.Pod, answer *berthv1.PlaceResponse) *berthv1.PlaceResponse {
	if answer.GetNode() != "" {
		b.open = answer
		b.openFor = pod.UID
	}
	return answer
}

// confirm reports whether an assumption follows the last answer to the letter.
func (b *batch) confirm(a *change) bool {
	if b.open == nil || a.pod.UID == "" || b.openFor != a.pod.UID {
		return false
	}
	if b.open.GetNode() != a.node || b.open.GetVolumes() != a.volumes || !sameDevices(b.open.GetDevices(), a.devices) {
		return false
	}
	b.open = nil
	return true
}

// answerFor returns the next answer if it is for pod and still holds.
func (b *batch) answerFor(pod *corev1.Pod, now epochs) *berthv1.PlaceResponse {
	if b.used == len(b.pods) || b.open != nil || time.Since(b.given) > maxBatchAge {
		return nil
	}
	asked := b.pods[b.used]
	samePod := asked.UID == pod.UID && asked.ResourceVersion == pod.ResourceVersion
	if !samePod || !now.sameFor(pod, b.epochs) {
		return nil
	}
	b.used++
	return b.handOut(pod, b.answers[b.used-1])
}

// fromBatch returns an answer that already holds for pod, if there is one, and
// the pods to ask about: to continue s's batch, or else along with pod.
func (c *Client) fromBatch(pod *corev1.Pod) (answer *berthv1.PlaceResponse, s *session, next []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.predictor.remove(pod.UID)
	if c.session == nil {
		return nil, nil, nil
	}
	b := &c.session.batch
	answer = b.answerFor(pod, c.barrier.epochs)
	if answer == nil {
		b.countOutcomes()
		return nil, c.session, c.predictor.after(pod, c.predictor.batchSize(b))
	}
	c.predictor.hits++
	// The service cannot know what follows a preemption.
	endsInPreemption := b.answers[len(b.answers)-1].GetPreemption().GetNode() != ""
	if b.used == 1 && c.predictor.hits > maxAhead && !endsInPreemption {
		next = c.predictor.after(b.pods[len(b.pods)-1], maxAhead+1)
	}
	return answer, c.session, next
}

// requestNextBatch asks about pods without waiting for the answer.
func (c *Client) requestNextBatch(s *session, profile string, pods []*corev1.Pod) {
	if len(pods) == 0 {
		return
	}
	defer c.deadline(s).Stop()
	req, within := placeRequest(profile, pods[0], pods[1:])
	req.GetPlace().Continues = true
	next := &nextBatch{pods, c.send(s, req, within), time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.batch.next = next
}

// collectNextBatch takes in the answers under way, if pod's is the first of them. It
// fails only if they have cost a timeout, which must not be paid twice.
func (c *Client) collectNextBatch(pod *corev1.Pod) error {
	c.mu.Lock()
	s := c.session
	if s == nil || s.batch.next == nil || s.batch.used < len(s.batch.pods) || s.batch.next.pods[0].UID != pod.UID {
		c.mu.Unlock()
		return nil
	}
	next := s.batch.next
	s.batch.next = nil
	c.mu.Unlock()

	defer c.deadline(s).Stop()
	resp, err := c.await(s, next.call)
	if errors.Is(err, ErrTimeout) || errors.Is(err, ErrBehind) {
		return err
	}
	if first := resp.GetPlace(); first != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.batch.countOutcomes()
		s.batch.keep(next.pods, append([]*berthv1.PlaceResponse{first}, first.GetAhead()...), next.sent)
	}
	return nil
}
