package card

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Footer is the inverse of FooterFeatures. It is "" for features that say nothing.
func (f Features) Footer() string {
	if f.list == nil {
		return ""
	}
	return inline(mapping("info", mapping("features", footerFields(f.list, nil))), true)
}

func footerFields(list *yaml.Node, inherited []int) *yaml.Node {
	fields := &yaml.Node{Kind: yaml.MappingNode}
	for _, feature := range items(list) {
		put(fields, textOf(child(feature, "name")), unwrap(feature, inherited).footerFeature())
	}
	return fields
}

func (f field) footerFeature() *yaml.Node {
	feature := f.footerItem()
	for _, length := range slices.Backward(f.lengths) {
		feature = mapping("feature", feature)
		put(feature, "length", number(int64(cmp.Or(length, -1))))
		put(feature, "_type", text("List"))
	}
	return feature
}

func (f field) footerItem() *yaml.Node {
	if f.children != nil {
		return footerFields(f.children, f.inherited)
	}
	kind, settings := f.kind()
	if settings == nil && !slices.Contains([]string{"image", "audio", "video", "pdf", "nifti", "json"}, kind) {
		return put(mapping("dtype", text(kind)), "_type", text("Value"))
	}
	feature := &yaml.Node{Kind: yaml.MappingNode, Content: pairsExcept(settings, "names", "num_classes")}
	if kind == "class_label" {
		names := sequence()
		for _, name := range classesOf(settings) {
			names.Content = append(names.Content, text(name))
		}
		put(feature, "names", names)
	}
	var typeName strings.Builder
	for word := range strings.FieldsFuncSeq(kind, func(r rune) bool { return r == '_' }) {
		typeName.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return put(feature, "_type", text(typeName.String()))
}
