// Package berthv1 is Berth's gRPC API.
package berthv1

// scheduleRevision rises whenever the meaning of the Schedule stream's messages changes.
const scheduleRevision = "3"

// ScheduleVersion is what both ends of a Schedule stream must agree on, for a Kubernetes minor version.
func ScheduleVersion(kubernetesVersion string) string {
	return kubernetesVersion + "/" + scheduleRevision
}
