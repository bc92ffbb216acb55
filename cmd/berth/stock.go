package main

import configv1 "k8s.io/kube-scheduler/config/v1"

// stockConfiguration leaves out the one rule that Berth adds by default, so that answers are kube-scheduler's.
func stockConfiguration() *configv1.KubeSchedulerConfiguration {
	plugins := &configv1.Plugins{MultiPoint: configv1.PluginSet{Disabled: []configv1.Plugin{{Name: "VolumeSafety"}}}}
	return &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{Plugins: plugins}}}
}
