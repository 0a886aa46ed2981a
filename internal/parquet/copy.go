package parquet

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// copyRun is a stretch of another file's rows that may yet turn out to fill a
// unit: one page, or a dictionary with all the pages that use it. A filled unit
// is copied as stored. The rows of any other are spliced, or else decoded.
type copyRun struct {
	from  *Cursor // nil if there is no run
	chunk *Chunk
	pages []*page // the dictionary first, if there is one; nil for a run that can only be spliced
	// The unit has the rows from first to end, and the run those before next.
	first, next, end int64
	// small marks a unit that is better merged with new rows beside it than
	// kept, or a file that is often edited would end up with many tiny pages.
	small bool
	// whole marks all the rows of a chunk, whose pages are yet to be looked at.
	whole bool
}

// CopyRows adds count rows of another file's column, which has the same type
// and levels. Pages whose rows all arrive, in order, are not decompressed: they
// are copied with their original header bytes, or decrypted and encrypted again.
// So the other file must stay open until the Writer is closed.
func (c *ColumnWriter) CopyRows(from *Cursor, first, count int64) error {
	if source := from.column; source.Type != c.column.Type || source.maxDef != c.column.maxDef ||
		source.maxRep != c.column.maxRep || source.valueWidth() != c.width {
		return fmt.Errorf("column %s cannot take the rows of %s, whose type or levels differ", c.column.Path(), source.Path())
	}
	if err := c.splitChunkRun(); err != nil {
		return err
	}
	if c.startChunkRun(from, first, count) {
		return c.writer.err
	}
	return c.copyPages(from, first, first+count)
}

func (c *ColumnWriter) copyPages(from *Cursor, first, end int64) error {
	for row := first; row < end && c.writer.err == nil; {
		if r := &c.run; r.from == from && row == r.next && row < r.end {
			r.next = min(end, r.end)
			row = r.next
			continue
		}
		started, err := c.startRun(from, row)
		if err != nil && !c.writer.Tolerates(err) {
			return c.writer.fail(err)
		}
		if started {
			continue
		}
		if err := c.reencodeRow(from, row); err != nil {
			return c.writer.fail(err)
		}
		row++
	}
	return c.writer.err
}

// startRun writes the run before, and starts another if the rows from this one on might
// be copied or spliced.
func (c *ColumnWriter) startRun(from *Cursor, row int64) (bool, error) {
	if err := c.writeRun(false); err != nil || from.computed != nil {
		return false, err
	}
	if err := from.seek(row); err != nil {
		return false, err
	}
	if c.origin == nil {
		c.origin = from.chunk
	}
	if started, err := c.startUnit(from, row); started || err != nil {
		return started, err
	}
	if c.spliceSource(from) == nil {
		return false, nil
	}
	c.run = copyRun{from: from, first: row, next: row, end: from.end}
	return true, nil
}

// storesLike reports whether a chunk's compressed bytes would be valid in this column.
func (c *ColumnWriter) storesLike(chunk *Chunk) bool {
	return chunk.codec() == c.codec && (chunk.cipher == nil) == (c.cipher == nil)
}

// startUnit starts a run if a unit that can be copied starts at the cursor's row.
func (c *ColumnWriter) startUnit(from *Cursor, row int64) (bool, error) {
	chunk := from.chunk
	if row != from.first || !c.storesLike(chunk) || c.options.Bounds && (!chunk.hasColumnIndex() || !chunk.file.HasDigests()) {
		return false, nil
	}
	if c.options.Bounds {
		if _, err := chunk.Bounds(); err != nil {
			return false, err
		}
	}
	pages, err := c.unitAt(chunk, from.page)
	if err != nil || pages == nil {
		return false, chunk.wrap(err)
	}
	var plainSize int64
	for _, p := range pages {
		header, err := chunk.headerOf(p)
		if err != nil {
			return false, chunk.wrap(err)
		}
		plainSize += header.PlainSize
	}
	end := from.chunkRow + pages[len(pages)-1].endRow
	run := copyRun{from: from, chunk: chunk, pages: pages, first: row, next: row, end: end, small: c.isSmall(plainSize, end-row)}
	if c.isRecoverable(run) {
		return false, nil
	}
	c.run = run
	return true, nil
}

func (c *ColumnWriter) isSmall(size, rows int64) bool {
	return size < c.writer.options.PageSize/64 && rows < c.writer.options.PageRowLimit/16
}

// unitAt returns the unit that starts with a page, or nil if there is none that
// could go next in this chunk.
func (c *ColumnWriter) unitAt(chunk *Chunk, first *page) ([]*page, error) {
	header, err := chunk.headerOf(first)
	if err != nil {
		return nil, err
	}
	unit := []*page{first}
	if format.Encoding(header.Encoding).UsesDictionary() {
		if first.ordinal > 0 || len(c.pages) > 0 || c.open.entries > 0 {
			return nil, nil
		}
		all, err := chunk.allPages()
		if err != nil {
			return nil, err
		}
		unit = []*page{&chunk.dictionary}
		for _, p := range all {
			header, err = chunk.headerOf(p)
			if err != nil {
				return nil, err
			}
			if !format.Encoding(header.Encoding).UsesDictionary() {
				break
			}
			unit = append(unit, p)
		}
	}
	// The offset index that is written cannot describe a row that spans pages.
	for _, p := range unit {
		if next, err := chunk.continuation(p); err != nil || next != nil || p.continues {
			return nil, err
		}
	}
	return unit, nil
}

