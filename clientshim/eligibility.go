package clientshim

import (
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/component-base/version"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-sched/berth/clientshim/internal/stream"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// fallbackReason says why the service did not decide a cycle. The values appear in metrics.
type fallbackReason string

const (
	serviceDown       fallbackReason = "service_down"
	serviceSlow       fallbackReason = "service_slow"
	serviceBehind     fallbackReason = "service_behind"
	serviceFailed     fallbackReason = "service_error"
	overruled         fallbackReason = "overruled"
	wrongRejection    fallbackReason = "wrong_refusal"
	versionSkew       fallbackReason = "version_skew"
	featureGates      fallbackReason = "feature_gates"
	thirdPartyPlugins fallbackReason = "third_party_plugins"
	extender          fallbackReason = "extender"
	notModelled       fallbackReason = "not_modelled"
	deallocation      fallbackReason = "deallocation"
	classLocked       fallbackReason = "volume_turn"
	groupPreemption   fallbackReason = "group_preemption"
	shadowMode        fallbackReason = "shadow"
)

func reasonFor(err error) fallbackReason {
	switch {
	case errors.Is(err, stream.ErrTimeout):
		return serviceSlow
	case errors.Is(err, stream.ErrBehind):
		return serviceBehind
	case errors.Is(err, stream.ErrDown):
		return serviceDown
	case status.Code(err) == codes.FailedPrecondition:
		return notModelled
	default:
		return serviceFailed
	}
}

// ineligible says why the service cannot decide pod, or "" if it may be asked.
func (s *Shim) ineligible(p *profile, pod *corev1.Pod) fallbackReason {
	hasSay := func(e fwk.Extender) bool { return (e.IsFilter() || e.IsPrioritizer()) && e.IsInterested(pod) }
	switch {
	case p.thirdPartyScorers:
		return thirdPartyPlugins
	case s.skewed():
		return versionSkew
	case s.config.features.UnhonouredFor(pod) != "":
		return featureGates
	case slices.ContainsFunc(p.framework.Extenders(), hasSay):
		return extender
	}
	return ""
}

var scheduleVersion = berthv1.ScheduleVersion(version.DefaultKubeBinaryVersion)

// skewed reports whether the connected service is of another release.
func (s *Shim) skewed() bool {
	serviceVersion := s.service.ServiceVersion()
	return serviceVersion != "" && serviceVersion != scheduleVersion
}
