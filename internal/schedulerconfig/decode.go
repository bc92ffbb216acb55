// Package schedulerconfig reads a KubeSchedulerConfiguration, the same way for
// the service and the shim.
package schedulerconfig

import (
	"errors"
	"fmt"

	configv1 "k8s.io/kube-scheduler/config/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/yamltext"
)

// Kind is the only kind that Decode accepts.
var Kind = configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration")

// Decode reads YAML or JSON. Like kube-scheduler, it refuses unknown and repeated fields.
func Decode(data []byte) (*configv1.KubeSchedulerConfiguration, error) {
	var aliases yamltext.AliasBudget
	if err := aliases.Spend(data); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return nil, err
	}
	var config configv1.KubeSchedulerConfiguration
	unknown, err := strictjson.UnmarshalStrict(data, &config)
	if err != nil {
		return nil, err
	}
	if config.GroupVersionKind() != Kind {
		return nil, fmt.Errorf("found kind %q of apiVersion %q; want %s of %s",
			config.Kind, config.APIVersion, Kind.Kind, Kind.GroupVersion())
	}
	if len(unknown) > 0 {
		return nil, errors.Join(unknown...)
	}
	return &config, nil
}
