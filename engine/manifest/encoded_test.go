package manifest_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/randfill"

	"github.com/berth-sched/berth/engine"
	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/kinds"
)

func encode(t testing.TB, obj kinds.Object) []byte {
	t.Helper()
	data, err := obj.(interface{ Marshal() ([]byte, error) }).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestBothEncodingsGiveTheSameObject(t *testing.T) {
	for _, c := range defaults {
		want, _, err := manifest.Decode(object(t, c.kind, c.given))
		if err != nil {
			t.Fatal(err)
		}
		got, err := manifest.DecodeEncoded(c.kind, encode(t, want))
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		want.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", c.name, diff)
		}
	}
}

func TestDecodeEncodedRefusals(t *testing.T) {
	data := encode(t, undefaulted(t, kinds.Pod, requests("cpu: -1")))
	if _, err := manifest.DecodeEncoded(kinds.Pod, data); !slices.Equal(faultPaths(err), []string{"spec.containers[0].resources.requests[cpu]"}) {
		t.Errorf("negative request: %v", err)
	}
	if _, err := manifest.DecodeEncoded(kinds.Pod, data[:len(data)-1]); err == nil {
		t.Error("a truncated pod was accepted")
	}
	if _, err := manifest.DecodeEncoded("Secret", nil); !errors.Is(err, manifest.ErrUnwatchedKind) {
		t.Errorf("Secret: %v", err)
	}
}

// Every field of every kind is filled, and each quantity in turn made oversized.
func TestEveryQuantityIsGuarded(t *testing.T) {
	harmless, oversized := []byte("123456789"), []byte("1e-001000")
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(string(harmless)) },
		func(*metav1.FieldsV1, randfill.Continue) {},
		func(*runtime.RawExtension, randfill.Continue) {},
	)
	quantities := 0
	for _, info := range kinds.All {
		obj := info.New()
		filler.Fill(obj)
		data := encode(t, obj)
		for at := range data {
			if !bytes.HasPrefix(data[at:], harmless) {
				continue
			}
			quantities++
			spoilt := slices.Concat(data[:at], oversized, data[at+len(harmless):])
			if _, err := manifest.DecodeEncoded(info.Kind, spoilt); err == nil || !strings.Contains(err.Error(), "in its exponent") {
				t.Errorf("%s, quantity at byte %d: %.200v", info.Kind, at, err)
			}
		}
	}
	if quantities < 50 {
		t.Errorf("only %d quantities were tried", quantities)
	}
}

func FuzzDecodeEncoded(f *testing.F) {
	for _, c := range defaults {
		f.Add(string(c.kind), encode(f, undefaulted(f, c.kind, c.want)))
	}
	f.Fuzz(func(t *testing.T, kind string, data []byte) {
		obj, err := manifest.DecodeEncoded(kinds.Kind(kind), data)
		if err != nil {
			return
		}
		if record := engine.NewRecord(obj); string(record.Kind()) != kind {
			t.Errorf("a %s became a %s", kind, record.Kind())
		}
	})
}
