package server

import (
	"fmt"
	"os"
	"strconv"

	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/schedulerconfig"
	"github.com/berth-sched/berth/server/internal/rpc"
)

// ReadConfiguration reads a KubeSchedulerConfiguration from a file.
func ReadConfiguration(path string) (*configv1.KubeSchedulerConfiguration, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := schedulerconfig.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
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

// modelledProfile is findProfile for callers that cannot know what the profile's
// third-party plugins would say.
func modelledProfile(profiles map[string]*engine.Profile, name string) (*engine.Profile, error) {
	profile, err := rpc.FindProfile(profiles, name)
	if err != nil {
		return nil, err
	}
	if foreign := profile.Foreign(); len(foreign) > 0 {
		return nil, rpc.NotModelled.Errorf("profile %q uses plugins that Berth does not model: %q", profile.Name, foreign)
	}
	return profile, nil
}
