package simulation

import (
	"math"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/engine/internal/object"
)

// step is a kind of thing that can happen next in a cluster.
type step int

// The steps, from the one that is usually quickest to the slowest.
const (
	stepSync step = iota
	stepEvict
	stepSchedule
	stepStop
	stepRetry
	stepStart
	stepCount
)

// arrival is how pods line up for the scheduler.
type arrival int

const (
	asCreated arrival = iota
	smallestFirst
	largestFirst
	byWorkload
	shuffled
	arrivalCount
)

// order makes the choices that timing and chance make in a cluster.
// The zero order makes the usual ones, and is the one that is reported.
type order struct {
	// random is nil in the usual order.
	random  *rand.Rand
	arrival arrival
	// byPriority is as if all pods arrived before the scheduler took any.
	byPriority bool
	// speeds weigh the steps against each other. Without them, the quickest always comes first.
	speeds []int
	// workloadRanks is for the arrival byWorkload.
	workloadRanks map[*group]int64

	// contrary makes every guess the less likely way, and doubtful some.
	contrary, doubtful bool
	// guesses counts the guesses, and unlikely lists those that were made the less likely way.
	guesses  int
	unlikely []Unjudged
}

// otherOrder returns the nth of a fixed series. The first two are the extremes of arrival.
func otherOrder(n int) *order {
	random := rand.New(rand.NewPCG(uint64(n), 0)) //nolint:gosec // answers must repeat
	o := &order{random: random, arrival: arrival(n+1) % arrivalCount, workloadRanks: map[*group]int64{}}
	o.byPriority = random.IntN(2) == 0
	if n < 2 {
		return o
	}
	o.doubtful = n%4 == 3
	for range stepCount {
		o.speeds = append(o.speeds, 1<<(3*random.IntN(4)))
	}
	return o
}

func (o *order) isUsual() bool { return o.random == nil }

// next picks one of the steps that can happen, and reports false if none can.
func (o *order) next(possible [stepCount]bool) (step, bool) {
	chosen := slices.Index(possible[:], true)
	total := 0
	for i, speed := range o.speeds {
		if possible[i] {
			total += speed
			if o.random.IntN(total) < speed {
				chosen = i
			}
		}
	}
	return step(chosen), chosen >= 0
}

// pick chooses among count things that a cluster takes in no fixed order.
func (o *order) pick(count int) int {
	if o.isUsual() {
		return 0
	}
	return o.random.IntN(count)
}

func (o *order) lot() uint32 {
	if o.isUsual() {
		return 0
	}
	return o.random.Uint32()
}

// guess stands in for a fact that the cluster's state does not show. gap says what is not known.
func (o *order) guess(likely bool, gap Unjudged) bool {
	o.guesses++
	if o.contrary || o.doubtful && o.random.IntN(2) == 0 {
		o.unlikely = append(o.unlikely, gap)
		return !likely
	}
	return likely
}

// rank puts p in the scheduler's queue.
func (o *order) rank(p *pod) rank {
	obj := p.admitted
	if p.pendingPod != nil {
		obj = p.pendingPod.Object
	}
	var r rank
	if o.isUsual() || o.byPriority {
		r.class = -int64(corev1helpers.PodPriority(obj))
	}
	if o.isUsual() && object.IsDaemon(obj) {
		r.class = math.MinInt64 // it has only one node to go to
	}
	switch o.arrival {
	case smallestFirst:
		r.within = size(obj)
	case largestFirst:
		r.within = -size(obj)
	case byWorkload:
		if o.workloadRanks[p.group] == 0 {
			o.workloadRanks[p.group] = o.random.Int64()
		}
		r.within = o.workloadRanks[p.group]
	case shuffled:
		r.within = o.random.Int64()
	}
	return r
}

func size(pod *corev1.Pod) int64 {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return weigh(requests.Cpu().MilliValue(), requests.Memory().Value())
}

// weigh adds CPU to memory, at the 4Gi for each CPU that most machines have.
func weigh(milliCPU, memory int64) int64 {
	const bytesPerMilliCPU = 4 << 20
	return milliCPU + memory/bytesPerMilliCPU
}
