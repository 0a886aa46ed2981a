// Package schema states what is particular to the tables that parquetfs writes:
// their columns, and the options that they are written under.
package schema

import (
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// The columns of every tree, in order. Those of SharingFields may follow, and any after
// that came from a converted table.
const (
	PathColumn = iota
	RawPathColumn
	ModeColumn
	UIDColumn
	GIDColumn
	LengthColumn
	MtimeColumn
	MtimeNanosColumn
	LinkTargetColumn
	XattrNameColumn
	XattrValueColumn
	URIColumn
	OffsetColumn
	SizeColumn
	ContentTypeColumn
	ChecksumColumn
	InlineColumn
	ColumnCount
)

// PayloadField names the payload group.
const PayloadField = "file"

// TreeFields returns the top-level fields of the portable and file formats.
func TreeFields(annotated bool) []*parquet.Node {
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
		filevalue.Group(PayloadField, annotated),
	}
}

// TreeFieldNames lists the top-level fields of the portable and file formats.
func TreeFieldNames(shares bool) (names []string) {
	fields := TreeFields(false)
	if shares {
		fields = append(fields, SharingFields()...)
	}
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// OwnFields lists the top-level fields of a table that make up a tree, whoever wrote it.
func OwnFields(s *parquet.Schema) []string {
	if !HasTreeColumns(s) {
		return nil
	}
	return TreeFieldNames(SameAs(s) != nil)
}

// StartsWithTree reports whether a schema starts with exactly the tree's fields.
func StartsWithTree(s *parquet.Schema) bool {
	want, have := TreeFields(false), s.Root().Children
	return len(have) >= len(want) && slices.EqualFunc(have[:len(want)], want, SameShape)
}

// SameShape reports whether two fields store the same values in the same way.
// The FILE annotation may differ, as between shards that have two formats.
func SameShape(a, b *parquet.Node) bool {
	isFile := a.Annotation == parquet.AsFile || b.Annotation == parquet.AsFile
	return a.Name == b.Name && a.Repetition == b.Repetition && (parquet.SameType(a, b) || isFile && a.Type == b.Type) &&
		slices.EqualFunc(a.Children, b.Children, SameShape)
}

// HasTreeColumns reports whether a table has enough of the tree's fields to be
// read as one, whoever wrote it.
func HasTreeColumns(s *parquet.Schema) bool {
	top := s.Root()
	path, mode := top.Child("path"), top.Child("mode")
	return path != nil && path.Type == parquet.ByteArray && path.MaxRep() == 0 && mode != nil && celltext.IsInteger(mode) && mode.MaxRep() == 0 &&
		(top.Child("raw_path") != nil || top.Child("link_target") != nil || top.Child("mtime_nanos") != nil)
}
