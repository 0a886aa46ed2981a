package filevalue_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestFindGoesByShape(t *testing.T) {
	type node = *parquet.Node
	binary := func(name string) node { return &parquet.Node{Name: name, Type: parquet.ByteArray} }
	text := func(name string) node {
		return &parquet.Node{Name: name, Type: parquet.ByteArray, Annotation: parquet.AsString}
	}
	number := func(name string) node { return &parquet.Node{Name: name, Type: parquet.Int64} }
	group := func(name string, fields ...node) node { return &parquet.Node{Name: name, Children: fields} }
	mapOf := func(name string, key, value node) node {
		return &parquet.Node{Name: name, Annotation: parquet.AsMap, Children: []node{
			{Name: "key_value", Repetition: parquet.Repeated, Children: []node{key, value}},
		}}
	}
	for _, test := range []struct {
		fields []node
		pick   string
		want   string
	}{
		{[]node{binary("blob"), group("a", filevalue.Group("f", true))}, "", "[a.f]"},
		{[]node{group("f", binary("inline")), group("g", text("uri"), text("checksum")), group("link", text("uri"))}, "", "[f g]"},
		{[]node{group("f", binary("inline"), number("width"))}, "", "[f.inline]"},
		{[]node{group("image", text("path"), binary("bytes")), binary("mask")}, "", "[image]"},
		{[]node{binary("Path"), binary("a"), binary("b"), text("content")}, "", "[a b]"},
		{[]node{mapOf("m", binary("key"), binary("value"))}, "", "[m.key_value.value]"},
		{[]node{text("path"), text("code")}, "", "[code]"},
		{[]node{text("title"), binary("a")}, "title", "[title]"},
		{[]node{text("title"), text("body"), number("id")}, "", "option Columns can take title, body"},
		{[]node{text("title"), number("id")}, "id", "holds no bytes"},
		{[]node{text("title")}, "titel", `no column "titel"`},
		{[]node{number("id")}, "", "nothing to show"},
	} {
		columns, err := filevalue.Find(testutil.Must(parquet.NewSchema(test.fields...)), strings.Fields(test.pick)...)
		var paths []string
		for _, column := range columns {
			paths = append(paths, column.Node.Path())
		}
		if got := fmt.Sprint(paths, err); !strings.Contains(got, test.want) {
			t.Errorf("got %s, want %s", got, test.want)
		}
	}
}
