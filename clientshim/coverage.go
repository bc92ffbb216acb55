package clientshim

import (
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-sched/berth/clientshim/internal/link"
)

// reason says why the service did not decide a cycle. The values appear in metrics.
type reason string

const (
	serviceDown    reason = "service_down"
	serviceSlow    reason = "service_slow"
	serviceBehind  reason = "service_behind"
	serviceFailed  reason = "service_error"
	overruled      reason = "overruled"
	wrongRefusal   reason = "wrong_refusal"
	versionSkew    reason = "version_skew"
	featureGates   reason = "feature_gates"
	foreignPlugins reason = "third_party_plugins"
	extender       reason = "extender"
	notModelled    reason = "not_modelled"
	volumeTurn     reason = "volume_turn"
	shadowMode     reason = "shadow"
)

func reasonFor(err error) reason {
	switch {
	case errors.Is(err, link.ErrTimeout):
		return serviceSlow
	case errors.Is(err, link.ErrBehind):
		return serviceBehind
	case errors.Is(err, link.ErrDown):
		return serviceDown
	case status.Code(err) == codes.FailedPrecondition:
		return notModelled
	default:
		return serviceFailed
	}
}

// coverage knows which of a profile's cycles the service can decide.
type coverage struct {
	handle fwk.Handle
	// survey can only run once the profile's framework is whole.
	survey func() survey
}

type survey struct {
	// bypass is set if the service can decide no cycle at all.
	bypass reason
	// preempts says that DefaultPreemption runs after a refusal, and
	// otherPostFilters that something runs which may want every node's status.
	preempts, otherPostFilters bool
}

func newCoverage(ctx context.Context, handle fwk.Handle) coverage {
	return coverage{handle, sync.OnceValue(func() survey { return surveyProfile(klog.FromContext(ctx), handle) })}
}

func surveyProfile(logger klog.Logger, handle fwk.Handle) (s survey) {
	whole, ok := handle.(framework.Framework)
	if !ok {
		return survey{bypass: foreignPlugins}
	}
	plugins := whole.ListPlugins()
	known := slices.Concat(modelledFilters, modelledScorers, []string{Name, names.DynamicResources, names.DefaultPreemption})
	foreign := func(sets ...config.PluginSet) (list []config.Plugin) {
		for _, set := range sets {
			list = append(list, without(set.Enabled, known...)...)
		}
		return list
	}
	s.preempts = slices.Contains(plugins.PostFilter.Enabled, config.Plugin{Name: names.DefaultPreemption})
	s.otherPostFilters = len(foreign(plugins.PostFilter)) > 0

	const bypassed = "kube-scheduler's own plugins will decide every pod of this profile, without the Berth service"
	if !hasDefaultFeatures() {
		s.bypass = featureGates
		logger.Error(nil, bypassed, "profile", handle.ProfileName(), "cause", "scheduling feature gates differ from the defaults")
	} else if others := foreign(plugins.PreFilter, plugins.Filter, plugins.Score); len(others) > 0 {
		s.bypass = foreignPlugins
		logger.Error(nil, bypassed, "profile", handle.ProfileName(), "cause", "third-party plugins filter or score", "plugins", others)
	}
	return s
}

// hasDefaultFeatures compares with this release's defaults, not an emulated one's.
func hasDefaultFeatures() bool {
	defaults := utilfeature.DefaultMutableFeatureGate.DeepCopyAndReset()
	return defaults.SetEmulationVersion(utilversion.MustParse(version.DefaultKubeBinaryVersion)) == nil &&
		feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate) == feature.NewSchedulerFeaturesFromGates(defaults)
}

// skewed reports whether the connected service matches another Kubernetes version.
func skewed(service *link.Link) bool {
	_, serviceVersion := service.Status()
	return serviceVersion != "" && serviceVersion != version.DefaultKubeBinaryVersion
}

// gap says why the service cannot decide pod, or "" if it can. To narrow such a
// cycle to one node would be wrong: if another plugin refused that node, the pod
// would be called unschedulable, and might evict others.
func (c coverage) gap(pod *corev1.Pod, service *link.Link) reason {
	if bypass := c.survey().bypass; bypass != "" {
		return bypass
	}
	if skewed(service) {
		return versionSkew
	}
	if len(pod.Spec.ResourceClaims) > 0 || c.wantsDevices(pod) {
		return notModelled
	}
	if slices.ContainsFunc(c.handle.Extenders(), func(e fwk.Extender) bool { return (e.IsFilter() || e.IsPrioritizer()) && e.IsInterested(pod) }) {
		return extender
	}
	return ""
}

// wantsDevices reports whether pod requests a resource that a DeviceClass backs.
func (c coverage) wantsDevices(pod *corev1.Pod) bool {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name := range containers[i].Resources.Requests {
				if name != corev1.ResourceCPU && name != corev1.ResourceMemory && c.handle.SharedDRAManager().DeviceClassResolver().GetDeviceClass(name) != nil {
					return true
				}
			}
		}
	}
	return false
}
