package schema

import (
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// The columns of SharingFields.
const (
	HardLinkColumn = ColumnCount + iota
	SamePathColumn
	SameChecksumColumn
	SameTypeColumn
	SharingColumnCount
)

// VersionKey is the footer key of the table format's version. A file is version 2 if a
// reader of version 1 would get a row wrong.
const VersionKey = "parquetfs.format"

const sameAsField = "same_as"

// SharingFields returns the fields that follow TreeFields in a table that may have hard
// links or duplicates. A duplicate's payload group is null, since the standard has no
// FILE value without bytes, so same_as describes its content as well.
func SharingFields() []*parquet.Node {
	text := func(name string) *parquet.Node {
		return &parquet.Node{Name: name, Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString}
	}
	return []*parquet.Node{
		{Name: "hard_link", Type: parquet.Int64, Repetition: parquet.Optional},
		{Name: sameAsField, Repetition: parquet.Optional, Children: []*parquet.Node{text("path"), text("checksum"), text("content_type")}},
	}
}

// Shares reports whether a schema that StartsWithTree goes on with SharingFields.
func Shares(s *parquet.Schema) bool {
	want, have := SharingFields(), s.Root().Children[len(TreeFieldNames(false)):]
	return len(have) >= len(want) && slices.EqualFunc(have[:len(want)], want, SameShape)
}

// SameAs returns the column that holds the checksums of a tree's duplicates, whoever
// wrote the table, or nil.
func SameAs(s *parquet.Schema) *parquet.Node {
	sums := s.Find(sameAsField + ".checksum")
	if sums == nil || sums.Type != parquet.ByteArray || sums.MaxRep() > 0 || !HasTreeColumns(s) {
		return nil
	}
	return sums
}

// HasDuplicates reports whether some row of a file has its bytes in another, or may have.
func HasDuplicates(f *parquet.File) bool {
	sums := SameAs(f.Schema())
	if sums == nil {
		return false
	}
	cursor := f.Cursor(sums)
	for row := range f.Rows() {
		if entries, err := cursor.Row(row); err != nil || len(entries[0].Value) > 0 {
			return true
		}
	}
	return false
}

// ProtectSharing puts each column of SharingFields under the key of the column whose
// secrets it repeats, unless it has been given one.
func ProtectSharing(e *parquet.Encryption, s *parquet.Schema) *parquet.Encryption {
	if e == nil {
		return nil
	}
	keyOf := func(index int) (parquet.Key, bool) {
		column := s.Columns()[index]
		key, listed := e.ColumnKeys[column.Path()]
		if !listed && column.Parent() != s.Root() {
			key, listed = e.ColumnKeys[column.Parent().Path()]
		}
		return key, listed
	}
	protected := *e
	protected.ColumnKeys = maps.Clone(e.ColumnKeys)
	for column, model := range map[int]int{
		HardLinkColumn: PathColumn, SamePathColumn: PathColumn, SameChecksumColumn: ChecksumColumn, SameTypeColumn: ContentTypeColumn,
	} {
		_, hasOwn := keyOf(column)
		if key, listed := keyOf(model); listed && !hasOwn {
			protected.ColumnKeys[s.Columns()[column].Path()] = key
		}
	}
	return &protected
}
