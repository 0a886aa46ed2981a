package parquet

import (
	"bytes"
	"errors"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// chunkState is a column's share of the open row group.
type chunkState struct {
	dictionary     *dictionary // nil if the chunk builds none
	dictionaryPage *writtenPage
	pages          []*writtenPage
	rows, entries  int64 // of pages
	lengths        notedLengths

	// origin is the first chunk that rows were taken from. inOrder counts the
	// pages that were copied from it and have the same ordinal as there.
	origin  *Chunk
	inOrder int
	// uncounted is set if some page's nulls are not known, and unread if origin
	// was copied without a look at its pages.
	uncounted, unread bool
}

// chunkIndexes is a chunk's part of the page index, as it is stored.
type chunkIndexes struct{ column, offset []byte }

func (c *ColumnWriter) buildsDictionaries() bool {
	return !c.options.Payload && !c.options.NoDictionary && c.column.Type != Boolean
}

func (c *ColumnWriter) startChunk() {
	c.chunkState = chunkState{}
	if c.buildsDictionaries() {
		c.dictionary = &dictionary{indexes: map[string]uint32{}}
		for _, value := range c.seed {
			c.dictionary.indexOf(value, c.width)
		}
	}
}

// endChunk starts the jobs for the chunk's last pages.
func (c *ColumnWriter) endChunk() error {
	if c.run.whole {
		c.copyChunkRun()
	}
	if err := c.writeRun(false); err != nil {
		return err
	}
	if err := c.endPage(); err != nil {
		return err
	}
	for _, p := range c.pages {
		if p.lostRows > 0 {
			if err := c.packer().packLost(p, p.lostRows); err != nil {
				return err
			}
		}
	}
	if c.dictionary != nil && len(c.pages) > 0 {
		c.dictionaryPage = &writtenPage{kind: format.DictionaryPage, encoding: format.Plain, ordinal: dictionaryOrdinal}
		c.compressLater(c.dictionaryPage, c.dictionary.encode())
	}
	return nil
}

// isWholeCopy reports whether the chunk has exactly the data pages of its origin.
func (c *ColumnWriter) isWholeCopy() bool {
	if c.origin == nil || c.inOrder != len(c.pages) {
		return false
	}
	pages, err := c.origin.allPages()
	return err == nil && len(pages) == c.inOrder
}

// flushChunk queues the finished pages for output, and describes them.
func (c *ColumnWriter) flushChunk() (stored format.ColumnChunk, plainSize int64, err error) {
	meta := &format.ColumnMetaData{
		Type: c.column.Type.stored(), Path: c.column.pathParts(), Codec: int32(c.codec), NumValues: c.entries,
		Encodings: []format.Encoding{format.RLE},
	}
	stored = format.ColumnChunk{FileOffset: new(int64(0)), MetaData: meta}
	if c.dictionaryPage != nil {
		meta.DictionaryPageOffset = new(c.queuePage(c.dictionaryPage, meta))
	}
	meta.DataPageOffset = c.writer.sink.offset
	var locations format.OffsetIndex
	for _, p := range c.pages {
		locations.Pages = append(locations.Pages, format.PageLocation{Offset: c.queuePage(p, meta), Size: int32(p.size), FirstRow: p.firstRow})
	}
	indexes := chunkIndexes{offset: thrift.Marshal(&locations)}
	if c.origin != nil {
		stored.Unknown, meta.Unknown = c.origin.stored.Unknown, c.origin.meta.Unknown
		meta.KeyValues = c.origin.meta.KeyValues
	}
	// Our digests must not vouch for another writer's statistics.
	if !c.isWholeCopy() || c.writer.digests && !c.origin.file.HasDigests() {
		meta.Statistics, indexes.column = c.newStatistics()
	} else {
		indexes.column, err = c.inheritStatistics(meta)
		if err != nil {
			return stored, 0, err
		}
	}
	c.storeLengths(meta)
	plainSize = meta.TotalUncompressedSize
	if c.cipher != nil {
		indexes.offset = c.cipher.Encrypt(indexes.offset, c.place(crypt.OffsetIndex, 0))
		if indexes.column != nil {
			indexes.column = c.cipher.Encrypt(indexes.column, c.place(crypt.ColumnIndex, 0))
		}
		c.encryptMetadata(&stored)
	}
	c.writer.indexes = append(c.writer.indexes, indexes)
	c.startChunk()
	return stored, plainSize, nil
}

// queuePage accounts for a page in meta, and returns its offset.
func (c *ColumnWriter) queuePage(p *writtenPage, meta *format.ColumnMetaData) int64 {
	offset := c.writer.sink.offset
	for _, piece := range p.pieces {
		c.writer.sink.queue(piece)
	}
	meta.TotalCompressedSize += p.size
	meta.TotalUncompressedSize += p.plainSize
	if !slices.Contains(meta.Encodings, p.encoding) {
		meta.Encodings = append(meta.Encodings, p.encoding)
	}
	i := slices.IndexFunc(meta.EncodingStats, func(s format.PageEncodingStats) bool {
		return s.PageType == p.kind && s.Encoding == p.encoding
	})
	if i < 0 {
		i = len(meta.EncodingStats)
		meta.EncodingStats = append(meta.EncodingStats, format.PageEncodingStats{PageType: p.kind, Encoding: p.encoding})
	}
	meta.EncodingStats[i].Count++
	return offset
}

// inheritStatistics keeps the origin's statistics, and returns its column index.
func (c *ColumnWriter) inheritStatistics(meta *format.ColumnMetaData) ([]byte, error) {
	old := c.origin.meta
	meta.Encodings, meta.Statistics = old.Encodings, old.Statistics
	meta.SizeStatistics, meta.GeospatialStatistics = old.SizeStatistics, old.GeospatialStatistics
	if c.unread {
		meta.EncodingStats, meta.TotalUncompressedSize = old.EncodingStats, old.TotalUncompressedSize
	}
	if !c.origin.hasColumnIndex() {
		return nil, nil
	}
	index, err := c.origin.readIndex(crypt.ColumnIndex)
	if errors.Is(err, ErrCorrupt) {
		rebuilt, err := c.origin.columnIndex()
		if err == nil {
			return thrift.Marshal(rebuilt), nil
		}
	}
	return index, c.origin.wrap(err)
}

// newStatistics returns the chunk's statistics, and its column index if it has one.
func (c *ColumnWriter) newStatistics() (*format.Statistics, []byte) {
	statistics := new(format.Statistics)
	index := format.ColumnIndex{BoundaryOrder: ascending}
	var all bounds
	var nulls int64
	for _, p := range c.pages {
		nulls += p.nulls
		index.NullPages = append(index.NullPages, !p.bounds.set)
		index.Min, index.Max = append(index.Min, p.bounds.min), append(index.Max, p.bounds.max)
		index.NullCounts = append(index.NullCounts, p.nulls)
		if p.bounds.set {
			if all.set && bytes.Compare(p.bounds.min, all.max) < 0 {
				index.BoundaryOrder = unordered
			}
			all.widen(p.bounds.min, p.bounds.max)
		}
	}
	if !c.uncounted || c.column.maxDef == 0 {
		statistics.NullCount = &nulls
	} else {
		index.NullCounts = nil
	}
	if !c.options.Bounds {
		return statistics, nil
	}
	statistics.Min, statistics.Max = all.min, all.max
	return statistics, thrift.Marshal(&index)
}

// The boundary orders of a column index.
const (
	unordered = 0
	ascending = 1
)
