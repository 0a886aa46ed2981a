package parquet

import (
	"errors"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// page is what is remembered about a page for as long as its file is open.
type page struct {
	offset, size int64 // header and body; size is 0 for a dictionary
	ordinal      int
	// The rows that start in the page, counted from the start of the chunk.
	firstRow, endRow int64
	// continues is set if the page begins inside a row, as old writers allowed.
	continues  bool
	indexed    bool
	rowsPassed bool      // under the directory's lock
	fetchGroup byteRange // zero if it is fetched alone

	header    atomic.Pointer[PageHeader]
	crcPassed atomic.Bool
	// Without these, each row of a damaged page would decode it again.
	badHeader, badLevels, badValues stickyError
}

// stickyError remembers that something is corrupt.
type stickyError struct{ err atomic.Pointer[error] }

// unlessCorrupt runs an attempt, unless an earlier one found corruption.
func unlessCorrupt[T any](v *stickyError, attempt func() (T, error)) (result T, err error) {
	if known := v.err.Load(); known != nil {
		return result, *known
	}
	result, err = attempt()
	if errors.Is(err, ErrCorrupt) {
		v.err.Store(new(err))
	}
	return result, err
}

// directory lists a chunk's data pages. Without an offset index it scans their
// headers, only as far as it is asked to, so that damage further on does no harm.
type directory struct {
	mu       sync.Mutex
	pages    []*page
	scan     *PageStream
	complete bool
	bad      stickyError // of the offset index, or of the page after the last

	confirmed  int   // how many pages, from the first, agree with the offset index
	walked     bool  // the headers have been tried in place of the index
	wrongIndex error // why the index is not used
}

// pagesUntil returns the data pages from the first, at least until enough is
// true of the last one.
func (c *Chunk) pagesUntil(enough func(last *page) bool) ([]*page, error) {
	c.directory.mu.Lock()
	defer c.directory.mu.Unlock()
	return c.extendUntil(enough)
}

func (c *Chunk) extendUntil(enough func(last *page) bool) ([]*page, error) {
	d := &c.directory
	for !d.complete && (len(d.pages) == 0 || !enough(d.pages[len(d.pages)-1])) {
		if _, err := unlessCorrupt(&d.bad, func() (struct{}, error) { return struct{}{}, c.extendDirectory() }); err != nil {
			return nil, err
		}
	}
	return d.pages, nil
}

func (c *Chunk) pagesSoFar() []*page {
	c.directory.mu.Lock()
	defer c.directory.mu.Unlock()
	return c.directory.pages
}

func (c *Chunk) offsetIndexError() error {
	c.directory.mu.Lock()
	defer c.directory.mu.Unlock()
	return c.directory.wrongIndex
}

// allPages returns every data page. Another writer's index is compared with each header.
func (c *Chunk) allPages() ([]*page, error) { return c.everyPage(true) }

// listedPages is allPages, but compares only the last header of a remote source.
func (c *Chunk) listedPages() ([]*page, error) { return c.everyPage(false) }

func (c *Chunk) everyPage(thoroughly bool) ([]*page, error) {
	d := &c.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	pages, err := c.extendUntil(func(*page) bool { return false })
	if err == nil && len(pages) > 0 {
		_, err = c.checkIndexUpTo(pages[len(pages)-1], thoroughly)
	}
	if err != nil {
		return nil, err
	}
	return d.pages, c.checkAllRows(d.pages)
}

func (c *Chunk) checkAllRows(pages []*page) error {
	if c.rows() > 0 && (len(pages) == 0 || pages[len(pages)-1].endRow != c.rows()) {
		return errNoMorePages
	}
	return nil
}

// extendDirectory lists all the pages at once, or else reads one more header.
func (c *Chunk) extendDirectory() error {
	d := &c.directory
	if d.scan != nil {
		return c.scanHeader(d)
	}
	if c.miscounted {
		return c.listByHeaders()
	}
	if c.hasOffsetIndex() {
		pages, err := c.readOffsetIndex()
		if !errors.Is(err, ErrCorrupt) {
			d.pages, d.complete = pages, err == nil
			return err
		}
		d.wrongIndex = err
		if c.file.HasDigests() {
			return c.listByHeaders()
		}
	}
	d.scan = c.Pages()
	return c.scanHeader(d)
}

// listByHeaders gives no page unless all of them add up.
func (c *Chunk) listByHeaders() error {
	pages, err := c.pagesFromHeaders()
	if err != nil {
		return err
	}
	if c.file.HasDigests() {
		// So that each header is judged as strictly as with an index.
		for _, p := range pages {
			p.indexed = true
			p.header.Store(nil)
		}
	}
	c.directory.pages, c.directory.complete = pages, true
	return nil
}

func (c *Chunk) scanHeader(d *directory) error {
	header, _, err := d.scan.peek()
	if errors.Is(err, errNoMorePages) {
		d.complete = true
		return nil
	}
	if err != nil {
		return err
	}
	if header.isData() {
		header.ordinal = len(d.pages)
		p := &page{offset: header.Offset, size: header.end() - header.Offset, ordinal: header.ordinal}
		p.header.Store(header)
		if len(d.pages) > 0 {
			p.firstRow = d.pages[len(d.pages)-1].endRow
		}
		rows := header.Entries
		if c.column.maxRep > 0 && rows > 0 {
			// Only the levels say how many rows start in the page.
			l, err := c.lazyLevels(p)
			if err != nil {
				return err
			}
			rows, p.continues = len(l.rowStarts), l.rep[0] != 0
		}
		p.endRow = p.firstRow + int64(rows)
		if p.endRow > c.rows() || p.continues && p.firstRow == 0 {
			return header.wrap(corrupt.Errorf("its rows are not those of its row group"))
		}
		d.pages = append(d.pages, p)
	}
	d.scan.pass(header)
	return nil
}

// pageOf returns the page in which a row of the chunk starts.
func (c *Chunk) pageOf(row int64) (*page, error) {
	c.directory.mu.Lock()
	defer c.directory.mu.Unlock()
	for {
		pages, err := c.extendUntil(func(last *page) bool { return last.endRow > row })
		if err != nil {
			return nil, err
		}
		i := sort.Search(len(pages), func(i int) bool { return pages[i].endRow > row })
		if i == len(pages) {
			return nil, errNoMorePages
		}
		if replaced, err := c.checkIndexUpTo(pages[i], false); !replaced {
			return pages[i], err
		}
	}
}

// continuation returns the page that carries on the last row of p, or nil.
func (c *Chunk) continuation(p *page) (*page, error) {
	if p.indexed || c.column.maxRep == 0 {
		return nil, nil
	}
	begins := func(next *page) bool {
		return next.ordinal > p.ordinal && (next.continues || next.endRow > next.firstRow)
	}
	pages, err := c.pagesUntil(begins)
	if err != nil {
		return nil, err
	}
	for _, next := range pages[p.ordinal+1:] {
		if next.continues {
			return next, nil
		}
		if begins(next) {
			break
		}
	}
	return nil, nil
}

// headerOf reads a page's header, once, and compares it with the page index.
func (c *Chunk) headerOf(p *page) (*PageHeader, error) {
	if header := p.header.Load(); header != nil {
		return header, nil
	}
	return unlessCorrupt(&p.badHeader, func() (*PageHeader, error) { return c.readHeaderOf(p) })
}

func (c *Chunk) readHeaderOf(p *page) (*PageHeader, error) {
	c.file.willReadPage(p)
	header, _, err := c.readHeader(p.offset, p.ordinal)
	if err != nil {
		return nil, err
	}
	if p == &c.dictionary && header.Type != DictionaryPage {
		return nil, corrupt.Errorf("it has dictionary indexes but no dictionary")
	}
	if p.indexed && !c.agreesWithIndex(p, header) {
		return nil, header.wrap(corrupt.Errorf("its header disagrees with the page index, so one is damaged; %w", corrupt.ErrRestore))
	}
	p.header.Store(header)
	return header, nil
}

func (c *Chunk) agreesWithIndex(p *page, h *PageHeader) bool {
	if !h.isData() || h.end() != p.offset+p.size || c.column.maxRep == 0 && int64(h.Entries) != p.endRow-p.firstRow {
		return false
	}
	if !c.file.HasDigests() {
		return true
	}
	// In our own files, the pages that use the dictionary come first.
	encoding := format.Plain
	for _, count := range c.meta.EncodingStats {
		if count.Encoding == format.RLEDictionary && p.ordinal < int(count.Count) {
			encoding = format.RLEDictionary
		}
	}
	return format.Encoding(h.Encoding) == encoding
}
