package observe

import "github.com/prometheus/client_golang/prometheus"

var (
	decisionsDesc = prometheus.NewDesc("berth_observed_decisions_total",
		"Bindings and refusals of the cluster's own scheduler, by the outcome of their review.",
		[]string{"decision", "outcome"}, nil)
	parkedDesc = prometheus.NewDesc("berth_observed_parked_pods_total",
		"Refused pods that stayed pending after they fitted.", nil, nil)
	observingDesc = prometheus.NewDesc("berth_observing",
		"1 while decisions are being reviewed, else 0.", nil, nil)
)

// Describe implements prometheus.Collector.
func (r *results) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(r, descs) }

// Collect implements prometheus.Collector.
func (r *results) Collect(samples chan<- prometheus.Metric) {
	count := func(desc *prometheus.Desc, n int, labels ...string) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	summary := r.Summary()
	for _, outcome := range Outcomes {
		count(decisionsDesc, summary.Bindings[outcome], "binding", string(outcome))
		count(decisionsDesc, summary.Refusals[outcome], "refusal", string(outcome))
	}
	count(parkedDesc, summary.ParkedPods)

	var observing float64
	if r.Observing() {
		observing = 1
	}
	samples <- prometheus.MustNewConstMetric(observingDesc, prometheus.GaugeValue, observing)
}
