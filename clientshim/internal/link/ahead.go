package link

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
// answers before it had been assumed. The link hands such an answer out only if
// that is exactly what has happened since, and nothing else has. While that keeps
// working out, it asks for the next answers as it starts on the last ones, so
// that the service and the scheduler work at the same time.

const (
	maxAhead = 31
	// After guesses that came to nothing, one call in probeEvery guesses again.
	probeEvery = 8
	// maxAheadAge keeps answers from outlasting a replica that has lost its watch.
	maxAheadAge = 100 * time.Millisecond
)

// epochs count what can change an answer, other than taking an earlier one.
type epochs struct{ storage, other int }

// ahead holds the answers of one place call, and of those that continue it.
type ahead struct {
	epochs  epochs // when the call was sent
	given   time.Time
	pods    []*corev1.Pod
	answers []*berthv1.PlaceResponse // for pods
	used    int
	// following is the call for the pods after these, if one is under way.
	following *following

	// open is the last answer handed out, until its pod is assumed.
	open    *berthv1.PlaceResponse
	openFor types.UID
}

type following struct {
	pods   []*corev1.Pod
	req    *berthv1.ScheduleRequest
	answer <-chan *berthv1.ScheduleResponse
	sent   time.Time
}

func (a *ahead) keep(pods []*corev1.Pod, answers []*berthv1.PlaceResponse, given time.Time) {
	count := min(len(pods), len(answers))
	a.given, a.pods, a.answers, a.used = given, pods[:count], answers[:count], 0
}

func (a *ahead) countOutcomes() {
	if len(a.pods) > 0 {
		shimmetrics.Ahead.WithLabelValues("used").Add(float64(a.used))
		shimmetrics.Ahead.WithLabelValues("dropped").Add(float64(len(a.pods) - a.used))
	}
}

func (a *ahead) handOut(pod *corev1.Pod, answer *berthv1.PlaceResponse) *berthv1.PlaceResponse {
	if answer.GetNode() != "" {
		a.open, a.openFor = answer, pod.UID
	}
	return answer
}

// taken reports whether an assumption follows the last answer to the letter.
func (a *ahead) taken(pod *corev1.Pod, node string, volumes *berthv1.VolumePlan) bool {
	if a.open == nil || pod.UID == "" || a.openFor != pod.UID || a.open.GetNode() != node || a.open.GetVolumes() != volumes {
		return false
	}
	a.open = nil
	return true
}

// answerFor returns the next answer if it is for pod and still holds.
func (a *ahead) answerFor(pod *corev1.Pod, now epochs) *berthv1.PlaceResponse {
	if a.used == len(a.pods) || a.open != nil {
		return nil
	}
	asked := a.pods[a.used]
	unchanged := now.other == a.epochs.other && (now.storage == a.epochs.storage || ScopeOf(pod) == WithoutStorage)
	if !unchanged || asked.UID != pod.UID || asked.ResourceVersion != pod.ResourceVersion || time.Since(a.given) > maxAheadAge {
		return nil
	}
	a.used++
	return a.handOut(pod, a.answers[a.used-1])
}

// lookAhead returns an answer that already holds for pod, if there is one, and
// the pods to ask about: to continue s's answers, or else along with pod.
func (l *Link) lookAhead(pod *corev1.Pod) (answer *berthv1.PlaceResponse, s *session, next []*corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.lineup.remove(pod.UID)
	if s = l.session; s == nil {
		return nil, nil, nil
	}
	a := &s.ahead
	if answer = a.answerFor(pod, l.epochs); answer == nil {
		a.countOutcomes()
		return nil, s, l.lineup.after(pod, l.lineup.reach(a))
	}
	if l.lineup.hits++; a.used == 1 && l.lineup.hits > maxAhead {
		next = l.lineup.after(a.pods[len(a.pods)-1], maxAhead+1)
	}
	return answer, s, next
}

// continueAhead asks about pods without waiting for the answer.
func (l *Link) continueAhead(s *session, profile string, pods []*corev1.Pod) {
	if len(pods) == 0 {
		return
	}
	defer l.deadline(s).Stop()
	req, scope := placeRequest(profile, pods[0], pods[1:])
	req.GetPlace().Continues = true
	call := &following{pods, req, l.send(s, req, scope), time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.ahead.following = call
}

// collectAhead takes in the answers under way, if pod's is the first of them. It
// fails only if they have cost a timeout, which must not be paid twice.
func (l *Link) collectAhead(pod *corev1.Pod) error {
	l.mu.Lock()
	s := l.session
	if s == nil || s.ahead.following == nil || s.ahead.used < len(s.ahead.pods) || s.ahead.following.pods[0].UID != pod.UID {
		l.mu.Unlock()
		return nil
	}
	call := s.ahead.following
	s.ahead.following = nil
	l.mu.Unlock()

	defer l.deadline(s).Stop()
	resp, err := l.await(s, call.req, call.answer)
	if errors.Is(err, ErrTimeout) || errors.Is(err, ErrBehind) {
		return err
	}
	if first := resp.GetPlace(); first != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		s.ahead.countOutcomes()
		s.ahead.keep(call.pods, append([]*berthv1.PlaceResponse{first}, first.GetAhead()...), call.sent)
	}
	return nil
}
