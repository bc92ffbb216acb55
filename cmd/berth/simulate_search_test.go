package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSearches(t *testing.T) {
	const cluster = `
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: a}}, status: {allocatable: {cpu: 4, pods: 3}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {pool: c}}, status: {allocatable: {cpu: 1, pods: 1}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: n1, containers: [{name: c, resources: {requests: {cpu: 2}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: q}, spec: {nodeName: n2, containers: [{name: c}]}}
`
	from := writeFile(t, cluster)
	sources := []string{"--from " + from, "--server " + startService(t, "--from", from).Address}
	large := strings.Replace(emptyNode, "n1", "large", 1)
	model := writeFile(t, large)
	models := writeFile(t, large+strings.Replace(strings.Replace(emptyNode, "n1", "huge", 1), "110", "500", 1))
	tooLarge := strings.Replace(web, "{name: c}", "{name: c, resources: {requests: {cpu: 5}}}", 1)
	for _, c := range []struct {
		manifests, args string
		status          int
		says            []string
	}{
		{web, "-f - --replicas 9 --add-nodes auto --like n2 --like n1", 0, []string{"Fits with 3 more nodes.", "no mix of fewer"}},
		{web, "-f - --replicas 9 --add-nodes auto --like " + model + " -o json", 0, []string{`"large-copy-1"`, `"found": true`}},
		{web, "-f - --replicas 400 --add-nodes auto --like " + models, 0, []string{"Added 1 node: huge-copy-1."}},
		{web, "-f - --replicas 9 --add-nodes 1 --like n1 --add-nodes 3 --like n2", 3, []string{"Placed 8 of 9", "Added 4 nodes"}},
		{web, "-f - --replicas 9 --add-nodes 1 --like n1 --add-nodes auto --like n2", 0, []string{"Fits with 4 more nodes."}},
		{tooLarge, "-f - --add-nodes auto --like n2", 3, []string{"No number of these nodes", "n2-copy-1 lacks 4 CPU"}},
		{web, "-f - --replicas max", 0, []string{"2 replicas fit.", "What stops one more: pod default/web-3"}},
		{tooLarge, "-f - --replicas max", 3, []string{"No replica fits."}},
		{web + database, "-f - --replicas max", 4, []string{"2 replicas fit, as far as could be judged."}},
		{"", "--drain-each node", 3, []string{"1 of 2 cannot be drained.", "blocked  pod default/p:", "safe"}},
		{"", "--remove-each pool -o markdown", 3, []string{"### Berth: 1 of 2 cannot be removed\n", "| `c` | 1 | 1 | 0 | `safe` |"}},
		{"", "--drain-each pool --add-nodes 1 --like n1", 0, []string{"Any one can be drained."}},
		{"", "--shrink", 0, []string{"1 of 2 nodes can go.", "default/q  from n2  to n1", "Must stay:\n  n1"}},
		{"", "--shrink --drain n2", 3, []string{"No node can go."}},

		{"", "--shrink --drain-each node", 1, []string{"not --drain-each and --shrink"}},
		{"", "--drain-each=", 1, []string{"need a label's key"}},
		{"", "--drain-each rack", 1, []string{`label "rack"`}},
		{"", "--add-nodes 1 --like n1 --like n2", 1, []string{"one --like for each"}},
		{"", "--add-nodes many --like n1", 1, []string{"or auto"}},
		{"", "--add-nodes 1 --like " + models, 1, []string{"holds 2 nodes"}},
		{"", "--add-nodes 1 --like " + writeFile(t, web), 1, []string{"holds no Node"}},
		{web, "-f - --replicas most", 1, []string{"or max"}},
	} {
		var reports []string
		for _, source := range sources {
			args := source + " " + c.args
			got := berth(t, c.manifests, strings.Fields("simulate "+args)...)
			reports = append(reports, got.stdout)
			for _, want := range c.says {
				if got.status != c.status || !strings.Contains(got.stdout+got.stderr, want) {
					t.Errorf("%s: got status %d and\n%s\nwant %d and %q", args, got.status, got.stdout+got.stderr, c.status, want)
				}
			}
		}
		if diff := cmp.Diff(reports[0], reports[1]); diff != "" {
			t.Errorf("%s (-files +service):\n%s", c.args, diff)
		}
	}
}
