// Package shimmetrics holds the shim's metrics, which kube-scheduler serves with its own.
package shimmetrics

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

const prefix = "berth_shim"

// The metrics. No label takes its value from an object.
var (
	Cycles = counter("cycles_total",
		"Scheduling cycles, by who decided and, for the standby, why. "+
			"The decider is none for a pod that was told to wait.", "decider", "reason")
	Preemptions = counter("preemptions_total",
		"Cycles that nominated a node for their pod, by who chose the victims.", "decider")
	Overruled = counter("overruled_total",
		"Nodes chosen by the service that the scheduler's own view refused, by the refusing plugin.", "rule")
	WakeUps = counter("wakeups_total", "Refused pods sent back to the queue, by cause.", "cause")
	Audits  = counter("refusal_audits_total", "Refusals that the standby checked again, by outcome.", "outcome")
	Reviews = counter("shadow_reviews_total",
		"Decisions of kube-scheduler that the service was asked about in shadow mode, by outcome.", "outcome")

	Ahead = counter("answers_ahead_total",
		"Answers that the service gave before their cycle, by whether they were used or dropped.", "outcome")

	RoundTrip   = histogram("round_trip_seconds", "Time from sending a call to the service until its answer.")
	BarrierWait = histogram("barrier_wait_seconds", "Time that calls with a barrier waited for the service's watch.")

	Connected = gauge("connected", "1 while a stream to a service is open, else 0.")
	Parked    = gauge("parked_pods", "Refused pods that wait for an event.")
)

// Register makes the metrics count. It may be called more than once.
var Register = sync.OnceFunc(func() {
	legacyregistry.MustRegister(
		Cycles, Preemptions, Overruled, WakeUps, Audits, Reviews, Ahead, RoundTrip, BarrierWait, Connected, Parked)
})

func counter(name, help string, labels ...string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{Subsystem: prefix, Name: name, Help: help}, labels)
}

func histogram(name, help string) *metrics.Histogram {
	buckets := metrics.ExponentialBuckets(25e-6, 2, 17)
	return metrics.NewHistogram(&metrics.HistogramOpts{Subsystem: prefix, Name: name, Help: help, Buckets: buckets})
}

func gauge(name, help string) *metrics.Gauge {
	return metrics.NewGauge(&metrics.GaugeOpts{Subsystem: prefix, Name: name, Help: help})
}
