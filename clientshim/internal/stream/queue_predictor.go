package stream

import (
	"container/list"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// queuePredictor guesses the order of the scheduling queue, which cannot be read cheaply:
// pods of one priority have their first try in the order of their arrival. A
// wrong guess costs only the service's time.
type queuePredictor struct {
	byPriority map[int32]*list.List // of *corev1.Pod
	places     map[types.UID]*list.Element
	// hits counts the answers ahead that were used in a row. misses counts the
	// calls that followed a wholly unused batch, since one was last used up.
	hits, misses int
}

func newQueuePredictor() queuePredictor {
	return queuePredictor{byPriority: map[int32]*list.List{}, places: map[types.UID]*list.Element{}}
}

// Expect notes the latest version of a pending pod, and its place in line if it has just entered the queue.
func (c *Client) Expect(pod *corev1.Pod, entered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if place := c.predictor.places[pod.UID]; place != nil {
		place.Value = pod
	} else if entered {
		c.predictor.add(pod)
	}
}

func (q *queuePredictor) add(pod *corev1.Pod) {
	priority := corev1helpers.PodPriority(pod)
	if q.byPriority[priority] == nil {
		q.byPriority[priority] = list.New()
	}
	q.places[pod.UID] = q.byPriority[priority].PushBack(pod)
}

func (q *queuePredictor) remove(uid types.UID) {
	place := q.places[uid]
	if place == nil {
		return
	}
	delete(q.places, uid)
	priority := corev1helpers.PodPriority(place.Value.(*corev1.Pod))
	q.byPriority[priority].Remove(place)
	if q.byPriority[priority].Len() == 0 {
		delete(q.byPriority, priority)
	}
}

// after returns up to count pods that follow pod in line and share its profile.
func (q *queuePredictor) after(pod *corev1.Pod, count int) (next []*corev1.Pod) {
	place := q.places[pod.UID]
	if place == nil {
		return nil
	}
	for place = place.Next(); place != nil && len(next) < count; place = place.Next() {
		other := place.Value.(*corev1.Pod)
		if other.Spec.SchedulerName != pod.Spec.SchedulerName {
			break
		}
		next = append(next, other)
	}
	return next
}

// batchSize says how many pods to ask about ahead. It doubles if the last batch
// was used up, and otherwise falls to the number of its answers that were used.
func (q *queuePredictor) batchSize(last *batch) int {
	if last.used < len(last.pods) || last.next != nil {
		q.hits = 0
	}
	switch last.used {
	case 0:
		q.misses++
		if q.misses%guessEvery == 1 {
			return 1
		}
		return 0
	case len(last.pods):
		q.misses = 0
		return min(2*last.used+1, maxAhead)
	default:
		return last.used
	}
}
