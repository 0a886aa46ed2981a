package parquet

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/task"
)

// Chunk is one column of one row group. It is safe for concurrent use.
type Chunk struct {
	file   *File
	group  int
	column *Node
	name   string // for errors
	owner  uint64 // of its cache entries

	computed *computed // nil unless it has no pages

	stored *format.ColumnChunk
	meta   *format.ColumnMetaData
	cipher *crypt.Cipher // nil unless encrypted
	key    []byte        // set if the column has a key of its own

	start      int64
	dictionary page // the first page, if it turns out to be one
	directory  directory
	ahead      readAhead

	miscounted     bool // the footer's count of values cannot be right
	badColumnIndex stickyError
	nullCountOnce  sync.Once
	wrongNullCount atomic.Bool
}

// The kinds of cache entry that a chunk owns.
const (
	kindPlaintext uint32 = iota
	kindBlock
	kindDecoded
	kindLevels
	kindValues
	kindDecompressedPage
	kindSelfReference
	kindColumnIndex
)

// lazyChunk is a chunk that is opened when it is first asked for.
type lazyChunk struct {
	once  sync.Once
	chunk *Chunk
	err   error
}

// Chunk returns a column of a row group. It fails if the column's key is
// missing.
func (f *File) Chunk(rowGroup int, column *Node) (*Chunk, error) {
	if column == nil {
		return nil, fmt.Errorf("%s: there is no such column", f.Name())
	}
	if rowGroup < 0 || rowGroup >= len(f.groups) || column.Type == Group || column.index >= len(f.schema.columns) {
		return nil, fmt.Errorf("%s: there is no column %s in row group %d", f.Name(), column.Path(), rowGroup)
	}
	lazy := &f.chunks[rowGroup*len(f.schema.columns)+column.index]
	lazy.once.Do(func() {
		// A panic would leave later callers with neither a chunk nor an error.
		lazy.err = task.Catch(func() (err error) {
			lazy.chunk, err = f.openChunk(rowGroup, column.index)
			return err
		})
	})
	return lazy.chunk, lazy.err
}

var errSummaryFile = adviceGiven{corrupt.Errorf("its pages are in another file, as in a _metadata summary; open the data files instead")}

func (f *File) openChunk(group, column int) (*Chunk, error) {
	c := &Chunk{file: f, group: group, column: f.schema.columns[column], owner: cache.NewOwner()}
	c.name = fmt.Sprintf("%s: row group %d, column %s", f.Name(), group, c.column.Path())
	f.decodeDeferred(group)
	c.stored = &f.footer.RowGroups[group].Columns[column]
	c.meta = c.stored.MetaData
	c.computed = f.originOf(column).computed
	if c.computed != nil {
		if err := c.openComputed(); err != nil {
			return nil, err
		}
	} else if c.stored.Crypto != nil {
		if err := c.findKey(); err != nil {
			return nil, c.wrap(err)
		}
	}
	switch m := c.meta; {
	case m == nil:
		return nil, c.wrap(corrupt.Errorf("the footer does not describe it"))
	case deref(c.stored.FilePath) != "":
		return nil, c.wrap(errSummaryFile)
	case m.Type != c.column.Type.stored():
		return nil, c.wrap(corrupt.Errorf("its type is not the schema's"))
	}
	if err := c.checkValueCount(); err != nil {
		return nil, c.wrap(err)
	}
	c.start = c.meta.DataPageOffset
	if offset := deref(c.meta.DictionaryPageOffset); offset > 0 && (offset < c.start || c.start == 0) {
		c.start = offset
	}
	c.dictionary = page{offset: c.start, ordinal: dictionaryOrdinal}
	return c, nil
}

func (c *Chunk) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.name, withAdvice(err))
}

func (c *Chunk) rows() int64 { return c.file.groups[c.group].Rows }

func (c *Chunk) codec() block.Codec { return block.Codec(c.meta.Codec) }

func (c *Chunk) cacheKey(kind uint32, offset int64) cache.Key {
	return cache.Key{Owner: c.owner, Kind: kind, A: offset}
}

func (c *Chunk) place(t crypt.Type, position int64) crypt.Place {
	group := c.group
	if ordinal := c.file.footer.RowGroups[c.group].Ordinal; ordinal != nil {
		group = int(*ordinal)
	}
	return crypt.Place{Type: t, RowGroup: group, Column: c.file.originOf(c.column.index).position, Position: position}
}

// ChunkInfo is what the footer says about a chunk. Another writer's Entries, Min
// and Max may be wrong.
type ChunkInfo struct {
	Codec        string // "none", "snappy", "gzip", "lzo", "brotli", "lz4", "zstd" or "lz4_raw"
	Offset, Size int64  // of the stored pages, headers included
	PlainSize    int64  // Size before compression
	Entries      int64  // the values and the nulls
	Encrypted    bool   // whether its pages are
	Min, Max     []byte // the bounds of its values, if the writer recorded them
}

// Info describes the chunk.
func (c *Chunk) Info() ChunkInfo {
	info := ChunkInfo{
		Codec: c.codec().String(), Offset: c.start, Size: c.meta.TotalCompressedSize,
		PlainSize: c.meta.TotalUncompressedSize, Entries: c.meta.NumValues, Encrypted: c.cipher != nil,
	}
	if statistics := c.meta.Statistics; statistics != nil {
		info.Min, info.Max = statistics.Min, statistics.Max
	}
	return info
}

// hasTags reports whether GCM vouches for the chunk's pages and self-references.
func (c *Chunk) hasTags() bool { return c.cipher != nil && c.cipher.Authenticates(crypt.DataPage) }

// trustsFrames reports whether a block's frame checksums are check enough. They
// are not under CTR, where they can be altered along with the bytes.
func (c *Chunk) trustsFrames(plain block.Block) bool {
	return c.file.HasDigests() && c.cipher == nil && plain.SelfChecking()
}
