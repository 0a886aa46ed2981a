package parquet

import (
	"sync"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/task"
)

// PlainPage returns the decompressed page of PLAIN values that holds a row, and
// that page's rows. Its last value ends where the Blob does, so a caller who
// knows the lengths can go straight to any value.
func (c *Cursor) PlainPage(row int64) (plain Blob, firstRow, rows int64, err error) {
	if err := c.seek(row); err != nil {
		return Blob{}, 0, 0, err
	}
	chunk := c.chunk
	if chunk.cipher != nil {
		chunk.decryptAhead(c.page)
	}
	opened, err := chunk.plainPage(c.page)
	if err != nil {
		return Blob{}, 0, 0, chunk.fault(err)
	}
	plain = Blob{from: opened, size: opened.Size(), name: chunk.name, checked: chunk.hasTags() || chunk.trustsFrames(opened)}
	if h := c.page.header.Load(); h != nil {
		plain.origin = chunk.originOfPlain(h)
	}
	return plain, c.first, c.end - c.first, nil
}

// plainPage catches a panic inside the load, so that all who share it are told why.
func (c *Chunk) plainPage(p *page) (block.Block, error) {
	return cache.Load(c.file.blocks.Cache(), c.cacheKey(kindPlainPage, p.offset), func() (plain block.Block, size int64, err error) {
		err = task.Catch(func() error {
			body, err := c.openBody(p, true)
			if err != nil {
				return err
			}
			if format.Encoding(body.header.Encoding) != format.Plain {
				return body.header.fault(corrupt.Errorf("its encoding is %v, not PLAIN", body.header.Encoding))
			}
			plain, size = body.plain.block, body.plain.footprint()
			return nil
		})
		return plain, size, err
	})
}

// readAhead follows the order in which a chunk's pages are asked for.
type readAhead struct {
	mu      sync.Mutex
	last    int // the ordinal of the latest
	inOrder int // how many in a row came straight after the one before
	until   int // pages below this ordinal have been opened ahead
	running bool
}

// pagesInOrder is how many show that a reader is sequential.
const pagesInOrder = 2

// decryptAhead opens the pages after p on another core, once pages are being read
// in order. Otherwise each file would wait for its page to be decrypted.
func (c *Chunk) decryptAhead(p *page) {
	a := &c.ahead
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p.ordinal {
	case a.last:
		return
	case a.last + 1:
		a.inOrder++
	default:
		a.inOrder, a.until = 0, 0
	}
	a.last = p.ordinal
	if a.inOrder < pagesInOrder || a.running || !p.indexed {
		return
	}
	pages, err := c.listedPages()
	if err != nil {
		return
	}
	// Waking a core is costly, so each run covers at least half of the window.
	window := c.file.blocks.MaxAhead()
	from := max(a.until, p.ordinal+1)
	if from == len(pages) || pages[from].offset-p.offset > window/2 {
		return
	}
	for a.until = from; a.until < len(pages) && pages[a.until].offset+pages[a.until].size-p.offset <= window; {
		a.until++
	}
	a.running = a.until > from
	if a.running {
		next := pages[from:a.until]
		// Nobody waits for this: whoever needs a page that fails meets the error then.
		new(task.Group).Go(func() error { return c.openAhead(next) })
	}
}

func (c *Chunk) openAhead(pages []*page) error {
	defer func() {
		c.ahead.mu.Lock()
		defer c.ahead.mu.Unlock()
		c.ahead.running = false
	}()
	for _, p := range pages {
		if _, err := c.plainPage(p); err != nil {
			return err
		}
	}
	return nil
}
