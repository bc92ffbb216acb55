package deploy

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/berth-sched/berth/test/testbed"
)

// scrape reads a pod's metrics as the chart's PodMonitor would.
func (p *pod) scrape(ctx context.Context) (model.Vector, error) {
	action := *p.container.ReadinessProbe.HTTPGet
	action.Path = "/metrics"
	text, err := p.get(ctx, &action)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	var samples model.Vector
	for _, family := range families {
		some, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return nil, err
		}
		samples = append(samples, some...)
	}
	return samples, nil
}

// awaitMetric returns the pod's metrics once total finds more than zero in them.
func (p *pod) awaitMetric(t *testing.T, name string, labelPairs ...string) (samples model.Vector) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		if samples, err = p.scrape(ctx); err == nil && total(samples, name, labelPairs...) == 0 {
			err = fmt.Errorf("%s %q is zero (see %s)", name, labelPairs, p.Log)
		}
		return err
	}))
	return samples
}

// total adds up a metric's samples that have each label and value.
func total(samples model.Vector, name string, labelPairs ...string) (sum float64) {
	labelPairs = append([]string{model.MetricNameLabel, name}, labelPairs...)
	for _, sample := range samples {
		matches := true
		for i := 0; i < len(labelPairs); i += 2 {
			matches = matches && string(sample.Metric[model.LabelName(labelPairs[i])]) == labelPairs[i+1]
		}
		if matches {
			sum += float64(sample.Value)
		}
	}
	return sum
}
