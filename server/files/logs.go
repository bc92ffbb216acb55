package files

import (
	"bytes"
	"errors"
	"slices"
)

// kubectl cluster-info dump prints each container's log between two such lines.
const (
	logStart = "\n==== START logs for container "
	logEnd   = "==== END logs for container "
)

// withoutLogs replaces the logs in a printed dump by as many empty lines.
func withoutLogs(file passage) (passage, error) {
	var kept [][]byte
	rest := file.text
	for {
		start := bytes.Index(rest, []byte(logStart))
		if start < 0 {
			break
		}
		// A log that lacks its final newline runs into the end marker.
		container, _, _ := bytes.Cut(rest[start+len(logStart):], []byte("\n"))
		last := slices.Concat([]byte(logEnd), container)
		length := bytes.Index(rest[start:], last)
		if length < 0 {
			file.place.Line += countLines(file.text[:len(file.text)-len(rest)+start+1])
			return file, &Error{file.place, errors.New("this log has no end, so the dump was probably cut short")}
		}
		end := start + length + len(last)
		kept = append(kept, rest[:start], bytes.Repeat([]byte("\n"), countLines(rest[start:end])))
		rest = rest[end:]
	}
	if kept != nil {
		file.text = slices.Concat(append(kept, rest)...)
	}
	return file, nil
}
