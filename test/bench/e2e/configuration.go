package main

import (
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

func encodeConfiguration(cfg *config.KubeSchedulerConfiguration) ([]byte, error) {
	return runtime.Encode(scheme.Codecs.LegacyCodec(configv1.SchemeGroupVersion), cfg)
}

// addWriters gives the no-rules scheduler the plugins that evict or allocate, with the least search that
// they allow: without scores a cycle takes the first node that fits, and preemption stops at its first candidate.
func addWriters(cfg *config.KubeSchedulerConfiguration, writers []string) {
	profile := &cfg.Profiles[0]
	all := []config.Plugin{{Name: "*"}}
	profile.Plugins.PreScore.Disabled = all
	profile.Plugins.Score.Disabled = all
	for _, name := range writers {
		profile.Plugins.MultiPoint.Enabled = append(profile.Plugins.MultiPoint.Enabled, config.Plugin{Name: name})
		if name == names.DefaultPreemption {
			args := &config.DefaultPreemptionArgs{MinCandidateNodesAbsolute: 1}
			profile.PluginConfig = append(profile.PluginConfig, config.PluginConfig{Name: name, Args: args})
		}
	}
	// More workers would each try a node before the first has an answer.
	cfg.Parallelism = 1
}
