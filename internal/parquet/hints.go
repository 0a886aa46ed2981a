package parquet

import (
	"errors"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Another writer's page index and counts are hints, and the pages decide.
//
// A page's first row depends on every page before it, so an index can be wrong
// and still agree with the page that is read. Hence all the headers up to that
// page are compared with it. On a remote source each would be a request, so there
// the index must tile its chunk and agree with the page that is read; and in a
// repeated column with the last page, which counting values as rows cannot do.
//
// If they differ, the index may be wrong or a page damaged. The headers win if
// they add up to the whole chunk, which damaged ones do not.

// confirm checks the index as far as page p, and reports whether the directory
// was replaced. The caller holds its lock.
func (c *Chunk) confirm(p *page, thoroughly bool) (replaced bool, err error) {
	d := &c.directory
	if !p.indexed || c.file.HasDigests() || d.walked || p.ordinal < d.confirmed {
		return false, nil
	}
	if thoroughly || c.file.options.Local {
		for err == nil && d.confirmed <= p.ordinal {
			err = c.checkPage(d.pages[d.confirmed])
			if err == nil {
				d.confirmed++
			}
		}
	} else if err = c.checkPage(p); err == nil && p.ordinal > 0 && c.column.maxRep > 0 {
		err = c.checkPage(d.pages[len(d.pages)-1])
	}
	if !errors.Is(err, ErrCorrupt) {
		return false, err
	}
	pages, walkErr := c.walk()
	if walkErr != nil && !errors.Is(walkErr, ErrCorrupt) {
		return false, walkErr
	}
	d.walked = true
	if walkErr == nil {
		d.pages, d.wrongIndex = pages, err
	}
	return walkErr == nil, nil
}

func (c *Chunk) checkPage(p *page) error {
	_, err := c.headerOf(p)
	if err == nil && c.column.maxRep > 0 && !p.rowsPassed {
		_, err = c.lazyLevels(p)
		p.rowsPassed = err == nil
	}
	return err
}

// tiles reports whether an offset index leaves no gap and no page without rows.
func (c *Chunk) tiles(pages []*page) bool {
	if len(pages) == 0 {
		return c.rows() == 0
	}
	for i, p := range pages {
		if p.endRow == p.firstRow || i > 0 && p.offset != pages[i-1].offset+pages[i-1].size {
			return false
		}
	}
	last := pages[len(pages)-1]
	return last.offset+last.size >= c.start+c.meta.TotalCompressedSize
}

// walk lists the pages from their headers, and fails unless they hold every row.
func (c *Chunk) walk() ([]*page, error) {
	d := directory{scan: c.Pages()}
	for !d.complete {
		if err := c.scanHeader(&d); err != nil {
			return nil, err
		}
	}
	return d.pages, c.checkAllRows(d.pages)
}

// checkValueCount compares the footer's counts of values and rows. Where another
// writer's differ, the pages will have to bear out the rows.
func (c *Chunk) checkValueCount() error {
	values, rows := c.meta.NumValues, c.rows()
	if values == rows || values > rows && c.column.maxRep > 0 {
		return nil
	}
	if c.file.HasDigests() {
		return corrupt.Errorf("it has %d values for %d rows", values, rows)
	}
	c.meta, c.miscounted = new(*c.meta), true
	c.meta.NumValues = rows
	return nil
}

// Nullness is what metadata says about a row's entries.
type Nullness int

// The answers of Cursor.Nullness.
const (
	MaybeNull Nullness = iota
	NeverNull
	AlwaysNull
)

// Nullness answers from the schema, the statistics and the page index, and reads
// no values. It gives MaybeNull when they do not say, or cannot be read, and for
// another writer's file wherever the levels are cheap to read instead.
func (c *Cursor) Nullness(row int64) Nullness {
	if c.column.maxDef == 0 {
		return NeverNull
	}
	if c.computed != nil {
		return c.computedNullness(row)
	}
	if c.enter(row) != nil {
		return MaybeNull
	}
	nulls, counted := c.chunk.nullCount()
	switch ours := c.file.HasDigests(); {
	case counted && nulls == 0 && (ours || c.chunk.believesNoNulls()):
		return NeverNull
	case !ours:
		return MaybeNull
	case counted && nulls == c.chunk.meta.NumValues:
		return AlwaysNull
	case !c.chunk.hasColumnIndex() || c.seek(row) != nil:
		return MaybeNull
	}
	index, err := c.chunk.columnIndex()
	if i := c.page.ordinal; err == nil && index.NullCounts != nil && index.NullPages[i] && index.NullCounts[i] >= c.end-c.first {
		return AlwaysNull
	}
	return MaybeNull
}

func (c *Chunk) nullCount() (nulls int64, counted bool) {
	if statistics := c.meta.Statistics; statistics != nil && statistics.NullCount != nil {
		return *statistics.NullCount, true
	}
	return 0, false
}

// miscountsNulls matches Arrow C++ before version 6.
var miscountsNulls = regexp.MustCompile(`^parquet-cpp(-arrow)? version [0-5]\.`)

// cheapLocalFile is the largest whose levels are all read rather than believe a
// count of nulls.
const cheapLocalFile = 64 << 20

// believesNoNulls decides on another writer's claim that a chunk has no nulls.
// Without it, a listing reads every payload. If it is wrong, a null is listed as a
// value that fails to open.
func (c *Chunk) believesNoNulls() bool {
	c.doubtOnce.Do(func() {
		f := c.file
		doubted := f.dataEnd <= wholeFetchSize || f.options.Local && f.dataEnd <= cheapLocalFile || miscountsNulls.MatchString(f.CreatedBy())
		if sizes := c.meta.SizeStatistics; sizes != nil && len(sizes.DefinitionLevels) > c.column.maxDef {
			doubted = doubted || slices.Max(sizes.DefinitionLevels[:c.column.maxDef]) > 0
		}
		if doubted || f.options.Local && c.pagesAdmitNulls() {
			c.doubtsNullCount.Store(true)
		}
	})
	return !c.doubtsNullCount.Load()
}

// pagesAdmitNulls looks at what is counted for each page, and at the levels of
// those that are small, as under a dictionary.
func (c *Chunk) pagesAdmitNulls() bool {
	const smallPage = 64 << 10
	pages, err := c.allPages()
	if err != nil {
		return true
	}
	if c.hasColumnIndex() {
		if index, err := c.columnIndex(); err != nil || slices.ContainsFunc(index.NullCounts, func(n int64) bool { return n > 0 }) {
			return true
		}
	}
	return slices.ContainsFunc(pages, func(p *page) bool {
		h, err := c.headerOf(p)
		if err != nil || h.nulls > 0 || h.PlainSize > smallPage {
			return err != nil || h.nulls > 0
		}
		l, err := c.lazyLevels(p)
		return err != nil || l.present < l.count
	})
}
