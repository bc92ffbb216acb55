// Package prose has the helpers that explanations and reports build sentences with.
package prose

import (
	"fmt"
	"strings"
)

// List writes "a, b and c", and cuts a longer list short.
func List(items []string) string {
	const shown = 3
	switch last := len(items) - 1; {
	case last < 1:
		return strings.Join(items, "")
	case last < shown:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	default:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown-1], ", "), len(items)-shown+1)
	}
}

// If returns text if the condition holds, else "".
func If(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
