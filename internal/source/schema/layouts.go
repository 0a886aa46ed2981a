package schema

import "github.com/parquetfs/parquetfs/internal/parquet"

// Layouts describes our formats, for finding their rows without a footer. Only
// the footer tells the file format from portable, or names the huggingface column.
func Layouts() []parquet.Layout {
	// None can fail, since the fields are fixed.
	sharing, _ := parquet.NewSchema(append(TreeFields(false), SharingFields()...)...)
	tree, _ := parquet.NewSchema(TreeFields(false)...)
	pair, _ := parquet.NewSchema(&parquet.Node{Name: PayloadField, Repetition: parquet.Optional, Children: []*parquet.Node{
		{Name: "bytes", Type: parquet.ByteArray, Repetition: parquet.Optional},
		{Name: "path", Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString},
	}})
	keys := func(format string) map[string]string {
		return map[string]string{OptionsKey: `{"format":"` + format + `"}`}
	}
	return []parquet.Layout{
		{Schema: sharing, Names: sharing.Columns()[PathColumn], Payload: sharing.Columns()[InlineColumn], Keys: keys(Portable)},
		{Schema: tree, Names: tree.Columns()[PathColumn], Payload: tree.Columns()[InlineColumn], Keys: keys(Portable)},
		{Schema: pair, Names: pair.Columns()[1], Payload: pair.Columns()[0], Keys: keys(HuggingFace)},
	}
}
