package link

import (
	"container/list"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// lineup guesses the order of the scheduling queue, which no plugin can see:
// pods of one priority have their first try in the order of their arrival. A
// wrong guess costs only the service's time.
type lineup struct {
	byPriority map[int32]*list.List // of *corev1.Pod
	places     map[types.UID]*list.Element
	// hits counts the answers used since one was dropped, and misses the calls
	// since a guess was last of use.
	hits, misses int
}

// Expect notes the latest version of a pending pod, and its place in line if it
// has just arrived in the queue.
func (l *Link) Expect(pod *corev1.Pod, arrived bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if place := l.lineup.places[pod.UID]; place != nil {
		place.Value = pod
	} else if arrived {
		l.lineup.add(pod)
	}
}

func (q *lineup) add(pod *corev1.Pod) {
	priority := corev1helpers.PodPriority(pod)
	if q.byPriority[priority] == nil {
		q.byPriority[priority] = list.New()
	}
	q.places[pod.UID] = q.byPriority[priority].PushBack(pod)
}

func (q *lineup) remove(uid types.UID) {
	place := q.places[uid]
	if place == nil {
		return
	}
	delete(q.places, uid)
	priority := corev1helpers.PodPriority(place.Value.(*corev1.Pod))
	if q.byPriority[priority].Remove(place); q.byPriority[priority].Len() == 0 {
		delete(q.byPriority, priority)
	}
}

// after returns up to count pods that follow pod in line and share its profile.
func (q *lineup) after(pod *corev1.Pod, count int) (next []*corev1.Pod) {
	for place := q.places[pod.UID]; place != nil && len(next) < count; {
		if place = place.Next(); place != nil {
			other := place.Value.(*corev1.Pod)
			if other.Spec.SchedulerName != pod.Spec.SchedulerName {
				break
			}
			next = append(next, other)
		}
	}
	return next
}

// reach says how far to ask ahead: further while every answer gets used, and
// otherwise only as far as the last ones were.
func (q *lineup) reach(last *ahead) int {
	if last.used < len(last.pods) || last.following != nil {
		q.hits = 0
	}
	switch {
	case last.used == 0:
		if q.misses++; q.misses%probeEvery == 1 {
			return 1
		}
		return 0
	case last.used == len(last.pods):
		q.misses = 0
		return min(2*last.used+1, maxAhead)
	default:
		return last.used
	}
}
