package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine"
)

// ReadConfiguration reads a KubeSchedulerConfiguration in YAML or JSON. Like
// kube-scheduler, it refuses unknown and repeated fields.
func ReadConfiguration(path string) (*configv1.KubeSchedulerConfiguration, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := decodeConfiguration(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func decodeConfiguration(data []byte) (*configv1.KubeSchedulerConfiguration, error) {
	data, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return nil, err
	}
	var config configv1.KubeSchedulerConfiguration
	unknown, err := strictjson.UnmarshalStrict(data, &config)
	if err != nil {
		return nil, err
	}
	if want := configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration"); config.GroupVersionKind() != want {
		return nil, fmt.Errorf("found kind %q of apiVersion %q; want %s of %s", config.Kind, config.APIVersion, want.Kind, want.GroupVersion())
	}
	if len(unknown) > 0 {
		return nil, errors.Join(unknown...)
	}
	return &config, nil
}

// ProfileOptionsFromEnv reads KUBE_MAX_PD_VOLS. As in kube-scheduler, a value
// that is not a positive number is ignored; the error says so.
func ProfileOptionsFromEnv() (engine.ProfileOptions, error) {
	value := os.Getenv("KUBE_MAX_PD_VOLS")
	if value == "" {
		return engine.ProfileOptions{}, nil
	}
	limit, err := strconv.Atoi(value)
	if err != nil || limit <= 0 {
		return engine.ProfileOptions{}, fmt.Errorf("KUBE_MAX_PD_VOLS is %q, not a positive number", value)
	}
	return engine.ProfileOptions{MaxPDVolumes: limit}, nil
}

// findProfile returns the named profile, if the engine can answer for all of it.
func findProfile(profiles map[string]*engine.Profile, name string) (*engine.Profile, error) {
	name = cmp.Or(name, corev1.DefaultSchedulerName)
	profile, ok := profiles[name]
	if !ok {
		return nil, reasonProfileNotFound.errorf("profile %q not found; the configuration has %q", name, slices.Sorted(maps.Keys(profiles)))
	}
	return profile, nil
}

// modelledProfile is findProfile for callers that cannot know what the profile's
// third-party plugins would say.
func modelledProfile(profiles map[string]*engine.Profile, name string) (*engine.Profile, error) {
	profile, err := findProfile(profiles, name)
	if err != nil {
		return nil, err
	}
	if foreign := profile.Foreign(); len(foreign) > 0 {
		return nil, reasonNotModelled.errorf("profile %q uses plugins that Berth does not model: %q", profile.Name, foreign)
	}
	return profile, nil
}
