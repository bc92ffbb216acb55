package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/berth-sched/berth/engine/manifest"
	"github.com/berth-sched/berth/internal/yamltext"
)

// yamlParser parses the documents of one Read.
type yamlParser struct {
	aliases *yamltext.AliasBudget
}

// parse parses one document, item by item if it is a list.
func (y yamlParser) parse(document passage) (value, error) {
	shell, items := splitItems(document)
	if items == nil {
		return y.convertWhole(document)
	}
	list, err := y.convertWhole(shell)
	if err == nil && (!list.isList() || len(list.items) > 0 || slices.Contains(list.RepeatedKeys, "items")) {
		return y.convert(document)
	}
	if err == nil {
		list.items, err = inParallel(items, y.convertItem)
	}
	switch {
	case err == nil:
		return list, nil
	case strings.Contains(err.Error(), "unknown anchor"):
		// The parts refer to each other, so they must be read together.
		return y.convertWhole(document)
	case len(document.text) <= maxByHand:
		// Quotes and brackets may go on at any indentation, so a cut can fall within them.
		if whole, wholeErr := y.convertWhole(document); wholeErr == nil {
			return whole, nil
		}
	}
	return value{}, err
}

func (y yamlParser) convertWhole(document passage) (value, error) {
	v, err := y.convert(document)
	if err == nil && isCutShort(document, v) {
		return value{}, &Error{document.place, errCutShort}
	}
	return v, err
}

var errCutShort = errors.New(`the list has no "kind: List", so the file was probably cut short`)

// isCutShort reports whether a document is the beginning of a List. YAML in block
// style has no closing bracket, but kubectl and snapshots write the kind after the items.
func isCutShort(document passage, v value) bool {
	text := bytes.TrimSpace(document.text)
	inBrackets := bytes.HasPrefix(text, []byte("{"))
	if inBrackets || !v.hasItems || v.JSON[0] != '{' {
		return false
	}
	// In the core group, only lists have items.
	return v.Kind == "" || v.APIVersion == "v1" && !v.isList()
}

func (y yamlParser) convertItem(p passage) (value, error) {
	list, err := y.convert(p)
	if err != nil {
		return value{}, err
	}
	if len(list.items) != 1 {
		return value{}, &Error{p.place, errors.New("invalid YAML: expected one list item")}
	}
	list.items[0].RepeatedKeys = list.RepeatedKeys
	return list.items[0], nil
}

// convert parses YAML as kubectl does.
func (y yamlParser) convert(p passage) (value, error) {
	err := y.aliases.Spend(p.text)
	if errors.Is(err, yamltext.ErrExcessiveAliasing) {
		return value{}, &Error{p.place, err}
	}
	if err != nil {
		return value{}, yamlError(p, err.Error())
	}
	if err := checkNothingFollows(p); err != nil {
		return value{}, err
	}
	var repeated []string
	text, err := yaml.YAMLToJSONStrict(p.text)
	if complaints, ok := errors.AsType[*yamlv2.TypeError](err); ok {
		repeated, err = repeatedKeys(p, complaints)
		if err != nil {
			return value{}, err
		}
		text, err = yaml.YAMLToJSON(p.text)
	}
	if err != nil {
		return value{}, yamlError(p, err.Error())
	}
	values, err := parseJSON(passage{text: text, place: p.place})
	if err != nil {
		return value{}, err
	}
	values[0].RepeatedKeys = repeated
	return values[0], nil
}

var repeatedKey = regexp.MustCompile(`key (".*") already set in map$`)

// repeatedKeys lists the keys given twice. Chart templates often do that, so it
// is only an error when it shows that two objects have run together.
func repeatedKeys(p passage, complaints *yamlv2.TypeError) ([]string, error) {
	var keys []string
	for _, complaint := range complaints.Errors {
		match := repeatedKey.FindStringSubmatch(complaint)
		if match == nil {
			return nil, yamlError(p, complaint)
		}
		key, _ := strconv.Unquote(match[1])
		if key == "apiVersion" {
			return nil, yamlError(p, complaint+`; put "---" between objects`)
		}
		keys = append(keys, key)
	}
	if bytes.Contains(p.text, []byte("<<:")) {
		// Overriding a merged key is what merging is for.
		return nil, nil
	}
	return keys, nil
}

// checkNothingFollows guards against the parser's habit of stopping silently at
// the end of the first value. That takes a second parse, but only a value in
// brackets or an indented one can end before its passage does.
func checkNothingFollows(p passage) error {
	first := p.text[0]
	if first >= 'a' && first <= 'z' || p.item {
		return nil
	}
	decoder := yamlv2.NewDecoder(bytes.NewReader(p.text))
	var whole struct{}
	if err := decoder.Decode(&whole); err != nil && !isTypeError(err) {
		return yamlError(p, err.Error())
	}
	switch err := decoder.Decode(&whole); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return yamlError(p, "text follows the document")
	default:
		return yamlError(p, err.Error())
	}
}

func isTypeError(err error) bool {
	_, ok := errors.AsType[*yamlv2.TypeError](err)
	return ok
}

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// yamlError moves the line in a parser's message from the passage to the file.
func yamlError(p passage, message string) error {
	parts := yamlMessage.FindStringSubmatch(message)
	if line, err := strconv.Atoi(parts[1]); err == nil {
		p.place.Line += line - 1
	}
	problem := manifest.Printable(parts[2])
	if strings.HasSuffix(problem, "cannot start any token") {
		problem += " (a tab used for indenting, or an unquoted @, ` or %)"
	}
	return &Error{p.place, fmt.Errorf("invalid YAML: %s", problem)}
}
