package stream

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/internal/deviceproto"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
	"github.com/berth-sched/berth/server/internal/rpc"
)

func (s *session) apply(change *berthv1.Change) error {
	switch kind := change.GetKind().(type) {
	case *berthv1.Change_Assume:
		return rpc.Within("changes.assume", s.assume(kind.Assume))
	case *berthv1.Change_Forget:
		s.scheduler.Forget(types.UID(kind.Forget))
		return nil
	case *berthv1.Change_Nominate:
		return rpc.Within("changes.nominate", s.nominate(kind.Nominate))
	default:
		return rpc.Invalid("changes", "each needs one of assume, forget and nominate")
	}
}

func (s *session) assume(assumption *berthv1.Assumption) error {
	if uid := assumption.GetUid(); uid != "" {
		return s.scheduler.Confirm(types.UID(uid))
	}
	pod, err := s.reportedPod(assumption.GetPod())
	if err != nil {
		return err
	}
	if assumption.GetNode() == "" {
		return rpc.Invalid("node", "is required")
	}
	devices, err := deviceproto.Decode(assumption.GetDevices())
	if err != nil {
		return rpc.Invalid("devices", "%v", err)
	}
	volumes := planFromProto(assumption.GetVolumes())
	if assumption.GetTrial() {
		s.scheduler.Try(pod, assumption.GetNode(), volumes, devices...)
	} else {
		s.scheduler.Assume(pod, assumption.GetNode(), volumes, devices...)
	}
	return nil
}

func (s *session) nominate(nomination *berthv1.Nomination) error {
	pod, err := s.reportedPod(nomination.GetPod())
	if err != nil {
		return err
	}
	s.scheduler.Nominate(pod, nomination.GetNode())
	return nil
}

// reportedPod reads a pod as the watch would. The API server has accepted it, so it is
// held to no limit and not validated: it takes up room whatever it says.
func (s *session) reportedPod(pod *berthv1.Pod) (*engine.PendingPod, error) {
	if pod.GetEncoded() == nil {
		return rpc.PendingPod(s.server.engine, pod, "pod")
	}
	decoded := &corev1.Pod{}
	if err := decoded.Unmarshal(pod.GetEncoded()); err != nil {
		return nil, rpc.Invalid("pod.encoded", "%v", err)
	}
	return engine.NewPendingPod(decoded), nil
}

func planToProto(plans []engine.ClaimPlan) *berthv1.VolumePlan {
	if len(plans) == 0 {
		return nil
	}
	out := &berthv1.VolumePlan{}
	for _, p := range plans {
		out.Claims = append(out.Claims, &berthv1.ClaimPlan{
			Claim: p.Claim, ClaimUid: string(p.ClaimUID), ClaimVersion: p.ClaimVersion,
			Volume: p.Volume, VolumeVersion: p.VolumeVersion,
		})
	}
	return out
}

func planFromProto(plan *berthv1.VolumePlan) []engine.ClaimPlan {
	var out []engine.ClaimPlan
	for _, p := range plan.GetClaims() {
		out = append(out, engine.ClaimPlan{
			Claim: p.GetClaim(), ClaimUID: types.UID(p.GetClaimUid()), ClaimVersion: p.GetClaimVersion(),
			Volume: p.GetVolume(), VolumeVersion: p.GetVolumeVersion(),
		})
	}
	return out
}
