package parquet

import (
	"io"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// ReaderOptions configures [Open]. The zero value reads an unencrypted file.
type ReaderOptions struct {
	// Name is what error messages call the file.
	Name string
	// Keys returns the keys to try for the [Key.Metadata] that the file stores.
	Keys func(metadata []byte) ([][]byte, error)
	// AADPrefix is needed for a file that was written without storing its own.
	AADPrefix []byte
	// NoVerify skips the check of each page's CRC.
	NoVerify bool
}

// File is an open Parquet file. It keeps up to 32 MiB of decoded pages for its
// cursors, and is safe for concurrent use.
type File engine.File

// Open reads the footer of the size bytes in source, which must stay readable
// for as long as the File is used.
func Open(source io.ReaderAt, size int64, options ReaderOptions) (*File, error) {
	file, err := engine.Open(source, size, engine.ReaderOptions{
		Name: options.Name, Keys: options.Keys, AADPrefix: options.AADPrefix, NoVerify: options.NoVerify,
	})
	return (*File)(file), err
}

// Schema returns the file's schema.
func (f *File) Schema() *Schema { return (*Schema)((*engine.File)(f).Schema()) }

// Rows returns the number of rows.
func (f *File) Rows() int64 { return (*engine.File)(f).Rows() }

// Keys lists the keys of the footer's key-value metadata, in order.
func (f *File) Keys() []string { return (*engine.File)(f).Keys() }

// Value returns the value of a key of the footer's metadata, or "".
func (f *File) Value(key string) string { return (*engine.File)(f).Value(key) }

// RowGroup is a run of rows whose columns are stored together.
type RowGroup struct {
	FirstRow, Rows int64 // counted from the start of the file
}

// RowGroups returns the row groups, in order.
func (f *File) RowGroups() []RowGroup {
	return mapSlice((*engine.File)(f).RowGroups(), func(group engine.RowGroup) RowGroup { return RowGroup(group) })
}

// Chunk is one column of one row group. It is safe for concurrent use.
type Chunk engine.Chunk

// Chunk returns a column of a row group. It fails if the column's key is missing.
func (f *File) Chunk(rowGroup int, column *Node) (*Chunk, error) {
	chunk, err := (*engine.File)(f).Chunk(rowGroup, column.column())
	return (*Chunk)(chunk), err
}

// ChunkInfo is what the footer says about a chunk. Entries, Min and Max may be
// wrong in a file that another program wrote.
type ChunkInfo struct {
	Codec        string // "none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd" or "lz4_raw"
	Offset, Size int64  // of the stored pages, headers included
	PlainSize    int64  // Size before compression
	Entries      int64  // the values and the nulls
	Encrypted    bool   // whether its pages are
	Min, Max     []byte // the bounds of its values, if the writer recorded them
}

// Info describes the chunk.
func (c *Chunk) Info() ChunkInfo { return ChunkInfo((*engine.Chunk)(c).Info()) }

// UnknownSize stands for a length that the caller does not know.
const UnknownSize = engine.UnknownSize

// SelfReference returns the value that [ColumnWriter.WriteSelfReference] stored
// in a range of the file. plainSize is the value's length, or [UnknownSize], in
// which case some codecs have to decode the value to learn it.
func (c *Chunk) SelfReference(offset, size, plainSize int64) (Blob, error) {
	blob, err := (*engine.Chunk)(c).SelfReference(offset, size, plainSize)
	return Blob(blob), err
}
