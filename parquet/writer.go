package parquet

import (
	"hash"
	"io"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// Writer writes one Parquet file. Give each column the same number of rows, call
// EndRowGroup between row groups, and finish with Close or Abort. Pages are
// compressed on all cores, and the bytes do not depend on how many there are. A
// Writer is not safe for concurrent use.
type Writer engine.Writer

// NewWriter starts a file.
func NewWriter(out io.Writer, schema *Schema, options WriterOptions) (*Writer, error) {
	writer, err := engine.NewWriter(out, (*engine.Schema)(schema), options.forEngine())
	return (*Writer)(writer), err
}

// Append adds an entry to a column of the writer's schema. The caller may reuse
// the entry's value afterwards.
func (w *Writer) Append(column *Node, entry Entry) error {
	return (*engine.Writer)(w).Append(column.column(), engine.Entry(entry))
}

// SetValue sets a key of the footer's key-value metadata.
func (w *Writer) SetValue(key, value string) { (*engine.Writer)(w).SetValue(key, value) }

// Full reports whether the row group must end before another row is added. That
// happens only in an encrypted file, where a chunk has at most 32,768 pages.
func (w *Writer) Full() bool { return (*engine.Writer)(w).Full() }

// EndRowGroup writes the rows so far as a row group, if there are any.
func (w *Writer) EndRowGroup() error { return (*engine.Writer)(w).EndRowGroup() }

// Err returns the failure that has made the file useless, or nil. If a method
// fails and Err is still nil, it only refused one value, and writing can go on.
func (w *Writer) Err() error { return (*engine.Writer)(w).Err() }

// Close ends the last row group, and writes the page index and the footer. It
// does not close the underlying writer.
func (w *Writer) Close() error { return (*engine.Writer)(w).Close() }

// Abort frees what an unfinished Writer holds. After Close it does nothing, so
// it can be deferred.
func (w *Writer) Abort() { (*engine.Writer)(w).Abort() }

// ColumnWriter adds to one column of a [Writer] in other ways than entry by entry.
type ColumnWriter engine.ColumnWriter

// Column returns the ColumnWriter of a node, which must be a column of the
// writer's schema.
func (w *Writer) Column(column *Node) *ColumnWriter {
	return (*ColumnWriter)((*engine.Writer)(w).Column(column.column()))
}

// CopyRows adds count rows of another file's column, which must have the same
// type and levels. A page whose rows are all copied, in order, is not
// decompressed. The other file must stay open until the Writer is closed.
func (c *ColumnWriter) CopyRows(from *Cursor, first, count int64) error {
	return (*engine.ColumnWriter)(c).CopyRows((*engine.Cursor)(from), first, count)
}

// WriteSelfReference stores a value ahead of the open row group, compressed and
// encrypted like this column's pages, and returns the range that it takes. It adds
// no entry. Unless sum is nil, the value is also written to it.
func (c *ColumnWriter) WriteSelfReference(value io.Reader, size int64, sum hash.Hash) (offset, stored int64, err error) {
	return (*engine.ColumnWriter)(c).WriteSelfReference(value, size, sum)
}
