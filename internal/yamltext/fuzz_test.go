package yamltext

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// FuzzFromJSON checks that what is written reads back as the same value, and that broken JSON is refused.
func FuzzFromJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, null, true, {"b": [], "c": {}}, [["on"]]], "<<": {"500m": "a: b"}}`,
		`{"` + strings.Repeat("k", maxSimpleKey+1) + `": [{"\u2028": "\ud83d\ude00"}]}`,
		`[{"a": 1]`, `"1Gi"`, `{"a"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		written, err := FromJSON(data)
		var want, got any
		if json.NewDecoder(strings.NewReader(string(data))).Decode(new(json.RawMessage)) != nil && err == nil {
			t.Fatalf("broken JSON is written as %q", written)
		}
		if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &want) != nil {
			return // with repeated keys, invalid UTF-8 or a number beyond a float, it has no one value
		}
		if err != nil {
			t.Fatal(err)
		}
		back, err := yaml.YAMLToJSON(written)
		if err == nil {
			err = json.Unmarshal(back, &got)
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("written as %q: %v (-want +got):\n%s", written, err, diff)
		}
	})
}

// FuzzAliasBudget checks that a document expands no further than it was charged for.
func FuzzAliasBudget(f *testing.F) {
	long := strings.Repeat("x", 200)
	f.Add("a: &a " + long + "\nb: [" + strings.Repeat("*a,", 50) + "]")
	f.Add("a: &a-1 {k: " + long + "}\nb: &b [{<<: *a-1}, *a-1]\nc: [*b, *b, *b, *b, *b, *b, *b]")
	f.Add("run: make &x && rm *y")
	f.Fuzz(func(t *testing.T, document string) {
		var budget AliasBudget
		if budget.Spend([]byte(document)) != nil {
			return
		}
		expanded, _ := yaml.YAMLToJSON([]byte(document))
		const mostPerByte = 16 // as "?" becomes {"":null}, or 1e20 all its digits
		if limit := mostPerByte * (int64(len(document)) + budget.spent.Load() + 1); int64(len(expanded)) > limit {
			t.Errorf("%d bytes become %d, and were charged %d", len(document), len(expanded), budget.spent.Load())
		}
	})
}
