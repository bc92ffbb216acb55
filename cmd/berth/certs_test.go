package main

import (
	"io"
	"strings"
	"testing"
)

// clientshim/test/deploy runs the command against an API server.
func TestCertsRefusesDoubtfulFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"":                              "[server client]",
		"--server a=":                   `--server is "a="`,
		"--client name":                 "key=value",
		"--client ca=reader":            `"ca" already has another use`,
		"--server a=host --client a=me": `"a" already has another use`,
	} {
		args := append([]string{"certs", "--kubeconfig", writeFile(t, ""), "--namespace", "berth", "--ca-secret", "ca"}, strings.Fields(flags)...)
		if err := execute(t.Context(), io.Discard, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", flags, err, want)
		}
	}
}
