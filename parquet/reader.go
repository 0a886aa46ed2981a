package parquet

import (
	"io"

	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// ReaderOptions configures Open. The zero value reads an unencrypted file.
type ReaderOptions struct {
	// Name starts every error message.
	Name string
	// Keys returns the keys to try for a piece of key metadata.
	Keys func(metadata []byte) ([][]byte, error)
	// AADPrefix is needed for a file that was written without storing its own.
	AADPrefix []byte
	// NoVerify skips page CRCs.
	NoVerify bool
}

// File is an open Parquet file. It is safe for concurrent use.
type File engine.File

// Open reads the footer of the size bytes in source, which must stay readable
// for as long as the File is used.
func Open(source io.ReaderAt, size int64, options ReaderOptions) (*File, error) {
	file, err := engine.Open(source, size, engine.ReaderOptions{
		Name: options.Name, Keys: options.Keys, AADPrefix: options.AADPrefix, NoVerify: options.NoVerify,
	})
	return (*File)(file), err
}

func (f *File) engine() *engine.File { return (*engine.File)(f) }

// Schema returns the file's schema.
func (f *File) Schema() *Schema { return f.engine().Schema() }

// Rows returns the number of rows.
func (f *File) Rows() int64 { return f.engine().Rows() }

// RowGroups returns the row groups, in order.
func (f *File) RowGroups() []RowGroup { return f.engine().RowGroups() }

// Keys lists the footer's keys, in order.
func (f *File) Keys() []string { return f.engine().Keys() }

// Value returns the value of a footer key, or "".
func (f *File) Value(key string) string { return f.engine().Value(key) }

// Pages starts a stream over one column of a row group. It fails if the column
// is encrypted under a key that is missing.
func (f *File) Pages(rowGroup int, column *Node) (*PageStream, error) {
	chunk, err := f.engine().Chunk(rowGroup, column)
	if err != nil {
		return nil, err
	}
	return chunk.Pages(), nil
}

// Decoder returns a decoder for some columns, or for all if none is named.
func (f *File) Decoder(columns ...*Node) *Decoder { return f.engine().Decoder(columns...) }

type (
	// RowGroup is a run of Rows rows, from FirstRow, that are stored together.
	RowGroup = engine.RowGroup

	// PageStream gives pages in order from Next, or their headers alone from
	// NextHeader, and then io.EOF.
	PageStream = engine.PageStream
	// Page is a parsed Header, and the RawHeader and Body as they are stored:
	// compressed, and encrypted if the column is. CheckCRC checks the body.
	Page = engine.Page
	// PageHeader is a page's Type, Encoding, number of Entries, sizes, and Offset in
	// the file.
	PageHeader = engine.PageHeader
	// PageType is what a page holds.
	PageType = engine.PageType
	// Encoding is how a page's values are laid out, by its number in the standard.
	Encoding = engine.Encoding

	// Decoder gives a Batch for each row group from Next, and then io.EOF. It holds
	// nothing of a row group that it has returned.
	Decoder = engine.Decoder
	// Batch is the Rows of one row group, as a Vector for each of its Columns.
	Batch = engine.Batch
	// Vector is one column of a Batch, in memory. Entries iterates over it.
	Vector = engine.Vector
)

// The page types.
const (
	DataPageV1     = engine.DataPageV1
	DataPageV2     = engine.DataPageV2
	DictionaryPage = engine.DictionaryPage
	IndexPage      = engine.IndexPage
)
