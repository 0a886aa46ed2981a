package parquet

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/crypt"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// readIndex returns the plaintext of a chunk's column index or offset index.
func (c *Chunk) readIndex(t crypt.Type) ([]byte, error) {
	offset, size, slot := deref(c.stored.ColumnIndexOffset), deref(c.stored.ColumnIndexLength), 0
	if t == crypt.OffsetIndex {
		offset, size, slot = deref(c.stored.OffsetIndexOffset), deref(c.stored.OffsetIndexLength), 1
	}
	if c.file.rebuilt {
		return nil, corrupt.Errorf("it was lost with the footer")
	}
	if size > maxPageIndexSize {
		return nil, corrupt.Errorf("it is over the page index size limit of %d MiB", maxPageIndexSize>>20)
	}
	stored, err := c.file.readData(offset, int64(size))
	if err != nil {
		return nil, err
	}
	if c.file.HasDigests() {
		at := ((c.group*len(c.file.schema.columns)+c.column.index)*2 + slot) * digestSize
		if !bytes.Equal(indexDigest(stored), c.file.indexDigests[at:at+digestSize]) {
			return nil, corrupt.Errorf("it does not match its digest, so it is damaged; %w", corrupt.ErrRestore)
		}
	}
	if c.cipher != nil {
		return c.cipher.Decrypt(stored, c.place(t, 0))
	}
	return stored, nil
}

func (c *Chunk) hasOffsetIndex() bool { return deref(c.stored.OffsetIndexLength) > 0 || c.file.rebuilt }

// hasColumnIndex is false for one of another writer's that cannot be used.
func (c *Chunk) hasColumnIndex() bool {
	switch {
	case c.file.rebuilt:
		return c.meta.Statistics != nil
	case deref(c.stored.ColumnIndexLength) <= 0 || !c.hasOffsetIndex():
		return false
	case c.file.HasDigests():
		return true
	}
	_, err := unlessCorrupt(&c.badColumnIndex, c.columnIndex)
	return !errors.Is(err, ErrCorrupt) && c.offsetIndexError() == nil
}

// readOffsetIndex returns the chunk's data pages. Each one's header is compared
// with its entry when it is read.
func (c *Chunk) readOffsetIndex() ([]*page, error) {
	var index format.OffsetIndex
	plain, err := c.readIndex(crypt.OffsetIndex)
	if err == nil {
		_, err = thrift.Unmarshal(plain, &index)
	}
	if err != nil {
		return nil, fmt.Errorf("its offset index: %w", err)
	}
	pages := make([]*page, len(index.Pages))
	next := c.start
	for i, location := range index.Pages {
		endRow := c.rows()
		if i+1 < len(pages) {
			endRow = index.Pages[i+1].FirstRow
		}
		if location.Offset < next || location.Size <= 0 || endRow < location.FirstRow || i == 0 && location.FirstRow != 0 {
			return nil, corrupt.Errorf("its offset index is out of order")
		}
		next = location.Offset + int64(location.Size)
		pages[i] = &page{
			offset: location.Offset, size: int64(location.Size), ordinal: i,
			firstRow: location.FirstRow, endRow: endRow, indexed: true,
		}
	}
	if !c.file.HasDigests() && !c.coversChunk(pages) {
		return nil, corrupt.Errorf("its offset index does not cover its pages")
	}
	groupForFetching(pages)
	return pages, nil
}

func (c *Chunk) columnIndex() (*format.ColumnIndex, error) {
	return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindColumnIndex, 0), func() (*format.ColumnIndex, int64, error) {
		pages, err := c.listedPages()
		if err != nil {
			return nil, 0, err
		}
		index, size, err := c.readColumnIndex(len(pages))
		if errors.Is(err, ErrCorrupt) && c.file.HasDigests() && c.column.Type == ByteArray {
			index, size, err = c.rebuildColumnIndex(pages)
		}
		const perPage = 64
		return index, int64(size + perPage*len(pages)), err
	})
}

func (c *Chunk) readColumnIndex(pages int) (index *format.ColumnIndex, size int, err error) {
	index = new(format.ColumnIndex)
	plain, err := c.readIndex(crypt.ColumnIndex)
	if err == nil {
		_, err = thrift.Unmarshal(plain, index)
	}
	if err == nil && (len(index.NullPages) != pages || len(index.Min) != pages || len(index.Max) != pages ||
		index.NullCounts != nil && len(index.NullCounts) != pages) {
		err = corrupt.Errorf("it does not have an entry for each page")
	}
	if err != nil {
		return nil, 0, fmt.Errorf("its column index: %w", err)
	}
	return index, len(plain), nil
}

// rebuildColumnIndex finds the bounds of byte arrays by reading them all.
func (c *Chunk) rebuildColumnIndex(pages []*page) (index *format.ColumnIndex, size int, err error) {
	index = new(format.ColumnIndex)
	cursor, firstRow := c.file.Cursor(c.column), c.file.groups[c.group].FirstRow
	for _, p := range pages {
		var b bounds
		for row := p.firstRow; row < p.endRow; row++ {
			entries, err := cursor.Row(firstRow + row)
			if err != nil {
				return nil, 0, err
			}
			for _, e := range entries {
				if e.Def == c.column.maxDef {
					b.widen(e.Value, e.Value)
				}
			}
		}
		index.NullPages, index.Min, index.Max = append(index.NullPages, !b.set), append(index.Min, b.min), append(index.Max, b.max)
		size += len(b.min) + len(b.max)
	}
	return index, size, nil
}

// PageBounds is the page index's entry for one data page.
type PageBounds struct {
	FirstRow, Rows int64  // counted from the start of the file
	Min, Max       []byte // the bounds of its values; they mean nothing if it has only nulls
}

// Bounds returns the chunk's page index, or nil if it has no column index that
// can be used. Another writer's Min and Max are not compared with the values.
func (c *Chunk) Bounds() ([]PageBounds, error) {
	if !c.hasColumnIndex() {
		return nil, nil
	}
	index, err := c.columnIndex()
	if err != nil {
		return nil, c.wrap(err)
	}
	pages, err := c.listedPages()
	if err != nil {
		return nil, c.wrap(err)
	}
	bounds := make([]PageBounds, len(pages))
	for i, p := range pages {
		bounds[i] = PageBounds{
			FirstRow: c.file.groups[c.group].FirstRow + p.firstRow, Rows: p.endRow - p.firstRow,
			Min: index.Min[i], Max: index.Max[i],
		}
	}
	return bounds, nil
}
