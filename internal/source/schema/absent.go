package schema

import "github.com/parquetfs/parquetfs/internal/parquet"

// Absent is a column's entry in a new row that has no value for it: a null at the
// definition level def. In a VARIANT it is that type's own null, since DuckDB 1.5
// crashes on a null group.
func Absent(column *parquet.Node, def int) parquet.Entry {
	field := TopField(column)
	switch metadata, value := field.Child("metadata"), field.Child("value"); {
	case field.Annotation != parquet.AsOther || field.Repetition == parquet.Repeated || metadata == nil || value == nil:
		return parquet.Entry{Def: def}
	case column == metadata:
		return parquet.Entry{Def: column.MaxDef(), Value: []byte{1, 0, 0}} // version 1, and no keys
	case column == value:
		return parquet.Entry{Def: column.MaxDef(), Value: []byte{0}}
	}
	return parquet.Entry{Def: field.MaxDef()}
}

// WithoutNullVariant returns the entries to store for a column that a user has set. They are
// the same, unless they would make a VARIANT a null group.
func WithoutNullVariant(column *parquet.Node, entries []parquet.Entry) []parquet.Entry {
	field := TopField(column)
	if field.Repetition == parquet.Optional && len(entries) == 1 && entries[0].Def == 0 {
		return []parquet.Entry{Absent(column, 0)}
	}
	return entries
}

// TopField returns the top-level field that a node is, or lies in.
func TopField(n *parquet.Node) *parquet.Node {
	for n.Parent().Parent() != nil {
		n = n.Parent()
	}
	return n
}
