package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/berth-sched/berth/cmd/berth/ui"
	berthv1 "github.com/berth-sched/berth/proto/berth/v1"
)

func TestUIRefusesToLeaveLoopback(t *testing.T) {
	var output strings.Builder
	err := execute(t.Context(), &output, "ui", "--from", exampleCluster, "--listen", "0.0.0.0:0", "--insecure")
	if err == nil || !strings.Contains(err.Error(), "not on loopback") || strings.Contains(output.String(), "token=") {
		t.Errorf("got error %v after %q", err, &output)
	}
}

func TestReadForm(t *testing.T) {
	for form, text := range map[ui.Form]string{
		{Drain: " n1, node/n2 ", Remove: "zone in (a, b)"}: `drain_nodes: ["n1", "n2"] remove_selector: "zone in (a, b)"`,
		{AddNodes: "2", Like: "n1", Pending: "false"}:      `copies {like: "n1" count: 2} pending: false`,
		{AddNodes: "auto", Like: "n1, n2"}:                 `copies [{like: "n1" auto: true}, {like: "n2" auto: true}]`,
		{AddNodes: "1", Like: exampleCluster}:              `copies {like: "` + exampleCluster + `" count: 1}`, // not opened
		{Replicas: "0"}:                                    `replicas: 0`,
		{Replicas: "max"}:                                  `max_replicas: true`,
		{Search: "remove-each=zone"}:                       `remove_each: "zone"`,
	} {
		want := &berthv1.SimulateRequest{}
		if err := prototext.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		got, err := readForm(form, "default")
		if diff := cmp.Diff(want, got.Request, protocmp.Transform()); err != nil || diff != "" {
			t.Errorf("%+v: error %v (-want +got):\n%s", form, err, diff)
		}
	}
}

func TestReadFormNamesWhatIsWrong(t *testing.T) {
	for form, want := range map[ui.Form]string{
		{Drain: " "}:                                "say what to try",
		{Replicas: "-1"}:                            `Replicas: want a number from 0 up, or max, and not "-1"`,
		{AddNodes: "many", Like: "n1"}:              `Add nodes: want a number from 0 up, or auto, and not "many"`,
		{AddNodes: "1"}:                             `"Add nodes" and "Like" go together`,
		{Search: "grow"}:                            `"grow" is not a search`,
		{Manifests: "# none\nkind: [Pod\n"}:         "line ",
		{Manifests: "apiVersion: v1\nkind: Secret"}: "found no pod",
	} {
		if _, err := readForm(form, "default"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%+v: got error %v, want %q", form, err, want)
		}
	}
}

func TestPastedManifestsAreReadAsFilesAre(t *testing.T) {
	const pasted = "\ufeffapiVersion: v1\r\nkind: Pod\r\nmetadata: {name: a}\r\nspec: {containers: [{name: a, image: a}]}\r\n" +
		"---\r\napiVersion: example.com/v1\r\nkind: Widget\r\n"
	got, err := readForm(ui.Form{Manifests: pasted}, "shop")
	manifests := got.Request.GetManifests()
	if err != nil || len(manifests.GetObjects()) != 1 || manifests.GetNamespace() != "shop" {
		t.Errorf("got %v, %v; want one pod in shop", manifests, err)
	}
	if want := []string{"skipped objects of the kinds Widget"}; !cmp.Equal(got.Warnings, want) {
		t.Errorf("got the warnings %q, want %q", got.Warnings, want)
	}
}
