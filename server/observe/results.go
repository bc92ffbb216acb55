package observe

import (
	"log/slog"
	"maps"
	"sync"
	"time"
)

// Outcome is the result of a review. Shadow mode has the same ones.
type Outcome string

// The outcomes.
const (
	// Agreed means that Berth could have decided the same.
	Agreed Outcome = "agreed"
	// Barred means that one of Berth's own rules would have refused or avoided the node.
	Barred Outcome = "barred"
	// Raced means that the decision was right in a state just before or after it.
	Raced Outcome = "raced"
	// NotModelled means that Berth cannot judge the pod.
	NotModelled Outcome = "not_modelled"
	// Unanswered means that Berth saw too little of what went before or after.
	Unanswered Outcome = "unanswered"
	// Disagreed means that Berth or the scheduler is wrong, or that their configurations differ.
	Disagreed Outcome = "disagreed"
)

// Outcomes lists them all.
var Outcomes = []Outcome{Agreed, Barred, Raced, NotModelled, Unanswered, Disagreed}

const (
	// maxFindings bounds each list of a Summary. The log has the rest.
	maxFindings = 100
	// maxSchedulerNames bounds Summary.OtherSchedulers, whose keys any pod can choose.
	maxSchedulerNames = 20
)

// Summary is all that an Observer has found.
type Summary struct {
	// KubernetesVersion is that of the kube-scheduler whose answers Berth gave.
	KubernetesVersion string `json:"kubernetesVersion"`
	// Seconds is for how long it has been in sync with the cluster.
	Seconds float64 `json:"seconds"`
	// Bindings and Refusals count the scheduler's decisions.
	Bindings map[Outcome]int `json:"bindings"`
	Refusals map[Outcome]int `json:"refusals"`
	// ParkedPods counts the refused pods that stayed pending after they fitted.
	ParkedPods int `json:"parkedPods"`
	// OtherSchedulers counts the bindings that were not reviewed, by schedulerName.
	OtherSchedulers map[string]int `json:"otherSchedulers"`

	// The first findings of each sort.
	Disagreed []Finding `json:"disagreed"`
	Barred    []Finding `json:"barred"`
	Parked    []Finding `json:"parked"`
}

// Finding is about one pod.
type Finding struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Node is the scheduler's choice, and empty if it refused the pod.
	Node      string `json:"node"`
	Objection string `json:"objection"`
	// Time is that of the decision, or since when a parked pod has fitted.
	Time time.Time `json:"time"`
}

// results collects the Summary.
type results struct {
	log *slog.Logger

	mu      sync.Mutex
	summary Summary
	// observedAt is when Seconds was last counted, and zero while the Observer is out of sync.
	observedAt time.Time
}

func newResults(log *slog.Logger) *results {
	summary := Summary{Bindings: map[Outcome]int{}, Refusals: map[Outcome]int{}, OtherSchedulers: map[string]int{}}
	for _, outcome := range Outcomes {
		summary.Bindings[outcome] = 0
		summary.Refusals[outcome] = 0
	}
	return &results{log: log, summary: summary}
}

// Summary returns what has been found so far.
func (r *results) Summary() Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.summary
	s.Bindings = maps.Clone(s.Bindings)
	s.Refusals = maps.Clone(s.Refusals)
	s.OtherSchedulers = maps.Clone(s.OtherSchedulers)
	s.Disagreed = append([]Finding{}, s.Disagreed...)
	s.Barred = append([]Finding{}, s.Barred...)
	s.Parked = append([]Finding{}, s.Parked...)
	return s
}

// Observing reports whether decisions are being reviewed.
func (r *results) Observing() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.observedAt.IsZero()
}

func (r *results) setObserving(observing bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.observedAt.IsZero() {
		r.summary.Seconds += now.Sub(r.observedAt).Seconds()
	}
	r.observedAt = time.Time{}
	if observing {
		r.observedAt = now
	}
}

func (r *results) reviewed(d *decision, outcome Outcome, objection string, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d.node == "" {
		r.summary.Refusals[outcome]++
	} else {
		r.summary.Bindings[outcome]++
	}
	if outcome == Disagreed {
		r.note(&r.summary.Disagreed, "Berth disagrees with the scheduler", d, objection, at)
	}
	if outcome == Barred {
		r.note(&r.summary.Barred, "Berth's own rules would have avoided the node", d, objection, at)
	}
}

func (r *results) parked(d *decision, objection string, since time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary.ParkedPods++
	r.note(&r.summary.Parked, "A refused pod stays pending although it fits", d, objection, since)
}

func (r *results) passOver(d *decision) {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := r.summary.OtherSchedulers
	name := d.query.Pod.SchedulerName
	if d.node != "" && (counts[name] > 0 || len(counts) < maxSchedulerNames) {
		counts[name]++
	}
}

func (r *results) note(list *[]Finding, message string, d *decision, objection string, at time.Time) {
	pod := d.query.Pod
	r.log.Warn(message, "pod", pod.String(), "chosenNode", d.node, "objection", objection)
	if len(*list) < maxFindings {
		*list = append(*list, Finding{Namespace: pod.Namespace, Name: pod.Name, Node: d.node, Objection: objection, Time: at})
	}
}
