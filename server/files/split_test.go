package files

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-sched/berth/internal/yamltext"
)

func objectsOf(parse func(passage) (value, error), p passage) ([]string, error) {
	v, err := parse(p)
	if err != nil {
		return nil, err
	}
	var u unpacker
	err = u.unpack([]value{v})
	var objects []string
	for _, d := range u.documents {
		objects = append(objects, d.APIVersion+" "+d.Kind+" "+string(d.JSON))
	}
	return objects, err
}

// FuzzSplitItems checks that cutting a list into its items never changes what
// the list says, nor makes it unreadable.
func FuzzSplitItems(f *testing.F) {
	f.Add("apiVersion: v1\nitems:\n- kind: Pod\n  a: |+\n    - x\n\n# c\n- kind: Node\n  b:\n  - 1\nkind: List\n")
	f.Add("kind: PodList\nitems: # all\n  - a: &x 1\n  -\n    b: *x\n  - {c: \"d\n    e\"}\n")
	f.Add("kind: List\nitems:\n- {kind: Pod,\nmetadata: {name: a}\n}\n")
	f.Add("kind: List\nitems:\n- kind: Pod\n  note: 'a\n- b'\n")
	f.Add("kind: List\nitems:\n- kind: Pod\nitems:\n- kind: Node\n")
	f.Add("items:\n- {kind: Pod,\nmetadata: {name: a}\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, document := range splitDocuments(passage{text: plainLineEnds([]byte(text))}) {
			cut, cutErr := objectsOf(yamlParser{&yamltext.AliasBudget{}}.parse, document)
			whole, wholeErr := objectsOf(yamlParser{&yamltext.AliasBudget{}}.convertWhole, document)
			if cutErr != nil && wholeErr == nil && !errors.Is(cutErr, errCutShort) {
				t.Errorf("only the whole can be read: %v", cutErr)
			}
			if diff := cmp.Diff(whole, cut); cutErr == nil && wholeErr == nil && diff != "" {
				t.Errorf("(-whole +cut):\n%s", diff)
			}
		}
	})
}
