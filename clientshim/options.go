package clientshim

import (
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
)

// SchedulerOptions are those for scheduler.New that follow from a configuration, then more.
func SchedulerOptions(
	settings *config.KubeSchedulerConfiguration, plugins frameworkruntime.Registry, more ...scheduler.Option,
) []scheduler.Option {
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
