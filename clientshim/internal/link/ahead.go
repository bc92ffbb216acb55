package link

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/clientshim/internal/shimmetrics"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// A round trip costs more than the rest of a cycle, so each call also asks about
// the pods that are likely to come next. The service answers for each as if the
// answers before it had been assumed. The link hands such an answer out only if
// that is exactly what has happened since, and nothing else has.

const (
	maxAhead = 63
	// After guesses that came to nothing, one call in probeEvery guesses again.
	probeEvery = 8
	// maxAheadAge keeps answers from outlasting a replica that has lost its watch.
	maxAheadAge = 100 * time.Millisecond
)

// epochs count what can change an answer, other than taking an earlier one.
type epochs struct{ storage, other int }

// ahead holds the answers of one place call.
type ahead struct {
	epochs   epochs // when the call was sent
	received time.Time
	pods     []*corev1.Pod
	answers  []*berthv1.PlaceResponse // for pods
	used     int

	// open is the last answer handed out, until its pod is assumed.
	open    *berthv1.PlaceResponse
	openFor types.UID
}

func (a *ahead) keep(pod *corev1.Pod, next []*corev1.Pod, answer *berthv1.PlaceResponse) {
	count := min(len(next), len(answer.GetAhead()))
	a.received, a.pods, a.answers = time.Now(), next[:count], answer.GetAhead()[:count]
	a.handOut(pod, answer)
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
	if !unchanged || asked.UID != pod.UID || asked.ResourceVersion != pod.ResourceVersion || time.Since(a.received) > maxAheadAge {
		return nil
	}
	a.used++
	return a.handOut(pod, a.answers[a.used-1])
}

// lookAhead returns an answer that already holds for pod, or else the pods to
// ask about along with it.
func (l *Link) lookAhead(pod *corev1.Pod) (answer *berthv1.PlaceResponse, next []*corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.lineup.remove(pod.UID)
	if l.session == nil {
		return nil, nil
	}
	last := &l.session.ahead
	if answer := last.answerFor(pod, l.epochs); answer != nil {
		return answer, nil
	}
	if len(last.pods) > 0 {
		shimmetrics.Ahead.WithLabelValues("used").Add(float64(last.used))
		shimmetrics.Ahead.WithLabelValues("dropped").Add(float64(len(last.pods) - last.used))
	}
	return nil, l.lineup.after(pod, l.lineup.reach(last))
}
