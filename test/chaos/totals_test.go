package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// totals count what a run has done, under names that read as a report's lines.
type totals map[string]int64

const allFaults = "faults"

// addParts counts a whole, and each of its parts.
func (t totals) addParts(whole string, parts map[string]int64) {
	for part, count := range parts {
		t[whole] += count
		t[whole+": "+part] += count
	}
}

func (t totals) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%9d %s\n", t[name], name)
	}
	return text.String()
}

func (t totals) save(path string) error {
	content, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

func (t totals) addSaved(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var saved totals
	err = json.Unmarshal(content, &saved)
	for name, count := range saved {
		t[name] += count
	}
	return err
}
