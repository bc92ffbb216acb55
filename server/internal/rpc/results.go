package rpc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/engine"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// Rejections converts the engine's. Their reasons may quote an object, so they are made valid UTF-8.
func Rejections(rejections []engine.Rejection) []*berthv1.Rejection {
	out := make([]*berthv1.Rejection, len(rejections))
	for i, r := range rejections {
		code := berthv1.Code_CODE_UNSCHEDULABLE
		if r.Code == engine.Unresolvable {
			code = berthv1.Code_CODE_UNRESOLVABLE
		}
		out[i] = &berthv1.Rejection{Rule: r.Rule, Code: code, Count: int32(r.Count), Nodes: r.Nodes}
		for _, reason := range r.Reasons {
			out[i].Reasons = append(out[i].Reasons, Text(reason))
		}
	}
	return out
}

// Text makes text fit for a protobuf string. An object's own strings need not be valid UTF-8.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// FindProfile returns the named profile. An empty name is that of the default scheduler.
func FindProfile(profiles map[string]*engine.Profile, name string) (*engine.Profile, error) {
	name = cmp.Or(name, corev1.DefaultSchedulerName)
	profile, ok := profiles[name]
	if !ok {
		return nil, ProfileNotFound.Errorf("profile %q not found; the configuration has %q",
			name, slices.Sorted(maps.Keys(profiles)))
	}
	return profile, nil
}
