package report

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

// reportedKinds are written by drivers, so an edit to one shows an outcome, as does one to a status.
var reportedKinds = []string{"CSINode", "CSIStorageCapacity"}

// commands returns the kubectl commands that make a fix, or none unless there is one for each of its edits.
func commands(fix *berthv1.Suggestion) []string {
	var lines []string
	for _, edit := range fix.GetEdits() {
		object := edit.GetObject()
		target := quote(strings.ToLower(object.GetKind()) + "/" + object.GetName())
		if object.GetNamespace() != "" {
			target += " -n " + quote(object.GetNamespace())
		}
		if edit.GetDelete() {
			lines = append(lines, "kubectl delete "+target)
			continue
		}
		patch := edit.GetPatch().AsMap()
		data, err := json.Marshal(patch)
		if err != nil || len(patch) == 0 || edit.GetRecreate() || patch["status"] != nil ||
			slices.Contains(reportedKinds, object.GetKind()) {
			return nil
		}
		lines = append(lines, "kubectl patch "+target+" -p "+quote(string(data)))
	}
	return lines
}

var plainWord = regexp.MustCompile(`^[a-z0-9][a-z0-9./-]*$`)

// quote makes text one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
