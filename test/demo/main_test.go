package main

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDemo(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out := visitor{t: t, interrupt: interrupt}
	if err := run(ctx, options{examples: "../../examples/demo", stay: true}, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{
		`web-\d +n1 +zone-a`, `web-\d +n2 +zone-b`, `web-\d +n3 +zone-c`,
		`db-\d +n1 +zone-a +n1-ssd\d`, `db-\d +n2 +zone-b +n2-ssd0`,
		`db-3 stays pending. 0/3 nodes are available`,
		`didn't find available persistent volumes to bind`,
		`didn't match pod anti-affinity rules`,
		`db-3 +n4 +zone-c +n4-ssd0`,
		`service decided [1-9]\d* scheduling cycles, and the standby 0`,
		`claim db-3 pins the pod to n4, which lacks 500m CPU`,
		`request to 3 CPU\n`, // db-3 is pinned too, so moving it is no answer
		`inference-b has a GPU of n2`,
		`trainer stays pending. 0/4 nodes are available:\s+4 cannot allocate all claims`,
		`(?s)berth explain trainer.*inference-a`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("the output lacks %q:\n%s", want, &out)
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v behind (error %v)", left, err)
	}
}

func TestDemoNamesAMissingExample(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), options{examples: t.TempDir()}, &out)
	if err == nil || !strings.Contains(err.Error(), "cluster.yaml") || out.Len() > 0 {
		t.Errorf("got error %v after the output %q, want an early error that names cluster.yaml", err, &out)
	}
}