// takeRun ends the run, and returns it. Its rows may now be read, long after CopyRows
// returned. That must not overwrite entries that the caller has since got from the cursor.
func (c *ColumnWriter) takeRun() copyRun {
	r := c.run
	c.run, r.from.entries = copyRun{}, nil
	return r
}

// writeRun writes the run, if there is one. A small unit is decoded, and so merged with its
// neighbours, if new rows follow it or it follows a small open page.
func (c *ColumnWriter) writeRun(newRowsFollow bool) error {
	if err := c.splitChunkRun(); err != nil || c.run.from == nil {
		return err
	}
	r := c.takeRun()
	followsSmall := c.open.entries > 0 && !c.open.anchored && c.isSmall(c.open.size, int64(c.open.rows))
	isFilled, merges := r.pages != nil && r.next == r.end, r.small && (newRowsFollow || followsSmall)
	if isFilled && !merges {
		return c.writer.fail(c.copyUnit(r))
	}
	return c.writer.fail(c.rewriteRows(r.from, r.first, r.next))
}

func (c *ColumnWriter) reencodeRows(from *Cursor, first, end int64) error {
	for row := first; row < end; row++ {
		if err := c.reencodeRow(from, row); err != nil {
			return err
		}
	}
	return nil
}

func (c *ColumnWriter) reencodeRow(from *Cursor, row int64) error {
	read := from.Row
	if c.options.Payload {
		read = from.Levels
	}
	entries, err := read(row)
	for i, e := range entries {
		if err != nil {
			break
		}
		if !c.options.Payload || e.Def < c.column.maxDef {
			err = c.add(e, nil)
			continue
		}
		var value Blob
		value, err = from.Blob(row, i)
		if err == nil {
			err = c.addFrom(e, value, value.Size(), nil)
		}
	}
	// Part of a list of payloads may be added already.
	if c.writer.Tolerates(err) && (!c.options.Payload || c.column.maxRep == 0) {
		return c.recoverRow(from, row)
	}
	return err
}

// endDictionary keeps later pages from using a dictionary that is being built here.
func (c *ColumnWriter) endDictionary() {
	if len(c.pages) == 0 {
		c.dictionary = nil
	} else if c.dictionary != nil {
		c.dictionary.closed = true
	}
}

func (c *ColumnWriter) copyUnit(r copyRun) error {
	if err := cmp.Or(c.endPage(), c.writer.ctx.Err()); err != nil {
		return err
	}
	c.endDictionary()
	for _, p := range r.pages {
		if err := c.copyPage(r.chunk, p); err != nil {
			return r.chunk.wrap(err)
		}
	}
	return nil
}

func (c *ColumnWriter) copyPage(from *Chunk, p *page) error {
	h, err := from.headerOf(p)
	if err != nil || h.isData() && h.Entries == 0 {
		return err
	}
	written := &writtenPage{kind: format.PageType(h.Type), encoding: format.Encoding(h.Encoding), ordinal: dictionaryOrdinal}
	if !h.isData() {
		c.dictionaryPage = written
	} else if err := c.countCopy(written, from, p, h); err != nil {
		return err
	}
	c.writer.stats.Copied += h.end() - h.Offset
	if c.cipher == nil {
		written.size, written.plainSize = h.end()-h.Offset, h.HeaderSize+h.PlainSize
		written.pieces = []piece{{source: from.file.source, offset: h.Offset, size: written.size}}
		return nil
	}
	packer, tolerant := c.packer(), c.writer.options.RecoverRow != nil
	c.writer.jobs.Go(func() error {
		err := packer.encryptAgain(written, from, h)
		if tolerant && errors.Is(err, ErrCorrupt) {
			err = packer.encryptDamaged(written, from, h)
		}
		return from.wrap(h.wrap(err))
	})
	return nil
}

func (c *ColumnWriter) countCopy(written *writtenPage, from *Chunk, p *page, h *PageHeader) error {
	if c.options.Bounds {
		index, err := from.columnIndex()
		if err != nil {
			return err
		}
		written.bounds = bounds{min: index.Min[p.ordinal], max: index.Max[p.ordinal], set: !index.NullPages[p.ordinal]}
	}
	if s := from.meta.Statistics; from.file.HasDigests() && s != nil && deref(s.NullCount) == from.meta.NumValues {
		written.nulls = int64(h.Entries) // so that a column of nulls still need not be read
	} else {
		c.uncounted = true
	}
	if from == c.origin && p.ordinal == len(c.pages) {
		c.inOrder++
	}
	return c.countPage(written, p.endRow-p.firstRow, int64(h.Entries))
}

// encryptAgain checks the old CRC even under NoVerify, since the new one would hide damage.
func (p packer) encryptAgain(written *writtenPage, from *Chunk, h *PageHeader) error {
	header, _, err := from.readStoredHeader(h.Offset, h.ordinal)
	if err != nil {
		return err
	}
	body, err := from.file.readData(h.bodyOffset(), h.BodySize)
	if err != nil {
		return err
	}
	clear := clearLevels(h, body)
	body, err = from.decryptBody(h, body, !p.damaged)
	if err != nil {
		return err
	}
	return p.pack(written, header, body, clear)
}
