package yamltext_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/internal/yamltext"
)

func TestAliasBudget(t *testing.T) {
	long := strings.Repeat("x", 20_000)
	repeated := "a: &a " + long + "\nb: [" + strings.Repeat("*a,", 1000) + "]"
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(repeated)
	if err != nil {
		t.Fatal(err)
	}
	nested := "a0: &a0 x\n"
	for i := range 100 {
		nested += fmt.Sprintf("a%d: &a%d [*a%d, *a%[3]d]\n", i+1, i+1, i)
	}
	for name, c := range map[string]struct {
		text      string
		excessive bool
	}{
		"a long string": {repeated, true},
		"UTF-16":        {inUTF16, true},
		"nested":        {nested, true},
		"keys":          {"a: &a " + long + "\nb: [" + strings.Repeat("{*a : 1},", 1000) + "]", true},
		"merges":        {"a: &a {k: " + long + "}\nb: [" + strings.Repeat("{<<: *a},", 1000) + "]", true},
		"ordinary use":  {"a: &a " + long + "\nb: [" + strings.Repeat("*a,", 500) + "]", false},
		"a command":     {"run: make &x *x", false},
		"a cycle":       {"a: &a [*a]", false},
	} {
		var budget yamltext.AliasBudget
		err := budget.Spend([]byte(c.text))
		if c.excessive && !errors.Is(err, yamltext.ErrExcessiveAliasing) || !c.excessive && err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnyStringSurvivesYAML(t *testing.T) {
	pieces := []string{
		"a", "1", "0x1f", "0o7", "0b1", "1e3", "1e999", "1_0", "1:20", ".inf", ".NaN", "y", "No", "on", "null", "~",
		"2001-01-01", "<<", "=", "---", "...", "- ", ": ", " #", "&a", "*a", "!", "|", ">", "%", "'", `"`, `\`, "{", "[",
		" ", "\t", "\n", "\r", "\x00", "\x1b", "\x7f", "\u0085", "\u009b", "\u00a0", "\u2028", "\u2029", "\ufeff",
		"\ufffd", "\ufffe", "\U0001F600", strings.Repeat("long ", 250),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := ""
		for range random.IntN(5) {
			text += pieces[random.IntN(len(pieces))]
		}
		want := []map[string][]string{{text: {text}}}
		data, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		written, err := yamltext.FromJSON(data)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		data, err = yaml.YAMLToJSON(written)
		if err != nil {
			t.Fatalf("%q, written as %q: %v", text, written, err)
		}
		var got []map[string][]string
		if err := json.Unmarshal(data, &got); err != nil || !cmp.Equal(got, want) {
			t.Fatalf("%q, written as %q, is read as %s: %v", text, written, data, err)
		}
	}
}
