package celltext_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func optional(name string, kind parquet.Type, as parquet.Annotation, children ...*parquet.Node) *parquet.Node {
	return &parquet.Node{Name: name, Type: kind, Repetition: parquet.Optional, Annotation: as, Children: children}
}

func listOf(name string, element *parquet.Node) *parquet.Node {
	return optional(name, parquet.Group, parquet.AsList, &parquet.Node{Name: "list", Repetition: parquet.Repeated, Type: parquet.Group, Children: []*parquet.Node{element}})
}

func stamp(unit time.Duration) *parquet.Node {
	return &parquet.Node{Name: "v", Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: unit}
}

// editable has a field of each kind that can be edited, with a text that it takes.
var editable = []struct {
	field *parquet.Node
	text  string
}{
	{optional("v", parquet.ByteArray, parquet.AsString), "é\n"},
	{optional("v", parquet.ByteArray, parquet.AsJSON), `{"a": 1}`},
	{optional("v", parquet.ByteArray, parquet.Unannotated), "\xff"},
	{&parquet.Node{Name: "v", Type: parquet.FixedLenByteArray, Width: 2}, "ab"},
	{&parquet.Node{Name: "v", Type: parquet.FixedLenByteArray, Width: 16, Annotation: parquet.AsUUID}, "00000000-0000-0000-0000-00000000000a"},
	{optional("v", parquet.Boolean, parquet.Unannotated), "true"},
	{optional("v", parquet.Float, parquet.Unannotated), "0.1"},
	{optional("v", parquet.Double, parquet.Unannotated), "-Inf"},
	{optional("v", parquet.Int32, parquet.Unannotated), "-2147483648"},
	{optional("v", parquet.Int64, parquet.AsUnsigned), "18446744073709551615"},
	{optional("v", parquet.Int32, parquet.AsDate), "0000-01-01"},
	{optional("v", parquet.Int96, parquet.Unannotated), "1969-12-31T23:59:59.000000001Z"},
	{stamp(time.Millisecond), "2024-01-31T12:00:00.5+02:00"},
	{stamp(time.Nanosecond), "2262-04-11T23:47:16.854775807Z"},
	{optional("class", parquet.Int64, parquet.Unannotated), "0"},
	{listOf("v", optional("class", parquet.Int32, parquet.Unannotated)), `["cat", 1, "0", null]`},
	{listOf("v", listOf("element", optional("element", parquet.Double, parquet.Unannotated))), "[[1, null], [], null]"},
	{&parquet.Node{Name: "v", Type: parquet.Int32, Repetition: parquet.Repeated}, "[1,2]"},
	{optional("v", parquet.Group, parquet.Unannotated,
		&parquet.Node{Name: "id", Type: parquet.Int32},
		optional("raw", parquet.ByteArray, parquet.Unannotated),
		listOf("items", optional("element", parquet.Group, parquet.Unannotated, optional("s", parquet.ByteArray, parquet.AsString), stamp(time.Microsecond))),
	), `{"id": 1, "raw": "/w==", "items": [{"s": "\u2028", "v": "2024-01-31T12:00:00Z"}, null]}`},
}

// fieldOf returns a schema's one field, in which a column named class has labels.
func fieldOf(schema *parquet.Schema) (*parquet.Node, celltext.Labels) {
	labels := celltext.Labels{}
	for _, column := range schema.Columns() {
		if column.Name == "class" {
			labels[column] = []string{"cat", "dog", "0"}
		}
	}
	return schema.Root().Children[0], labels
}

// show stores a cell as a file's one row, and returns its text.
func show(t *testing.T, schema *parquet.Schema, cell celltext.Cell) (text []byte, null bool) {
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{Codec: "none"}))
	for column, entries := range cell {
		for _, e := range entries {
			testutil.Check(t, w.Column(column).Append(e))
		}
	}
	testutil.Check(t, w.Close())
	file := testutil.Must(parquet.Open(bytes.NewReader(out.Bytes()), int64(out.Len()), parquet.ReaderOptions{}))
	field, labels := fieldOf(file.Schema())
	field.Annotation = schema.Root().Children[0].Annotation // a Writer leaves out AsUnsigned
	text, null, err := celltext.NewReader(file, labels, nil).Text(field, 0)
	testutil.Check(t, err)
	return text, null
}

// What Parse takes can be stored, and the text that then shows is taken too and
// shows as itself.
func FuzzParse(f *testing.F) {
	for kind, c := range editable {
		f.Add(uint8(kind), []byte(c.text))
	}
	f.Fuzz(func(t *testing.T, kind uint8, text []byte) {
		c := editable[int(kind)%len(editable)]
		schema := testutil.Must(parquet.NewSchema(c.field))
		field, labels := fieldOf(schema)
		rules := celltext.Rules{Labels: labels}
		cell, err := rules.Parse(field, text)
		if err != nil {
			if string(text) == c.text {
				t.Fatal(err)
			}
			return
		}
		shown, null := show(t, schema, cell)
		if direct, isNull := labels.CellText(field, cell); !bytes.Equal(direct, shown) || isNull != null {
			t.Fatalf("%q shows as %q from a file, and as %q from its cell", text, shown, direct)
		}
		if null {
			return
		}
		cell, err = rules.Parse(field, shown)
		if err != nil {
			t.Fatalf("%q shows as %q, but %v", text, shown, err)
		}
		if again, _ := show(t, schema, cell); !bytes.Equal(again, shown) {
			t.Fatalf("%q shows as %q, and that as %q", text, shown, again)
		}
	})
}
