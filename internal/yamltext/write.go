package yamltext

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

// FromJSON converts JSON to YAML in kubectl's style. Unlike yaml.JSONToYAML it does
// not read the JSON as YAML, which refuses some control characters and changes others.
func FromJSON(data []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	text, err := yamlv2.Marshal(value)
	if err == nil && bytes.Contains(text, []byte("<<:")) {
		// The library leaves this key unquoted, and it would be read as a merge.
		return yamlv3.Marshal(quoted(value))
	}
	return text, err
}

// quoted turns decoded JSON into YAML that has every string in quotes.
func quoted(value any) *yamlv3.Node {
	node := &yamlv3.Node{Kind: yamlv3.ScalarNode}
	switch v := value.(type) {
	case map[string]any:
		node.Kind = yamlv3.MappingNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			node.Content = append(node.Content, quoted(key), quoted(v[key]))
		}
	case []any:
		node.Kind = yamlv3.SequenceNode
		for _, item := range v {
			node.Content = append(node.Content, quoted(item))
		}
	case string:
		node.Style = yamlv3.DoubleQuotedStyle
		node.Value = v
	default:
		text, _ := json.Marshal(v) // a number, a boolean or null
		node.Value = string(text)
	}
	return node
}
