package parquet

import (
	"strings"
	"testing"
)

func TestOnlyANewFileGroupMustBeStandard(t *testing.T) {
	field := func(name string, physical Type) *Node { return &Node{Name: name, Type: physical, Repetition: Optional} }
	group := func(fields ...*Node) *Node { return &Node{Name: "f", Annotation: AsFile, Children: fields} }
	inline, offset, size := field("inline", ByteArray), field("offset", Int64), field("size", Int64)
	for want, node := range map[string]*Node{
		"":                 group(offset, size, inline),
		`no field "name"`:  group(inline, field("name", ByteArray)),
		"not optional":     group(&Node{Name: "inline", Type: ByteArray}),
		"int32, not int64": group(inline, field("size", Int32)),
		`not "STRING"`:     group(field("uri", ByteArray)),
		"no size":          group(inline, offset),
		"no inline":        group(offset, size),
		"not a group":      {Name: "f", Type: ByteArray, Annotation: AsFile},
	} {
		schema, err := NewSchema(node)
		failOn(t, err)
		if err := schema.checkFileGroups(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		read, err := parseSchema(schema.root.appendElements(nil))
		failOn(t, err)
		failOn(t, read.checkFileGroups())
	}
}
