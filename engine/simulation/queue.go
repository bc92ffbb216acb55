package simulation

import "cmp"

// queue is first in, first out, unless an order takes from elsewhere.
type queue[T any] []T

func (q *queue[T]) push(item T) { *q = append(*q, item) }

// take removes the item at i, whose place the first one gets.
func (q *queue[T]) take(i int) T {
	item := (*q)[i]
	(*q)[i] = (*q)[0]
	*q = (*q)[1:]
	return item
}

// rank is a pod's place in the scheduler's queue. The lowest goes first.
type rank struct{ class, within, arrival int64 }

type queuedPod struct {
	*pod
	rank
}

// schedulingQueue implements heap.Interface.
type schedulingQueue []queuedPod

func (q schedulingQueue) Len() int { return len(q) }

func (q schedulingQueue) Less(i, j int) bool {
	a, b := q[i], q[j]
	return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.within, b.within), cmp.Compare(a.arrival, b.arrival)) < 0
}

func (q schedulingQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }

func (q *schedulingQueue) Push(item any) { *q = append(*q, item.(queuedPod)) }

func (q *schedulingQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
