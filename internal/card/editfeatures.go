package card

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Features are spelled in two ways: in YAML as a list of columns with a name each, and
// in JSON as a mapping from those names. These edits take either, or nil.

// apply changes nothing where the field is no ClassLabel.
func (e ClassEdit) apply(features *yaml.Node) error {
	for _, name := range e.Names {
		if !utf8.ValidString(name) {
			return fmt.Errorf("%q cannot name a class, since it is not UTF-8", name)
		}
	}
	settings := Features{features}.classLabel(e.Path)
	if features != nil && features.Kind == yaml.MappingNode {
		settings = jsonClassLabel(features, e.Path)
	}
	if settings == nil || settings.Kind != yaml.MappingNode {
		return nil
	}
	if child(settings, "names") == nil {
		set(settings, "names", sequence())
	}
	setNames(child(settings, "names"), e.Names)
	setNumber(child(settings, "num_classes"), int64(len(e.Names)))
	return nil
}

func jsonClassLabel(feature *yaml.Node, path []string) *yaml.Node {
	kind := textOf(child(feature, "_type"))
	switch {
	case feature == nil:
		return nil
	case feature.Kind == yaml.SequenceNode:
		return jsonClassLabel(cmp.Or(feature.Content...), path)
	case kind == "ClassLabel" && len(path) == 0:
		return feature
	case kind != "":
		return jsonClassLabel(child(feature, "feature"), path)
	case len(path) > 0:
		return jsonClassLabel(child(feature, path[0]), path[1:])
	}
	return nil
}

// setNames changes a list of names, or a mapping from numbers to names.
func setNames(n *yaml.Node, names []string) {
	var kept []entry
	isKept := make([]bool, len(names))
	for position, e := range entriesOf(n) {
		class := classNumber(e, position)
		if class < 0 || class >= len(names) {
			continue
		}
		if name := e[len(e)-1]; name.Value != names[class] {
			overwrite(name, text(names[class]))
		}
		kept, isKept[class] = append(kept, e), true
	}
	n.Content = slices.Concat(kept...)
	for class, name := range names {
		if isKept[class] {
			continue
		}
		if n.Kind == yaml.MappingNode {
			key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.SingleQuotedStyle, Value: strconv.Itoa(class)}
			n.Content = append(n.Content, key)
		}
		n.Content = append(n.Content, text(name))
	}
}

// columnName returns the node that names an entry of features.
func columnName(e entry) *yaml.Node {
	if len(e) == 2 {
		return e[0]
	}
	return child(e[0], "name")
}

func (e ColumnEdit) apply(features *yaml.Node) error {
	if !utf8.ValidString(e.New) {
		return fmt.Errorf("%q cannot name a column, since it is not UTF-8", e.New)
	}
	if features == nil {
		return nil
	}
	// A description may have a column that the shards lack, which is then null.
	removeEntries(features, func(column entry) bool { return textOf(columnName(column)) == cmp.Or(e.New, e.Old) })
	if e.Old == "" {
		return e.add(features)
	}
	for _, column := range entriesOf(features) {
		if name := columnName(column); textOf(name) == e.Old {
			overwrite(name, text(e.New))
		}
	}
	return nil
}

func (e ColumnEdit) add(features *yaml.Node) error {
	feature, err := parseJSON(e.Feature, 0)
	if err != nil {
		return errFeatures
	}
	if features.Kind == yaml.MappingNode {
		put(features, e.New, feature)
		return nil
	}
	list, err := fieldList(mapping(e.New, feature))
	if err == nil {
		features.Content = append(features.Content, list.Content...)
	}
	return err
}

// applyToConfig changes an entry of configs, which may pick columns and filter rows.
func (e ColumnEdit) applyToConfig(declared *yaml.Node) error {
	if e.Old != "" && mentions(child(declared, "filters"), e.Old) {
		return fmt.Errorf("line %d: the config's filters use the column %s; change them first", declared.Line, e.Old)
	}
	picked := child(declared, "columns")
	if picked != nil && e.Old == "" {
		return nil
	}
	if e.New == "" {
		removeEntries(picked, func(name entry) bool { return name[0].Value == e.Old })
	}
	for _, name := range items(picked) {
		if name.Value == e.Old {
			overwrite(name, text(e.New))
		}
	}
	return e.apply(child(declared, "features"))
}

func mentions(n *yaml.Node, word string) bool {
	return n != nil && (n.Value == word || slices.ContainsFunc(n.Content, func(item *yaml.Node) bool { return mentions(item, word) }))
}

// Edited returns the features of a table whose columns have changed.
func (f Features) Edited(columns []ColumnEdit) Features {
	list := clone(f.list)
	for _, column := range columns {
		_ = column.apply(list) // a column without a feature means what its type does
	}
	return Features{list}
}
