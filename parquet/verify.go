package parquet

import (
	"context"
	"errors"
	"io"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Verify checks the chunk's page index and each of its pages: the header, the
// CRC, any tag, and that the values decode. It yields each fault to report, and
// goes on where it can. Memory stays bounded, whatever the size of a page.
func (c *Chunk) Verify(ctx context.Context, report func(error)) {
	pages, err := c.allPages()
	if err != nil {
		report(c.fault(err))
		return
	}
	if _, err := c.Bounds(); err != nil {
		report(err)
	}
	var dictionary *values
	if first, err := c.Pages().NextHeader(); err == nil && first.Type == DictionaryPage {
		loaded, err := c.verifyPage(&c.dictionary)
		if err != nil {
			report(c.fault(err))
			return
		}
		dictionary = loaded.values
	} else if err != nil && !errors.Is(err, io.EOF) {
		report(err)
		return
	}
	var entries int64
	intact := true
	for _, p := range pages {
		if ctx.Err() != nil {
			return
		}
		loaded, err := c.verifyPage(p)
		if err == nil {
			entries += int64(loaded.count)
			err = loaded.checkData(dictionary)
		}
		if err != nil {
			intact = false
			report(c.fault(err))
		}
	}
	if intact && entries != c.meta.NumValues {
		report(c.fault(corrupt.Errorf("its pages hold %d values, not %d", entries, c.meta.NumValues)))
	}
}

func (c *Chunk) verifyPage(p *page) (decodedPage, error) {
	h, err := c.headerOf(p)
	if err != nil {
		return decodedPage{}, err
	}
	if err := c.streamCRC(h); err != nil {
		return decodedPage{}, err
	}
	p.crcPassed.Store(true)
	return c.load(p, false)
}
