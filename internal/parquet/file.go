package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Cache holds decoded data, up to a number of bytes, for any number of files.
// It is safe for concurrent use.
type Cache = block.Pool

// NewCache returns a cache of size bytes. A large page that can only be decoded
// from its start spills to a temporary file in spillDir, or in the system's
// temporary directory if that is "".
func NewCache(size int64, spillDir string) *Cache {
	return block.NewPool(cache.New(size), spillDir)
}

// ReaderOptions configures Open. The zero value reads an unencrypted file.
type ReaderOptions struct {
	// Name starts every error message.
	Name string
	// Keys returns the keys to try for a piece of key metadata.
	Keys func(metadata []byte) ([][]byte, error)
	// AADPrefix is needed for a file that was written without storing its own.
	AADPrefix []byte
	// Cache is shared by the file's cursors. By default the file has one of its
	// own, of 32 MiB.
	Cache *Cache
	// NoVerify skips page CRCs.
	NoVerify bool
	// Local says that reads are cheap. Another writer's page index is then
	// compared with the header of every page up to the one that is read, and not
	// only with that one.
	Local bool
	// DeferRowGroups leaves what the footer says of each row group undecoded until
	// that is wanted. It suits a file of which few may be read.
	DeferRowGroups bool
}

func (o ReaderOptions) withDefaults() ReaderOptions {
	o.Name = cmp.Or(o.Name, "the Parquet file")
	if o.Cache == nil {
		o.Cache = NewCache(32<<20, "")
	}
	return o
}

// File is an open Parquet file. It is safe for concurrent use.
type File struct {
	source  *rangeSource
	options ReaderOptions
	blocks  *block.Pool

	footer  format.FileMetaData
	dataEnd int64 // where the footer starts
	schema  *Schema
	groups  []RowGroup
	// deferred is nil unless the row groups were deferred, and then has each.
	deferred []deferredGroup
	// indexDigests is nil unless parquetfs wrote the file.
	indexDigests []byte
	decryptor    *decryptor // nil unless encrypted

	chunks  []lazyChunk    // row group by row group
	origins []columnOrigin // nil unless projected

	rebuilt    bool // the footer was made from the pages, and there is no page index
	incomplete error
}

// RowGroup is a run of rows whose columns are stored together.
type RowGroup struct {
	FirstRow, Rows int64 // counted from the start of the file
}

// Open reads the footer of the size bytes in source, which must stay readable
// for as long as the File is used.
func Open(source io.ReaderAt, size int64, options ReaderOptions) (*File, error) {
	options = options.withDefaults()
	f := &File{source: &rangeSource{source}, options: options, blocks: options.Cache}
	err := f.readFooter(size)
	if err == nil {
		err = f.interpretFooter()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", options.Name, err)
	}
	return f, nil
}

func (f *File) interpretFooter() (err error) {
	f.schema, err = parseSchema(f.footer.Schema)
	if err != nil {
		return err
	}
	// The footer's own row count is ignored: some writers leave it at 0.
	var rows int64
	f.groups = slices.Grow(f.groups, len(f.footer.RowGroups))
	for i, group := range f.footer.RowGroups {
		if len(group.Columns) != len(f.schema.columns) {
			return corrupt.Errorf("row group %d has %d columns, but the schema has %d", i, len(group.Columns), len(f.schema.columns))
		}
		if f.decryptor == nil && hasEncryptedColumns(group) {
			return corrupt.Errorf("the footer is damaged: it has encrypted columns, but names no cipher; %w", corrupt.ErrRestore)
		}
		if group.NumRows < 0 || group.NumRows > maxRows-rows {
			return corrupt.Errorf("row group %d claims %d rows; the limit for a file is %d", i, group.NumRows, int64(maxRows))
		}
		f.groups = append(f.groups, RowGroup{FirstRow: rows, Rows: group.NumRows})
		rows += group.NumRows
	}
	f.chunks = make([]lazyChunk, len(f.groups)*len(f.schema.columns))
	return nil
}

// Name returns ReaderOptions.Name.
func (f *File) Name() string { return f.options.Name }

// Cache returns the cache that the file uses.
func (f *File) Cache() *Cache { return f.options.Cache }

// Schema returns the file's schema.
func (f *File) Schema() *Schema { return f.schema }

// RowGroups returns the row groups, in order.
func (f *File) RowGroups() []RowGroup { return f.groups }

// Rows returns the number of rows.
func (f *File) Rows() int64 {
	if len(f.groups) == 0 {
		return 0
	}
	last := f.groups[len(f.groups)-1]
	return last.FirstRow + last.Rows
}

// RowGroupOf returns the index of the row group that holds a row, or the number
// of row groups if none does.
func (f *File) RowGroupOf(row int64) int {
	return sort.Search(len(f.groups), func(i int) bool { return f.groups[i].FirstRow+f.groups[i].Rows > row })
}

// CreatedBy names the program that wrote the file.
func (f *File) CreatedBy() string { return deref(f.footer.CreatedBy) }

// Keys lists the footer's keys, in order.
func (f *File) Keys() []string {
	keys := make([]string, len(f.footer.KeyValues))
	for i, pair := range f.footer.KeyValues {
		keys[i] = pair.Key
	}
	return keys
}

// Value returns the value of a footer key, or "".
func (f *File) Value(key string) string {
	for _, pair := range f.footer.KeyValues {
		if pair.Key == key {
			return deref(pair.Value)
		}
	}
	return ""
}

// Range returns stored bytes as they are. They must lie between the leading
// magic number and the footer.
func (f *File) Range(offset, size int64) (Blob, error) {
	if err := f.checkRange(offset, size); err != nil {
		return Blob{}, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return Blob{from: f.source, offset: offset, size: size, name: f.Name()}, nil
}

func (f *File) checkRange(offset, size int64) error {
	if offset < int64(len(magic)) || size < 0 || size > f.dataEnd-offset {
		return corrupt.Errorf("%d bytes at offset %d are outside the file's data, which ends at %d", size, offset, f.dataEnd)
	}
	return nil
}

// readData reads a range that the file's own metadata names.
func (f *File) readData(offset, size int64) ([]byte, error) {
	if err := f.checkRange(offset, size); err != nil {
		return nil, err
	}
	return readAt(f.source, offset, size)
}

func readAt(source io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	return data, readFull(source, data, offset)
}

// readFull never returns io.EOF, which callers would take for an orderly end.
func readFull(source io.ReaderAt, p []byte, offset int64) error {
	n, err := source.ReadAt(p, offset)
	if n == len(p) && (err == nil || err == io.EOF) {
		return nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		return fmt.Errorf("the data ends at byte %d, sooner than when it was opened: %w", offset+int64(n), io.ErrUnexpectedEOF)
	}
	return err
}

// willRead lets a remote source fetch a range in one request.
func (f *File) willRead(offset, size int64) {
	if remote, ok := f.source.ReaderAt.(interface{ WillRead(offset, size int64) }); ok && f.checkRange(offset, size) == nil {
		remote.WillRead(offset, size)
	}
}

// Pages starts a stream over one column of a row group. It fails if the column
// is encrypted under a key that is missing.
func (f *File) Pages(rowGroup int, column *Node) (*PageStream, error) {
	chunk, err := f.Chunk(rowGroup, column)
	if err != nil {
		return nil, err
	}
	return chunk.Pages(), nil
}
