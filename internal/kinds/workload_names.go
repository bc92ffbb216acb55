package kinds

import (
	"slices"
	"strings"
)

// CronJob is not in the table: Berth knows one by the Jobs that it owns.
const CronJob Kind = "CronJob"

// workloadNames has the group and the short name of pods, and of each built-in kind that makes them.
var workloadNames = []struct {
	kind         Kind
	group, short string
}{
	{Pod, "", "po"},
	{ReplicationController, "", "rc"},
	{Deployment, "apps", "deploy"},
	{ReplicaSet, "apps", "rs"},
	{StatefulSet, "apps", "sts"},
	{DaemonSet, "apps", "ds"},
	{Job, "batch", "job"},
	{CronJob, "batch", "cj"},
}

// ParseWorkloadKind reads the kind of a pod or workload as kubectl does: singular, plural or
// short, in any case, and with or without its version and group.
func ParseWorkloadKind(text string) (Kind, bool) {
	name, qualifier, _ := strings.Cut(strings.ToLower(text), ".")
	for _, known := range workloadNames {
		singular := strings.ToLower(string(known.kind))
		names := []string{singular, singular + "s", known.short}
		qualifiers := []string{"", known.group, "v1." + known.group}
		if slices.Contains(names, name) && slices.Contains(qualifiers, qualifier) {
			return known.kind, true
		}
	}
	return "", false
}

// ShortName is how kubectl lets a workload's kind be abbreviated. Other kinds are only put in lower case.
func (k Kind) ShortName() string {
	for _, known := range workloadNames {
		if known.kind == k && k != Pod {
			return known.short
		}
	}
	return strings.ToLower(string(k))
}
