package report

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func TestCommands(t *testing.T) {
	const web = `"object": {"kind": "Deployment", "namespace": "shop", "name": "web"}`
	for edits, want := range map[string][]string{
		`{` + web + `, "patch": {"a": "it's"}}, {"object": {"kind": "Pod", "name": "a; b"}, "delete": true}`: {
			`kubectl patch deployment/web -n shop -p '{"a":"it'\''s"}'`, `kubectl delete 'pod/a; b'`,
		},
		`{` + web + `, "patch": {"a": 1}, "recreate": true}`:                 nil,
		`{` + web + `, "delete": true}, {` + web + `, "create": {"a": 1}}`:   nil,
		`{"object": {"kind": "Node", "name": "a"}, "patch": {"status": {}}}`: nil,
	} {
		fix := &berthv1.Suggestion{}
		if err := protojson.Unmarshal([]byte(`{"edits": [`+edits+`]}`), fix); err != nil {
			t.Fatal(err)
		}
		if got := commands(fix); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", edits, got, want)
		}
	}
}
