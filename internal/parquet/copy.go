package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"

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
	// kept, or a file that is often edited would end up in splinters.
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
	if err := c.splitWhole(); err != nil || c.holdWhole(from, first, count) {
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
		if err == nil && !started && c.spliceSource(from) != nil {
			c.run, started = copyRun{from: from, first: row, next: row, end: from.end}, true
		}
		if err == nil && !started || c.writer.tolerates(err) {
			err = c.recode(from, row)
			row++
		}
		if err != nil {
			return c.writer.fail(err)
		}
	}
	return c.writer.err
}

// startRun settles the run before, and starts another if a unit starts at row.
func (c *ColumnWriter) startRun(from *Cursor, row int64) (bool, error) {
	if err := c.settle(false); err != nil || from.computed != nil {
		return false, err
	}
	if err := from.seek(row); err != nil {
		return false, err
	}
	chunk := from.chunk
	if c.origin == nil {
		c.origin = chunk
	}
	if row != from.first || chunk.codec() != c.codec || (chunk.cipher == nil) != (c.cipher == nil) ||
		c.options.Bounds && (!chunk.hasColumnIndex() || !chunk.file.HasDigests()) {
		return false, nil
	}
	if c.options.Bounds {
		if _, err := chunk.Bounds(); err != nil {
			return false, err
		}
	}
	pages, err := c.unitAt(chunk, from.page)
	if err != nil || pages == nil {
		return false, chunk.fault(err)
	}
	var plainSize int64
	for _, p := range pages {
		header, err := chunk.headerOf(p)
		if err != nil {
			return false, chunk.fault(err)
		}
		plainSize += header.PlainSize
	}
	end := from.chunkRow + pages[len(pages)-1].endRow
	run := copyRun{from: from, chunk: chunk, pages: pages, first: row, next: row, end: end, small: c.isSmall(plainSize, end-row)}
	if c.isMendable(run) {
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

// settle writes the run, if there is one. newRowsFollow says why.
func (c *ColumnWriter) settle(newRowsFollow bool) error {
	if err := c.splitWhole(); err != nil || c.run.from == nil {
		return err
	}
	r := c.takeRun()
	followsSmall := c.open.entries > 0 && !c.open.anchored && c.isSmall(c.open.size, int64(c.open.rows))
	if r.pages != nil && r.next == r.end && (!r.small || !newRowsFollow && !followsSmall) {
		return c.writer.fail(c.copyUnit(r))
	}
	return c.writer.fail(c.rewriteRows(r.from, r.first, r.next))
}

func (c *ColumnWriter) recodeRows(from *Cursor, first, end int64) error {
	for row := first; row < end; row++ {
		if err := c.recode(from, row); err != nil {
			return err
		}
	}
	return nil
}

func (c *ColumnWriter) recode(from *Cursor, row int64) error {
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
	if c.writer.tolerates(err) && (!c.options.Payload || c.column.maxRep == 0) {
		return c.mend(from, row)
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
			return r.chunk.fault(err)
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
	packer, tolerant := c.packer(), c.writer.options.Mend != nil
	c.writer.jobs.Go(func() error {
		err := packer.encryptAgain(written, from, h)
		if tolerant && errors.Is(err, ErrCorrupt) {
			err = packer.encryptDamaged(written, from, h)
		}
		return from.fault(h.fault(err))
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
	if s := from.meta.Statistics; from.file.HasDigests() && s != nil && or(s.NullCount) == from.meta.NumValues {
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

// CopySelfReference stores a self-reference of another file's chunk ahead of the
// open row group, and returns its new range. It is decompressed only if this
// column has another codec, or just one of the two is encrypted.
func (c *ColumnWriter) CopySelfReference(from *Chunk, offset, size int64) (newOffset, stored int64, err error) {
	switch {
	case from.codec() != c.codec || (from.cipher == nil) != (c.cipher == nil):
		value, err := from.SelfReference(offset, size, UnknownSize)
		if err != nil {
			return 0, 0, err
		}
		return c.WriteSelfReference(io.NewSectionReader(value, 0, value.Size()), value.Size(), nil)
	case c.cipher == nil:
		c.writer.alignSelfReference(from, offset, size)
		newOffset, err = c.writer.CopyRange(from.file, offset, size)
		return newOffset, size, err
	}
	c.writer.stats.Copied += size
	return c.writer.writeRange(func(out io.Writer) error {
		compressed, err := from.decryptSelfReference(offset, size)
		if err != nil {
			return from.fault(err)
		}
		return c.encryptSelfReference(out, compressed)
	})
}

// CopyRange stores a range of another file as it is ahead of the open row group,
// and returns its new offset.
func (w *Writer) CopyRange(from *File, offset, size int64) (int64, error) {
	if err := from.checkRange(offset, size); err != nil {
		return 0, fmt.Errorf("%s: %w", from.Name(), err)
	}
	w.stats.Copied += size
	w.sink.queue(piece{source: from.source, offset: offset, size: size})
	return w.sink.offset - size, w.err
}
