package filevalue

import (
	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	parquetengine "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/parquet"
)

type (
	// WriterOptions holds the Threshold above which a payload becomes a
	// self-reference. By default that is the page size for a group annotated FILE,
	// and no other column gets self-references.
	WriterOptions = engine.WriterOptions
	// Payload is a value to write: its Bytes, or a Reader and a Size to stream.
	Payload = engine.Payload
	// Placed is a written value's Placement, its SHA-256, and the Offset and Size of
	// a self-reference.
	Placed = engine.Placed
)

// Writer writes the values of one column. It fills in the FILE fields; the caller
// writes the row's other columns, and a Hugging Face group's path.
type Writer engine.Writer

// NewWriter returns a writer for a column that was found in file's schema. That
// file's options should mark the column's Inline as a payload.
func NewWriter(file *parquet.Writer, column *Column, options WriterOptions) *Writer {
	return (*Writer)(engine.NewWriter((*parquetengine.Writer)(file), column, options))
}

// Write adds a value, inline or as a self-reference.
func (w *Writer) Write(payload Payload) (Placed, error) { return (*engine.Writer)(w).Write(payload) }

// WriteNull adds a null, with a definition level below the column's own. At the
// top of a schema both levels are 0.
func (w *Writer) WriteNull(def, rep int) error { return (*engine.Writer)(w).WriteNull(def, rep) }
