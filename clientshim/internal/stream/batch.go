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
	// While no answer ahead gets used, only one call in guessEvery asks for one.
	guessEvery = 8
	// maxBatchAge keeps answers from outlasting a replica that has lost its watch.
	maxBatchAge = 100 * time.Millisecond
)

// batch holds the answers ahead of one call, or of the latest call that continues it.
type batch struct {
	// generations are the barrier's when the first call was sent.
	generations generations
	// answers are for pods, in order, and date from answeredAt. used counts those that cycles have taken.
	pods       []*corev1.Pod
	answers    []*berthv1.PlaceResponse
	answeredAt time.Time
	used       int
	// next is the call for the pods after these, if one is under way.
	next *nextBatch
	// unassumed is the last answer that a cycle took, until Reserve follows it. unassumedPod is its pod.
	unassumed    *berthv1.PlaceResponse
	unassumedPod types.UID
}

type nextBatch struct {
	pods []*corev1.Pod
	call pendingCall
	sent time.Time
}

func (b *batch) keep(pods []*corev1.Pod, answers []*berthv1.PlaceResponse, answeredAt time.Time) {
	count := min(len(pods), len(answers))
	b.pods = pods[:count]
	b.answers = answers[:count]
	b.answeredAt = answeredAt
	b.used = 0
}

func (b *batch) countOutcomes() {
	if len(b.pods) > 0 {
		shimmetrics.Ahead.WithLabelValues("used").Add(float64(b.used))
		shimmetrics.Ahead.WithLabelValues("dropped").Add(float64(len(b.pods) - b.used))
	}
}

// handOut gives answer to a cycle. If it has a node, no later one holds until the pod is assumed there.
func (b *batch) handOut(pod *corev1.Pod, answer *berthv1.PlaceResponse) *berthv1.PlaceResponse {
	if answer.GetNode() != "" {
		b.unassumed = answer
		b.unassumedPod = pod.UID
	}
	return answer
}

// confirm reports whether an assumption is exactly the last answer. The service then needs only the pod's UID.
func (b *batch) confirm(a *change) bool {
	answer := b.unassumed
	if answer == nil || a.pod.UID == "" || a.pod.UID != b.unassumedPod {
		return false
	}
	if answer.GetNode() != a.node || answer.GetVolumes() != a.volumes || !sameDevices(answer.GetDevices(), a.devices) {
		return false
	}
	b.unassumed = nil
	return true
}

// answerFor returns the next answer if it is for pod and still holds.
func (b *batch) answerFor(pod *corev1.Pod, now generations) *berthv1.PlaceResponse {
	if b.used == len(b.pods) || b.unassumed != nil || time.Since(b.answeredAt) > maxBatchAge {
		return nil
	}
	asked := b.pods[b.used]
	samePod := asked.UID == pod.UID && asked.ResourceVersion == pod.ResourceVersion
	if !samePod || !now.sameFor(pod, b.generations) {
		return nil
	}
	b.used++
	return b.handOut(pod, b.answers[b.used-1])
}

// continuesWith reports whether the answers are used up, and the call under way starts with pod.
func (b *batch) continuesWith(pod *corev1.Pod) bool {
	return b.next != nil && b.used == len(b.pods) && b.next.pods[0].UID == pod.UID
}

// fromBatch returns the batch's answer for pod, if it still holds. With an answer, next are the
// pods of a call that should continue the batch on s. Without one, they go with pod's own call.
func (c *Client) fromBatch(pod *corev1.Pod) (answer *berthv1.PlaceResponse, s *session, next []*corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.predictor.remove(pod.UID)
	if c.session == nil {
		return nil, nil, nil
	}
	b := &c.session.batch
	answer = b.answerFor(pod, c.barrier.generations)
	if answer == nil {
		b.countOutcomes()
		return nil, c.session, c.predictor.after(pod, c.predictor.batchSize(b))
	}
	c.predictor.hits++
	// The service cannot know what follows a preemption.
	endsInPreemption := b.answers[len(b.answers)-1].GetPreemption().GetNode() != ""
	justStarted := b.used == 1
	if justStarted && c.predictor.hits > maxAhead && !endsInPreemption {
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
	if s == nil || !s.batch.continuesWith(pod) {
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
