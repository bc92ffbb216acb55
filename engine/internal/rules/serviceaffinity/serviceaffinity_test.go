package serviceaffinity

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/engine/internal/rule"
)

// What the rule decides is tested by the scenarios in server/testdata/scenarios.
func TestBadArgumentsNameTheField(t *testing.T) {
	for args, want := range map[string]string{
		`{"affinityLabels": ["hall", "rack=r1"]}`: "affinityLabels[1]",
		`{"antiAffinityLabelsPreference": [""]}`:  "antiAffinityLabelsPreference[0]",
		`{"labels": ["hall"]}`:                    `unknown field "labels"`,
	} {
		if _, err := New(rule.Config{Args: []byte(args)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", args, err, want)
		}
	}
}
