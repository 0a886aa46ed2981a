package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// Other writers often put all of a row group's images in one page, usually its
// dictionary. To encode such a page again because one row changed would replace
// every stored byte. So each stretch of rows that stays becomes a PLAIN page of its
// own, whose body is new levels followed by a part of the old page's body:
//
//	old   [ a b c d e f g ]
//	new   [ levels a b c ] [ levels e f g ]       after d is deleted
//
// That needs the stretch's values to lie side by side, as PLAIN values do. In a
// dictionary they do too, up to the next row that repeats a value.

// maxSpliceSize leaves room for the levels, below the 2 GiB of a page.
const maxSpliceSize = 1 << 30

// spliceSource returns the page that holds the values of the cursor's page, if it
// is large and parts of it can be kept. Otherwise it returns nil. Our own tables are
// not spliced, since their pages must end where a new pack would end them.
func (c *ColumnWriter) spliceSource(from *Cursor) *page {
	chunk, holder := from.chunk, from.page
	if c.writer.digests || c.options.Bounds || c.column.Type == Boolean ||
		c.cipher != nil || !c.storesLike(chunk) {
		return nil
	}
	// Whatever fails here fails again, and is reported, when the rows are decoded.
	h, err := chunk.headerOf(holder)
	if err != nil {
		return nil
	}
	small := c.writer.options.PageSize
	if format.Encoding(h.Encoding).UsesDictionary() {
		holder = &chunk.dictionary
		if c.buildsDictionaries() {
			// A splice ends the new chunk's dictionary, and later repeats are then stored in full.
			small = max(small, maxDictionarySize)
		}
	}
	h, err = chunk.headerOf(holder)
	if err != nil || h.PlainSize <= small || !h.holdsPlainValues() || !chunk.codecOf(h).MaySplice() {
		return nil
	}
	if next, err := chunk.continuation(from.page); err != nil || next != nil {
		return nil
	}
	return holder
}

// rewriteRows adds rows whose pages cannot be copied whole.
func (c *ColumnWriter) rewriteRows(from *Cursor, first, end int64) error {
	for first < end {
		if from.seek(first) != nil {
			return c.reencodeRows(from, first, end)
		}
		pageEnd := min(end, from.end)
		if err := c.rewriteRowsOfPage(from, first, pageEnd); err != nil {
			return err
		}
		first = pageEnd
	}
	return nil
}

// rewriteRowsOfPage splices the long stretches among some rows of the cursor's
// page, and decodes the other rows.
func (c *ColumnWriter) rewriteRowsOfPage(from *Cursor, first, end int64) error {
	holder := c.spliceSource(from)
	if holder == nil {
		return c.reencodeRows(from, first, end)
	}
	chunk, pageRow := from.chunk, from.first
	data, dataErr := chunk.load(from.page, true)
	held, heldErr := chunk.load(holder, true)
	if dataErr != nil || heldErr != nil {
		return c.reencodeRows(from, first, end)
	}
	for first < end {
		s := valueRun{data: data, holder: held.values, firstRow: int(first - pageRow)}
		s.extend(int(end-first), c.column.maxDef)
		next := first + int64(max(s.rows, 1))
		done, err := c.splice(chunk, s)
		if err == nil && !done {
			err = c.reencodeRows(from, first, next)
		}
		if err != nil {
			return err
		}
		first = next
	}
	return nil
}

// valueRun is some rows of a data page whose values lie side by side.
type valueRun struct {
	data           decodedPage
	holder         *values     // the data page's own, or the dictionary's
	firstRow, rows int         // counted in the data page
	plain          block.Range // of the holder's plain bytes
}

// extend takes in rows, up to most, for as long as their values follow on.
func (s *valueRun) extend(most, maxDef int) {
	for ; s.rows < most; s.rows++ {
		plain := s.plain
		first, end := s.data.span(s.firstRow + s.rows)
		for i := first; i < end; i++ {
			e, value := s.data.entry(i)
			if e.Def < maxDef {
				continue
			}
			_, value, err := s.data.values.resolve(value, s.holder)
			if err != nil {
				return
			}
			offset, size := s.holder.stored(value)
			offset, size = offset-s.holder.gap, size+s.holder.gap // with its length
			if plain.Size == 0 {
				plain.Off = offset
			}
			if offset != plain.Off+plain.Size || plain.Size+size > maxSpliceSize {
				return
			}
			plain.Size += size
		}
		s.plain = plain
	}
}

// levels returns the stretch's entries, without their values.
func (s valueRun) levels(column *Node) *openPage {
	first, _ := s.data.span(s.firstRow)
	_, end := s.data.span(s.firstRow + s.rows - 1)
	page := new(openPage)
	for i := first; i < end; i++ {
		e, _ := s.data.entry(i)
		page.addLevels(column, e)
	}
	return page
}

// splice adds a stretch as one page. It adds nothing, and returns false, if the
// stretch is too short to be worth a page or none of its stored bytes can be kept.
func (c *ColumnWriter) splice(from *Chunk, s valueRun) (bool, error) {
	if s.plain.Size <= c.writer.options.PageSize/4 {
		return false, nil
	}
	old, version := s.holder.header, c.writer.options.PageVersion
	if old.uncompressed {
		version = 2 // no other page can go without its chunk's codec
	}
	page := s.levels(c.column)
	unpacked := page.encode(c.column, version, 0)
	body, err := block.Splice(unpacked.plain, s.holder.plain.block, s.plain)
	if errors.Is(err, ErrCorrupt) {
		return false, nil // decoding the rows says which are damaged
	}
	if body == nil {
		return false, from.wrap(old.wrap(err))
	}
	header := c.completeHeader(unpacked.header, int64(len(unpacked.levels)+len(unpacked.plain))+s.plain.Size)
	if old.uncompressed {
		header.V2.IsCompressed = new(false)
	}
	// A reader checks a CRC by reading the whole page, so a large page gains none.
	if old.HasCRC {
		sum := crc32.NewIEEE()
		if _, err := io.Copy(sum, io.MultiReader(bytes.NewReader(unpacked.levels), io.NewSectionReader(body, 0, body.Size()))); err != nil {
			return false, from.wrap(old.wrap(err))
		}
		header.CRC = new(int32(sum.Sum32()))
	}
	kept := piece{source: from.file.source, offset: old.bodyOffset() + old.levelsSize() + body.Kept.Off, size: body.Kept.Size}
	written := page.summary(header)
	if err := c.packer().packSpliced(written, header, append(unpacked.levels, body.Front...), kept, body.Back); err != nil {
		return false, err
	}
	if err := cmp.Or(c.endPage(), c.writer.ctx.Err()); err != nil {
		return false, err
	}
	c.endDictionary()
	c.writer.stats.Copied += kept.size
	if c.options.Payload {
		c.writer.stats.Compressed += s.plain.Size - body.KeptPlain
	}
	return true, c.countPage(written, int64(page.rows), int64(page.entries))
}

// packSpliced spools the edges, so that a row group with many cuts takes no more memory.
func (p packer) packSpliced(written *writtenPage, header *format.PageHeader, front []byte, kept piece, back []byte) error {
	body, err := p.spool.put(nil, front)
	if err != nil {
		return err
	}
	body, err = p.spool.put(append(body, kept), back)
	if err != nil {
		return err
	}
	return p.finish(written, header, body)
}
