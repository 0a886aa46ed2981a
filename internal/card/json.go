package card

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseJSON reads JSON into the same tree as YAML, which keeps the order of keys.
// All of it counts as line 1, and a node's Column counts bytes.
func parseJSON(source string, _ int) (*yaml.Node, error) {
	if err := json.Unmarshal([]byte(source), new(json.RawMessage)); err != nil {
		return nil, err
	}
	r := jsonReader{source: source, decoder: json.NewDecoder(strings.NewReader(source)), budget: maxNodes}
	r.decoder.UseNumber()
	return r.value(0)
}

type jsonReader struct {
	source  string
	decoder *json.Decoder
	budget  int
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	r.budget--
	if r.budget < 0 || depth > maxDepth {
		return nil, errTooLarge
	}
	rest := strings.TrimLeft(r.source[r.decoder.InputOffset():], " \t\r\n,:")
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	var n *yaml.Node
	switch token := token.(type) {
	case string:
		n = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: token}
	case json.Delim:
		n, err = r.collection(token, depth)
	case nil:
		n = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	default:
		n = literal(fmt.Sprint(token))
	}
	if err != nil {
		return nil, err
	}
	n.Line, n.Column = 1, len(r.source)-len(rest)+1
	return n, nil
}

func (r *jsonReader) collection(bracket json.Delim, depth int) (*yaml.Node, error) {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	if bracket == '{' {
		n.Kind = yaml.MappingNode
	}
	for r.decoder.More() {
		item, err := r.value(depth + 1)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, item)
	}
	_, err := r.decoder.Token()
	return n, err
}

// inline spells a tree on one line, as JSON or in YAML's brackets.
func inline(n *yaml.Node, asJSON bool) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "{" + strings.Join(inlineEntries(entriesOf(n), asJSON), ", ") + "}"
	case n.Kind == yaml.SequenceNode:
		return "[" + strings.Join(inlineEntries(entriesOf(n), asJSON), ", ") + "]"
	case n.Tag != "!!str":
		return n.Value
	case asJSON:
		quoted, _ := json.Marshal(n.Value) // a string cannot fail
		return string(quoted)
	case isPlainWord(n.Value):
		return n.Value
	}
	return strconv.Quote(n.Value) // Go's escapes are all YAML's too
}

func inlineEntries(entries []entry, asJSON bool) (spelled []string) {
	for _, e := range entries {
		text := inline(e[0], asJSON)
		if len(e) == 2 {
			text += ": " + inline(e[1], asJSON)
		}
		spelled = append(spelled, text)
	}
	return spelled
}
