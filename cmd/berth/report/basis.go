package report

import (
	"strings"

	"github.com/berth-sched/berth/internal/prose"
)

// basis says, in brackets, whose answer this is. An older service names no version.
func basis(kubernetesVersion string, profiles ...string) string {
	var parts []string
	if len(profiles) > 0 {
		parts = append(parts, "profile "+strings.Join(profiles, ", "))
	}
	if kubernetesVersion != "" {
		parts = append(parts, "Kubernetes "+kubernetesVersion)
	}
	return prose.If(len(parts) > 0, " ("+strings.Join(parts, ", ")+")")
}
