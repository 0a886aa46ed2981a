package parquet

import (
	"errors"
	"io"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

type (
	// WriterOptions sets the Codec, the page limits, Chunking, Encryption, and
	// exceptions for some Columns. The zero value writes V1 pages under zstd, cut by
	// Arrow's chunker.
	WriterOptions = engine.WriterOptions
	// ColumnOptions configures one column. Set Payload and Anchors for one that
	// holds files.
	ColumnOptions = engine.ColumnOptions
	// Encryption is a FooterKey, any ColumnKeys, and the cipher's settings.
	Encryption = engine.Encryption
	// Key is the Bytes of an AES key, and the Metadata that a reader finds it by.
	Key = engine.Key
)

// Writer writes one Parquet file. Give each column the same rows, call
// EndRowGroup between row groups, and finish with Close or Abort. Pages are
// compressed on all cores, and the bytes do not depend on how many there are. A
// Writer is not safe for concurrent use.
type Writer engine.Writer

// NewWriter starts a file.
func NewWriter(out io.Writer, schema *Schema, options WriterOptions) (*Writer, error) {
	writer, err := engine.NewWriter(out, schema, options)
	return (*Writer)(writer), err
}

func (w *Writer) engine() *engine.Writer { return (*engine.Writer)(w) }

// Append adds an entry to a column of the writer's schema. The caller may reuse
// the value afterwards.
func (w *Writer) Append(column *Node, entry Entry) error {
	if columns := w.engine().Schema().Columns(); column == nil || column.Index() >= len(columns) || columns[column.Index()] != column {
		return errors.New("the node is not a column of the writer's schema; get it from Schema.Find or Schema.Columns")
	}
	return w.engine().Column(column).Append(entry)
}

// SetValue sets a footer key.
func (w *Writer) SetValue(key, value string) { w.engine().SetValue(key, value) }

// EndRowGroup writes the rows so far as a row group, if there are any.
func (w *Writer) EndRowGroup() error { return w.engine().EndRowGroup() }

// Close ends the last row group and writes the footer. It does not close the
// underlying writer.
func (w *Writer) Close() error { return w.engine().Close() }

// Abort frees what an unfinished Writer holds. After Close it does nothing.
func (w *Writer) Abort() { w.engine().Abort() }
