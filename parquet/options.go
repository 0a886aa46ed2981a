package parquet

import (
	"context"

	"github.com/parquetfs/parquetfs/chunk"
	engine "github.com/parquetfs/parquetfs/internal/parquet"
)

// WriterOptions configures a [Writer]. The zero value writes version 1 pages,
// compresses them with zstd, and ends them where Apache Arrow's content-defined
// chunker would.
type WriterOptions struct {
	// Codec is "zstd", "snappy", "gzip", "lz4_raw", "brotli" or "none".
	Codec string
	// Level is the codec's compression level, or nil for its default.
	Level *int
	// PageSize ends a page once it has this many bytes of values. The default is 1 MiB.
	PageSize int64
	// PageRowLimit ends a page once it has this many rows. The default is 20,000.
	PageRowLimit int64
	// PageVersion is 1 or 2.
	PageVersion int
	// Chunking tunes the chunker. The zero value means Arrow's defaults.
	Chunking chunk.Options
	// NoChunking ends pages only at PageSize and PageRowLimit.
	NoChunking bool
	// Encryption is nil for a file that is not encrypted.
	Encryption *Encryption
	// Columns has the options of single columns, by dotted path.
	Columns map[string]ColumnOptions
	// TempDir takes the pages of a row group that do not fit in memory. The
	// default is the system's temporary directory.
	TempDir string
	// Context, unless nil, makes the Writer fail soon after it ends, even in the
	// middle of a long value.
	Context context.Context
}

// ColumnOptions configures one column.
type ColumnOptions struct {
	// Payload marks a column of long values, such as images. It gets no dictionary.
	Payload bool
	// Anchors ends pages by each value's SHA-256, as [chunk.EndsPage] describes, in
	// place of Arrow's chunker. It suits a column whose values are whole files.
	Anchors bool
	// NoDictionary is for values that seldom repeat.
	NoDictionary bool
	// Bounds records the least and the greatest byte array of each page and chunk,
	// in full, so that readers can search a sorted column.
	Bounds bool
}

// Encryption describes Parquet's modular encryption of a file.
type Encryption struct {
	// FooterKey encrypts the footer, and each column that is not in ColumnKeys.
	FooterKey Key
	// ColumnKeys gives columns their own keys, by dotted path. The zero Key leaves
	// a column unencrypted.
	ColumnKeys map[string]Key
	// CTR selects AES_GCM_CTR_V1, which does not authenticate pages, in place of AES_GCM_V1.
	CTR bool
	// PlaintextFooter signs the footer instead of encrypting it.
	PlaintextFooter bool
	// AADPrefix ties the file to a name, so that no other file can be swapped in for it.
	AADPrefix []byte
	// SupplyAADPrefix leaves the prefix out of the file, so that readers must supply it.
	SupplyAADPrefix bool
}

// Key is an AES key, and what a reader finds it by.
type Key struct {
	Bytes    []byte // 16, 24 or 32 of them
	Metadata []byte // stored in the file, and given to ReaderOptions.Keys
}

func (o WriterOptions) forEngine() engine.WriterOptions {
	columns := map[string]engine.ColumnOptions{}
	for path, column := range o.Columns {
		columns[path] = engine.ColumnOptions(column)
	}
	return engine.WriterOptions{
		Codec: o.Codec, Level: o.Level, PageSize: o.PageSize, PageRowLimit: o.PageRowLimit, PageVersion: o.PageVersion,
		Chunking: o.Chunking, NoChunking: o.NoChunking, Encryption: o.Encryption.forEngine(), Columns: columns,
		TempDir: o.TempDir, Context: o.Context,
	}
}

func (e *Encryption) forEngine() *engine.Encryption {
	if e == nil {
		return nil
	}
	keys := map[string]engine.Key{}
	for path, key := range e.ColumnKeys {
		keys[path] = engine.Key(key)
	}
	return &engine.Encryption{
		FooterKey: engine.Key(e.FooterKey), ColumnKeys: keys, CTR: e.CTR, PlaintextFooter: e.PlaintextFooter,
		AADPrefix: e.AADPrefix, SupplyAADPrefix: e.SupplyAADPrefix,
	}
}
