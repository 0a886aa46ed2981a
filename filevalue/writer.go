package filevalue

import (
	"crypto/sha256"
	"io"

	engine "github.com/parquetfs/parquetfs/internal/filevalue"
	table "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/parquet"
)

// WriterOptions configures a [Writer].
type WriterOptions struct {
	// Threshold is the length of the longest payload that is stored inline. By default
	// it is the page size for a group of the FILE type, and any other column stores
	// everything inline.
	Threshold *int64
	// SelfRefs is the dialect to write. The default is Inherited, which needs the
	// group to have an inline field.
	SelfRefs Dialect
}

// Writer writes the values of one column. The caller writes the row's other
// columns, and the Path of a Hugging Face group, with [parquet.Writer.Append].
//
// If a method fails while [parquet.Writer.Err] is still nil, the value was not
// added, and writing can go on.
type Writer engine.Writer

// NewWriter returns a writer for a column that was found in file's schema. Set
// [parquet.ColumnOptions.Payload] for the column's Inline when you make file.
func NewWriter(file *parquet.Writer, column *Column, options WriterOptions) *Writer {
	settings := engine.WriterOptions{Threshold: options.Threshold, SelfRefs: engine.Dialect(options.SelfRefs)}
	return (*Writer)(engine.NewWriter((*table.Writer)(file), column.found, settings))
}

// Payload is a file to store in the table. Set Bytes, or else Reader and Size.
type Payload struct {
	Bytes       []byte      // the file, in memory
	Reader      io.ReaderAt // the file, which is streamed if it is long
	Size        int64       // of Reader
	ContentType string      // its media type, or ""
	Rep         int         // its repetition level, in a list or a map
}

// Placed says where a payload was stored.
type Placed struct {
	Placement    Placement         // Inline or SelfReference
	Offset, Size int64             // the stored range of a self-reference
	Sum          [sha256.Size]byte // the SHA-256 of the payload
}

// Write adds a value with its checksum, inline or as a self-reference.
func (w *Writer) Write(p Payload) (Placed, error) {
	placed, err := (*engine.Writer)(w).Write(engine.Payload{Bytes: p.Bytes, Reader: p.Reader, Size: p.Size, ContentType: p.ContentType, Rep: p.Rep})
	return Placed{Placement: Placement(placed.Placement), Offset: placed.Offset, Size: placed.Size, Sum: placed.Sum}, err
}

// WriteNull adds a null. For a column at the top of the schema both levels are 0.
// For a nested one they say which of its parents is null; see [parquet.Entry].
func (w *Writer) WriteNull(def, rep int) error { return (*engine.Writer)(w).WriteNull(def, rep) }

// Reference is a value whose bytes are in another file. Parquet neither compresses
// nor encrypts that file.
type Reference struct {
	// URI names the file, and is percent-encoded. A relative one starts from the
	// Parquet file's folder.
	URI string
	// Offset and Size give a range of the file. If both are 0, it is the whole file.
	Offset, Size int64
	// ContentType is the media type of the bytes, or "".
	ContentType string
	// Checksum is that of the bytes, such as "SHA-256:" and lower-case hex, or "".
	Checksum string
	// Rep is the repetition level, in a list or a map.
	Rep int
}

// WriteReference adds an external reference. It does not look at the file, so make
// that durable before the table. If the column has no field for the content type or
// the checksum, that is left out.
func (w *Writer) WriteReference(r Reference) error {
	return (*engine.Writer)(w).WriteReference(engine.Reference(r))
}

// CopyRows adds count rows from a column of the same shape in another file, which
// must stay open until this one is closed. It carries whole pages and
// self-references over without compressing them again.
func (w *Writer) CopyRows(from *Cursor, first, count int64) error {
	return (*engine.Writer)(w).CopyRows((*engine.Cursor)(from), first, count)
}
