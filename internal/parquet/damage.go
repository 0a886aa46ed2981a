package parquet

import (
	"errors"
	"io"
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/format"
)

// Under WriterOptions.RecoverRow, rows that cannot be read or recovered go in a lost page. It has a
// valid header, so that the rows after it keep their numbers, but no body and a CRC
// that no empty body has, so that every reader fails on it.
const lostCRC = 1

// Tolerates reports whether an error is damage that a copy goes on past.
func (w *Writer) Tolerates(err error) bool {
	return w.options.RecoverRow != nil && w.err == nil && errors.Is(err, ErrCorrupt)
}

// recoverRow adds a row that cannot be decoded.
func (c *ColumnWriter) recoverRow(from *Cursor, row int64) error {
	def, value, err := c.writer.options.RecoverRow(from.file, from.column, row)
	switch {
	case c.writer.Tolerates(err):
		return c.addLostRow(from, row)
	case err != nil:
		return err
	case value == nil:
		value = io.NewSectionReader(nil, 0, 0)
	}
	e := Entry{Def: def}
	if err := c.check(e, value.Size()); err != nil {
		return err
	}
	if value.Size() == 0 {
		return c.add(e, nil)
	}
	return c.addFrom(e, value, value.Size(), nil)
}

// isRecoverable reports whether a unit is damaged, but only in rows that RecoverRow knows.
// Any other damaged unit is better copied, which destroys nothing.
func (c *ColumnWriter) isRecoverable(r copyRun) bool {
	isDamaged := func(p *page) bool {
		_, err := r.chunk.load(p, false)
		return err != nil
	}
	if c.writer.options.RecoverRow == nil || c.options.Payload || !slices.ContainsFunc(r.pages, isDamaged) {
		return false
	}
	for row := r.first; row < r.end; row++ {
		if _, err := r.from.Row(row); err == nil {
			continue
		}
		if _, _, err := c.writer.options.RecoverRow(r.from.file, r.from.column, row); err != nil {
			return false
		}
	}
	return true
}

// addLostRow adds a row to a lost page, which it shares with its neighbours from the same
// old page.
func (c *ColumnWriter) addLostRow(from *Cursor, row int64) error {
	if err := c.endPage(); err != nil {
		return err
	}
	if err := from.enter(row); err != nil {
		return err
	}
	old := &from.chunk.dictionary // stands for all pages of a chunk whose index is lost
	if from.seek(row) == nil {
		old = from.page
	}
	if n := len(c.pages); n > 0 && c.pages[n-1].lostFrom == old && c.pages[n-1].lostRows < maxPageEntries {
		c.pages[n-1].lostRows++
		c.rows++
		c.entries++
		return nil
	}
	c.endDictionary()
	c.uncounted = true
	written := &writtenPage{kind: format.DataPage, encoding: format.Plain, lostFrom: old, lostRows: 1}
	if c.options.Bounds {
		written.bounds = boundsOf(from.chunk, old)
	}
	return c.countPage(written, 1, 1)
}

// boundsOf returns those of a page or, failing that, of its chunk.
func boundsOf(chunk *Chunk, p *page) bounds {
	if pages, err := chunk.Bounds(); err == nil && pages != nil && p.ordinal != dictionaryOrdinal {
		return bounds{min: pages[p.ordinal].Min, max: pages[p.ordinal].Max, set: true}
	}
	info := chunk.Info()
	return bounds{min: info.Min, max: info.Max, set: true}
}

func (p packer) packLost(written *writtenPage, entries int) error {
	header := &format.PageHeader{Type: written.kind, CRC: new(int32(lostCRC))}
	if written.kind == format.DictionaryPage {
		header.Dictionary = &format.DictionaryPageHeader{NumValues: int32(max(entries, 1)), Encoding: written.encoding}
	} else {
		written.kind, header.Type = format.DataPage, format.DataPage
		header.V1 = &format.DataPageHeader{
			NumValues: int32(entries), Encoding: written.encoding, DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE,
		}
	}
	return p.finish(written, header, nil)
}

// encryptDamaged carries over an encrypted page that fails its check. Under CTR
// most of its bytes are still right, so they are kept, behind a wrong CRC.
func (p packer) encryptDamaged(written *writtenPage, from *Chunk, h *PageHeader) error {
	p.damaged = true
	err := p.encryptAgain(written, from, h)
	if errors.Is(err, ErrCorrupt) {
		return p.packLost(written, h.Entries)
	}
	return err
}
