package card

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Features says what a table's columns mean. The zero value says nothing, and
// `datasets` then goes by the shards.
type Features struct{ list *yaml.Node }

// Columns lists the top-level columns.
func (f Features) Columns() (names []string) {
	for _, feature := range items(f.list) {
		names = append(names, textOf(child(feature, "name")))
	}
	return names
}

// Classes returns the names of a top-level ClassLabel by number, or nil.
func (f Features) Classes(column string) []string {
	names := f.classNames(column)
	if names == nil {
		return nil
	}
	classes := []string{}
	switch names.Kind {
	case yaml.SequenceNode:
		for _, name := range names.Content {
			classes = append(classes, name.Value)
		}
	case yaml.MappingNode:
		classes = make([]string, len(names.Content)/2)
		for pair := range slices.Chunk(names.Content, 2) {
			i, err := strconv.Atoi(pair[0].Value)
			if err != nil || i < 0 || i >= len(classes) {
				return nil
			}
			classes[i] = pair[1].Value
		}
	}
	return classes
}

func (f Features) classNames(column string) *yaml.Node {
	return child(child(child(named(f.list, column), "dtype"), "class_label"), "names")
}

var errFeatures = errors.New("the features are not as `datasets` writes them")

// FooterFeatures reads the JSON that `datasets` keeps in a shard's footer.
func FooterFeatures(footer string) (Features, error) {
	decoder := json.NewDecoder(bytes.NewReader([]byte(footer)))
	decoder.UseNumber()
	top, err := fromJSON(decoder, 0)
	if err != nil {
		return Features{}, err
	}
	list, err := fieldList(child(child(top, "info"), "features"))
	return Features{list}, err
}

// fromJSON keeps the order of keys, which is that of the columns.
func fromJSON(decoder *json.Decoder, depth int) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil || depth > maxDepth {
		return nil, errFeatures
	}
	switch token := token.(type) {
	case string:
		return text(token), nil
	case json.Number:
		return literal(token.String()), nil
	case bool:
		return literal(strconv.FormatBool(token)), nil
	case json.Delim:
		n := sequence()
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			item, err := fromJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, item)
		}
		_, err = decoder.Token()
		return n, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}, nil
}

func fieldList(fields *yaml.Node) (*yaml.Node, error) {
	if fields == nil || fields.Kind != yaml.MappingNode {
		return nil, errFeatures
	}
	list := sequence()
	for pair := range slices.Chunk(fields.Content, 2) {
		feature, err := describe(pair[1])
		if err != nil {
			return nil, err
		}
		field := mapping("name", pair[0])
		field.Content = append(field.Content, feature.Content...)
		list.Content = append(list.Content, field)
	}
	return list, nil
}

var wordStart = lazily(`([a-z0-9])([A-Z])`)

// describe turns a feature in the footer's terms into the card's: a mapping whose
// first key says which kind it is.
func describe(feature *yaml.Node) (*yaml.Node, error) {
	if feature.Kind == yaml.SequenceNode && len(feature.Content) == 1 {
		return describeList("list", feature.Content[0], nil)
	}
	kind := textOf(child(feature, "_type"))
	if kind == "" {
		fields, err := fieldList(feature)
		return mapping("struct", fields), err
	}
	settings := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(pairsExcept(feature, "_type", "feature"), 2) {
		if !isNull(pair[1]) {
			settings.Content = append(settings.Content, pair...)
		}
	}
	switch kind = strings.ToLower(wordStart().ReplaceAllString(kind, "${1}_$2")); kind {
	case "value":
		return mapping("dtype", text(textOf(child(feature, "dtype")))), nil
	case "list", "large_list", "sequence":
		return describeList(kind, child(feature, "feature"), settings.Content)
	case "class_label":
		// The Hub wants the numbers spelled out, as text.
		names := &yaml.Node{Kind: yaml.MappingNode}
		for i, name := range items(child(feature, "names")) {
			put(names, strconv.Itoa(i), name)
		}
		settings = mapping("names", names)
	}
	if settings.Content == nil {
		return mapping("dtype", text(kind)), nil
	}
	return mapping("dtype", mapping(kind, settings)), nil
}

func describeList(kind string, item *yaml.Node, settings []*yaml.Node) (*yaml.Node, error) {
	if item == nil {
		return nil, errFeatures
	}
	inner, err := describe(item)
	if err != nil {
		return nil, err
	}
	if key, value := inner.Content[0].Value, inner.Content[1]; key == "struct" || key == "dtype" && value.Kind == yaml.ScalarNode {
		inner = value
	}
	list := mapping(kind, inner)
	list.Content = append(list.Content, settings...)
	return list, nil
}
