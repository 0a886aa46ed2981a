package parquet

import (
	"iter"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// Entry is one value of a column, or one null.
type Entry struct {
	// Def is the definition level: the entry is null if that is below its
	// column's MaxDef. Rep is the repetition level, and 0 starts a row.
	Def, Rep int
	// Value is empty for a null. Do not change a Value that was read.
	Value []byte
}

// Int returns the value of an Int32 or Int64 entry, and 0 for a null.
func (e Entry) Int() int64 { return engine.Entry(e).Int() }

// Decoder decodes a file one row group at a time, and keeps nothing of a row
// group once it has returned it.
type Decoder engine.Decoder

// Decoder returns a decoder for some columns, or for all if none is given.
func (f *File) Decoder(columns ...*Node) *Decoder {
	return (*Decoder)((*engine.File)(f).Decoder(mapSlice(columns, (*Node).column)...))
}

// Next returns the next row group. After the last one it always returns io.EOF.
// After any other error, it tries the same row group again.
func (d *Decoder) Next() (*Batch, error) {
	batch, err := (*engine.Decoder)(d).Next()
	if err != nil {
		return nil, err
	}
	columns := mapSlice(batch.Columns, func(v *engine.Vector) *Vector { return &Vector{Column: copyNode(v.Column), decoded: v} })
	return &Batch{Rows: batch.Rows, Columns: columns}, nil
}

// Batch is one row group, in memory.
type Batch struct {
	Rows    int64     // how many each column has
	Columns []*Vector // in the order that the Decoder was given
}

// Vector is one column of a Batch.
type Vector struct {
	Column *Node // which one

	decoded *engine.Vector
}

// Entries yields every entry in order.
func (v *Vector) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for entry := range v.decoded.Entries() {
			if !yield(Entry(entry)) {
				return
			}
		}
	}
}

// Cursor reads any row of one column. Rows are counted from the start of the
// file. It keeps the last page that it read, so nearby rows are quick. It is cheap
// to make, and not safe for concurrent use.
type Cursor engine.Cursor

// Cursor returns a cursor over a column.
func (f *File) Cursor(column *Node) *Cursor {
	return (*Cursor)((*engine.File)(f).Cursor(column.column()))
}

// Row returns the entries of a row: one, unless the column is repeated.
func (c *Cursor) Row(row int64) ([]Entry, error) {
	entries, err := (*engine.Cursor)(c).Row(row)
	return mapSlice(entries, func(entry engine.Entry) Entry { return Entry(entry) }), err
}

// Blob returns the value of a row's nth entry, counted from 0, which must not be null.
func (c *Cursor) Blob(row int64, nth int) (Blob, error) {
	blob, err := (*engine.Cursor)(c).Blob(row, nth)
	return Blob(blob), err
}

// Blob is a value that can be read at any offset without being in memory. It is
// safe for concurrent use. The zero Blob is empty.
type Blob engine.Blob

// Size returns the value's length.
func (b Blob) Size() int64 { return engine.Blob(b).Size() }

// ReadAt implements [io.ReaderAt].
func (b Blob) ReadAt(p []byte, offset int64) (int, error) { return engine.Blob(b).ReadAt(p, offset) }
