package parquet

import (
	"errors"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Another writer's page index and counts are hints, and the pages decide.
//
// A page's first row depends on every page before it, so an index can be wrong
// and still agree with the page that is read. In a local file, all the headers up to
// that page are therefore compared with the index.
//
// On a remote source each header would be a request. There the index must cover its
// chunk without gaps, and agree with the page that is read. In a repeated column it must
// also agree with the last page, which catches a writer that counted values as rows.
//
// If the index and a header differ, either may be at fault. The headers are used if
// they add up to the whole chunk, which damaged ones do not.

// checkIndexUpTo checks the index as far as page p, and reports whether the directory
// was replaced. The caller holds its lock.
func (c *Chunk) checkIndexUpTo(p *page, thoroughly bool) (replaced bool, err error) {
	d := &c.directory
	if !p.indexed || c.file.HasDigests() || d.walked || p.ordinal < d.confirmed {
		return false, nil
	}
	if thoroughly || c.file.options.Local {
		err = c.checkPagesUpTo(p)
	} else {
		err = c.checkPageAndLast(p)
	}
	if !errors.Is(err, ErrCorrupt) {
		return false, err
	}
	pages, walkErr := c.pagesFromHeaders()
	if walkErr != nil && !errors.Is(walkErr, ErrCorrupt) {
		return false, walkErr
	}
	d.walked = true
	if walkErr == nil {
		d.pages, d.wrongIndex = pages, err
	}
	return walkErr == nil, nil
}

func (c *Chunk) checkPagesUpTo(p *page) error {
	d := &c.directory
	for d.confirmed <= p.ordinal {
		if err := c.checkPage(d.pages[d.confirmed]); err != nil {
			return err
		}
		d.confirmed++
	}
	return nil
}

func (c *Chunk) checkPageAndLast(p *page) error {
	if err := c.checkPage(p); err != nil || p.ordinal == 0 || c.column.maxRep == 0 {
		return err
	}
	pages := c.directory.pages
	return c.checkPage(pages[len(pages)-1])
}

func (c *Chunk) checkPage(p *page) error {
	_, err := c.headerOf(p)
	if err == nil && c.column.maxRep > 0 && !p.rowsPassed {
		_, err = c.lazyLevels(p)
		p.rowsPassed = err == nil
	}
	return err
}

// coversChunk reports whether an offset index leaves no gap and no page without rows.
func (c *Chunk) coversChunk(pages []*page) bool {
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

// pagesFromHeaders lists the pages from their headers, and fails unless they hold every row.
func (c *Chunk) pagesFromHeaders() ([]*page, error) {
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
