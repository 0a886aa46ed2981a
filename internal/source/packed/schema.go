// Package packed reads and writes the tables that parquetfs makes of a tree.
//
// There is a row for each file, directory and symbolic link, sorted by path. So
// a lookup is a binary search, first of the footer's bounds, then of the page
// index, then of one page, and nothing is loaded when a table is opened. All
// that is below a directory d lies between "d/" and "d0", since "0" follows "/":
//
//	.
//	docs
//	docs.txt
//	docs/a.md        listing docs starts here,
//	docs/img
//	docs/img/b.png   jumps from here to "docs/img0",
//	docs/z.md
//	src              and stops here
//
// The length column gives each file's size, and with it the place of each value
// in its page, so a read decodes only the frames that it touches.
//
// A table may be cut into shards, which are read as one run of rows.
package packed

import (
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/filevalue"
	"github.com/parquetfs/parquetfs/parquet"
)

// The columns, in order. Any after them came from a converted table.
const (
	pathColumn = iota
	rawPathColumn
	modeColumn
	uidColumn
	gidColumn
	lengthColumn
	mtimeColumn
	mtimeNanosColumn
	linkTargetColumn
	xattrNameColumn
	xattrValueColumn
	uriColumn
	offsetColumn
	sizeColumn
	contentTypeColumn
	checksumColumn
	inlineColumn
	columnCount
)

// payloadField names the payload group.
const payloadField = "file"

// treeFields returns the top-level fields of the portable and file formats.
func treeFields(annotated bool) []*parquet.Node {
	return []*parquet.Node{
		{Name: "path", Type: parquet.ByteArray, Annotation: parquet.AsString},
		{Name: "raw_path", Type: parquet.ByteArray, Repetition: parquet.Optional},
		{Name: "mode", Type: parquet.Int32},
		{Name: "uid", Type: parquet.Int32},
		{Name: "gid", Type: parquet.Int32},
		{Name: "length", Type: parquet.Int64},
		{Name: "mtime", Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: time.Microsecond},
		{Name: "mtime_nanos", Type: parquet.Int32},
		{Name: "link_target", Type: parquet.ByteArray, Repetition: parquet.Optional},
		{Name: "xattrs", Repetition: parquet.Optional, Annotation: parquet.AsMap, Children: []*parquet.Node{
			{Name: "key_value", Repetition: parquet.Repeated, Children: []*parquet.Node{
				{Name: "key", Type: parquet.ByteArray, Annotation: parquet.AsString},
				{Name: "value", Type: parquet.ByteArray},
			}},
		}},
		filevalue.Group(payloadField, annotated),
	}
}

// TreeFieldNames lists the top-level fields of the portable and file formats.
func TreeFieldNames() (names []string) {
	for _, field := range treeFields(false) {
		names = append(names, field.Name)
	}
	return names
}

// hasTreeSchema reports whether a schema starts with the tree's fields.
func hasTreeSchema(schema *parquet.Schema) bool {
	want, have := treeFields(false), schema.Root().Children
	return len(have) >= len(want) && slices.EqualFunc(have[:len(want)], want, SameShape)
}

// SameShape reports whether two fields store the same values in the same way.
// The FILE annotation may differ, as between shards that have two formats.
func SameShape(a, b *parquet.Node) bool {
	isFile := a.Annotation == parquet.AsFile || b.Annotation == parquet.AsFile
	return a.Name == b.Name && a.Repetition == b.Repetition && (parquet.SameType(a, b) || isFile && a.Type == b.Type) &&
		slices.EqualFunc(a.Children, b.Children, SameShape)
}

// payloadOf returns the payload group of a schema that is known to have it.
func payloadOf(schema *parquet.Schema, field string) *filevalue.Column {
	columns, _ := filevalue.Find(schema, field)
	return columns[0]
}
