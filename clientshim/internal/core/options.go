// Package core sets up kube-scheduler's core.
package core

import (
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

// Options are those for scheduler.New that follow from a configuration, then more.
func Options(settings *config.KubeSchedulerConfiguration, plugins frameworkruntime.Registry, more ...scheduler.Option) []scheduler.Option {
	return append([]scheduler.Option{
		scheduler.WithFrameworkOutOfTreeRegistry(plugins),
		scheduler.WithProfiles(settings.Profiles...),
		scheduler.WithExtenders(settings.Extenders...),
		scheduler.WithParallelism(settings.Parallelism),
		scheduler.WithPercentageOfNodesToScore(settings.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(settings.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(settings.PodMaxBackoffSeconds),
	}, more...)
}
