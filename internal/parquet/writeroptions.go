package parquet

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/setting"
)

const (
	defaultPageSize     = 1 << 20
	defaultPageRowLimit = 20_000
	maxPageSizeOption   = 1 << 30
	maxDictionarySize   = 1 << 20
)

// WriterOptions configures a Writer. The zero value writes V1 pages under zstd,
// cut by Arrow's chunker.
type WriterOptions struct {
	// Codec is "zstd", "snappy", "gzip", "lz4_raw", "brotli" or "none".
	Codec string
	// Level is the codec's level, or nil for its default.
	Level *int
	// A page ends once it has PageSize bytes of values (1 MiB) or PageRowLimit
	// rows (20,000).
	PageSize, PageRowLimit int64
	// PageVersion is 1 or 2.
	PageVersion int
	// Chunking tunes Arrow's chunker; the zero value is its default.
	Chunking chunk.Options
	// NoChunking ends pages only at the limits, and gives zstd frames one size.
	NoChunking bool
	// Encryption is nil for a plain file.
	Encryption *Encryption
	// Columns holds the exceptions, by dotted path.
	Columns map[string]ColumnOptions
	// TempDir takes the pages of a row group that do not fit in memory. The
	// default is the system's temporary directory.
	TempDir string
	// Context, unless nil, fails the Writer soon after it ends, even in the middle
	// of a long value or copy.
	Context context.Context
	// RecoverRow, unless nil, makes CopyRows go on past damage. It is asked for each row
	// that cannot be decoded, and gives the level and the value, nil for a null, of
	// its one entry. If it fails with ErrCorrupt, the row goes in a page that fails
	// its checks, so that damage never passes for data.
	RecoverRow func(from *File, column *Node, row int64) (def int, value *io.SectionReader, err error)
}

// ColumnOptions configures one column.
type ColumnOptions struct {
	// Payload marks a column of long values. It gets no dictionary.
	Payload bool
	// Anchors ends pages at file anchors instead of by Arrow's chunker.
	Anchors bool
	// NoDictionary is for values that seldom repeat.
	NoDictionary bool
	// Bounds records the least and greatest byte array of each page and chunk,
	// whole, so that a sorted column can be searched.
	Bounds bool
}

// Validate says what is wrong with the options, and what would be valid.
func (o WriterOptions) Validate() error {
	o = o.withDefaults()
	switch {
	case o.PageSize < 1 || o.PageSize > maxPageSizeOption:
		return fmt.Errorf("%v is %d, but must be from 1 byte to 1 GiB", setting.PageSize, o.PageSize)
	case o.PageRowLimit < 1:
		return fmt.Errorf("the page row limit is %d, but must be 1 or more", o.PageRowLimit)
	case o.PageVersion != 1 && o.PageVersion != 2:
		return fmt.Errorf("the page version is %d, but must be 1 or 2", o.PageVersion)
	}
	codec, err := o.codec()
	if err != nil {
		return err
	}
	if _, err := block.NewCompressor(codec, o.Level, !o.NoChunking); err != nil {
		return err
	}
	return o.Chunking.Validate()
}

func (o WriterOptions) codec() (block.Codec, error) { return block.ParseCodec(cmp.Or(o.Codec, "zstd")) }

func (o WriterOptions) withDefaults() WriterOptions {
	o.PageSize = cmp.Or(o.PageSize, defaultPageSize)
	o.PageRowLimit = cmp.Or(o.PageRowLimit, defaultPageRowLimit)
	o.PageVersion = cmp.Or(o.PageVersion, 1)
	o.Chunking = cmp.Or(o.Chunking, chunk.DefaultOptions())
	return o
}
