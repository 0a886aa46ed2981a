package card

import (
	"cmp"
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

// Has reports whether the features describe a top-level column.
func (f Features) Has(column string) bool { return named(f.list, column) != nil }

// Over returns f, with the columns that only other describes.
func (f Features) Over(other Features) Features {
	if f.list == nil {
		return other
	}
	list := sequence(slices.Clone(f.list.Content)...)
	for _, column := range items(other.list) {
		if !f.Has(textOf(child(column, "name"))) {
			list.Content = append(list.Content, column)
		}
	}
	return Features{list}
}

// String differs whenever the features do.
func (f Features) String() string {
	if f.list == nil {
		return ""
	}
	return inline(f.list, true)
}

// field is what the features say of one field, once its lists are unwrapped.
type field struct {
	lengths  []int      // of those lists, from the outermost
	dtype    *yaml.Node // unless it is a struct
	children *yaml.Node // if it is
	// inherited are the lengths of a Sequence of a struct, which is stored as a
	// struct of lists.
	inherited []int
}

// find follows a path, which has the names of a column and of the fields inside it,
// and nothing for the lists between them.
func (f Features) find(path []string) field {
	found := field{children: f.list}
	for _, name := range path {
		found = unwrap(named(found.children, name), found.inherited)
	}
	return found
}

func unwrap(feature *yaml.Node, lengths []int) field {
	lengths = slices.Clip(lengths)
	for _, kind := range []string{"list", "large_list", "sequence"} {
		item := child(feature, kind)
		if item == nil {
			continue
		}
		length := max(0, int(numberOf(child(feature, "length"))))
		switch {
		case item.Kind == yaml.SequenceNode && kind == "sequence":
			return field{lengths: lengths, children: item, inherited: []int{length}}
		case item.Kind == yaml.SequenceNode:
			return field{lengths: append(lengths, length), children: item}
		case item.Kind == yaml.ScalarNode:
			return field{lengths: append(lengths, length), dtype: item}
		}
		return unwrap(item, append(lengths, length))
	}
	if children := child(feature, "struct"); children != nil {
		return field{lengths: lengths, children: children}
	}
	return field{lengths: lengths, dtype: cmp.Or(child(feature, "dtype"), feature)}
}

// kind returns a type's name, such as image or class_label, and its settings.
func (f field) kind() (name string, settings *yaml.Node) {
	if f.dtype != nil && f.dtype.Kind == yaml.MappingNode && len(f.dtype.Content) > 0 {
		return f.dtype.Content[0].Value, f.dtype.Content[1]
	}
	return textOf(f.dtype), nil
}

// Kind says which files a field holds. A path has the names of a column and of the
// fields inside it, and nothing for the lists between them.
func (f Features) Kind(path ...string) Kind {
	name, _ := f.find(path).kind()
	if slices.Contains([]Kind{Image, Audio, Video, Pdf}, Kind(name)) {
		return Kind(name)
	}
	return ""
}

// Lengths returns the length of each of a field's nested lists, from the outermost.
// It is 0 for one that may have any.
func (f Features) Lengths(path ...string) []int {
	found := f.find(path)
	for _, length := range found.shape() {
		found.lengths = append(found.lengths, max(0, int(numberOf(length))))
	}
	return found.lengths
}

// Dimensions says how many of the innermost of those lists are an Array2D or the like.
func (f Features) Dimensions(path ...string) int { return len(f.find(path).shape()) }

func (f field) shape() []*yaml.Node {
	if name, settings := f.kind(); strings.HasPrefix(name, "array") {
		return items(child(settings, "shape"))
	}
	return nil
}

// classLabel returns the settings of a ClassLabel, or nil.
func (f Features) classLabel(path []string) *yaml.Node {
	if name, settings := f.find(path).kind(); name == "class_label" {
		return settings
	}
	return nil
}

// maxClasses limits the classes that are only counted, and have no names.
const maxClasses = maxNodes

// Classes returns the names of a ClassLabel by number, or nil.
func (f Features) Classes(path ...string) []string { return classesOf(f.classLabel(path)) }

func classesOf(settings *yaml.Node) []string {
	names := child(settings, "names")
	if names == nil {
		var classes []string
		for i := range min(numberOf(child(settings, "num_classes")), maxClasses) {
			classes = append(classes, strconv.FormatInt(i, 10))
		}
		return classes
	}
	entries := entriesOf(names)
	classes := make([]string, len(entries))
	for position, e := range entries {
		class := classNumber(e, position)
		if class < 0 || class >= len(classes) {
			return nil
		}
		classes[class] = e[len(e)-1].Value
	}
	return classes
}

// classNumber reads an entry of a list of names, or of a mapping from numbers to
// names. It gives -1 for a key that is no number.
func classNumber(e entry, position int) int {
	if len(e) == 1 {
		return position
	}
	class, err := strconv.Atoi(e[0].Value)
	if err != nil {
		return -1
	}
	return class
}

var errFeatures = errors.New("the features are not as `datasets` writes them")

// FooterFeatures reads the JSON that `datasets` keeps in a shard's footer.
func FooterFeatures(footer string) (Features, error) {
	d, err := parse(FooterKey, footer)
	if err != nil {
		return Features{}, errFeatures
	}
	list, err := fieldList(child(d.get("info"), "features"))
	return Features{list}, err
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
		column := mapping("name", text(pair[0].Value))
		column.Content = append(column.Content, feature.Content...)
		list.Content = append(list.Content, column)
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
			put(settings, pair[0].Value, asYAML(pair[1]))
		}
	}
	kind = strings.ToLower(wordStart().ReplaceAllString(kind, "${1}_$2"))
	switch kind {
	case "value":
		return mapping("dtype", text(textOf(child(feature, "dtype")))), nil
	case "list", "large_list", "sequence":
		return describeList(kind, child(feature, "feature"), settings.Content)
	case "class_label":
		if child(feature, "names") == nil {
			break
		}
		// The Hub wants the numbers spelled out, as text.
		names := &yaml.Node{Kind: yaml.MappingNode}
		for i, name := range items(child(feature, "names")) {
			put(names, strconv.Itoa(i), text(name.Value))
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

// asYAML copies a value from JSON, without the quotes and brackets that it had there.
func asYAML(n *yaml.Node) *yaml.Node {
	if n.Tag == "!!str" {
		return text(n.Value)
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value}
	for _, item := range n.Content {
		out.Content = append(out.Content, asYAML(item))
	}
	return out
}
