package parquet

import (
	"sync"

	"github.com/parquetfs/parquetfs/internal/task"
)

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
	a.until = from
	for a.until < len(pages) && pages[a.until].offset+pages[a.until].size-p.offset <= window {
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
		if _, err := c.decompressedPage(p); err != nil {
			return err
		}
	}
	return nil
}
