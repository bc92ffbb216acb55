package deploy

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/test/testbed"
)

// scraperAccount returns the service account whose token the chart's PodMonitor sends to the scheduler.
func scraperAccount(t *testing.T) string {
	t.Helper()
	type podMonitor struct {
		Spec struct {
			Endpoints []struct {
				Authorization struct {
					Credentials corev1.SecretKeySelector `json:"credentials"`
				} `json:"authorization"`
			} `json:"podMetricsEndpoints"`
		} `json:"spec"`
	}
	objects := render(t, "monitoring: {podMonitor: true}")
	monitor := all[podMonitor](t, objects, "PodMonitor")["berth-scheduler"]
	credentials := monitor.Spec.Endpoints[0].Authorization.Credentials
	secret := all[corev1.Secret](t, objects, "Secret")[credentials.Name]
	if secret == nil || secret.Type != corev1.SecretTypeServiceAccountToken ||
		credentials.Key != corev1.ServiceAccountTokenKey {
		t.Fatalf("the PodMonitor's credentials, %+v, are not a service account's token", credentials)
	}
	return secret.Annotations[corev1.ServiceAccountNameKey]
}

// metricsURL is on the port of the pod's probes.
func (p *pod) metricsURL() string {
	action := *p.container.ReadinessProbe.HTTPGet
	action.Path = "/metrics"
	return p.url(&action)
}

// scrape reads a pod's metrics as the chart's PodMonitor would.
func (p *pod) scrape(ctx context.Context) (model.Vector, error) {
	status, text, err := send(ctx, http.MethodGet, p.metricsURL(), p.scrapeToken)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("scraping gave status %d: %s", status, text)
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
		samples, err = p.scrape(ctx)
		if err == nil && total(samples, name, labelPairs...) == 0 {
			return fmt.Errorf("%s %q is zero (see %s)", name, labelPairs, p.Log)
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
