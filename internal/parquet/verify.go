package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Findings is what [Chunk.Audit] learns apart from faults.
type Findings struct {
	// Stored counts the bytes of the pages that were read, and Checksummed those
	// of the ones with a CRC or a tag.
	Stored, Checksummed int64
	// Notes names each of another writer's hints that is wrong, and each
	// feature that is unsupported. Neither is damage.
	Notes []string
}

// Verify checks the chunk's page index and each of its pages: the header, the
// CRC, any tag, and that the values decode. It yields each fault to report, and
// goes on where it can. Memory stays bounded, whatever the size of a page.
func (c *Chunk) Verify(ctx context.Context, report func(error)) { c.Audit(ctx, report) }

// Audit is Verify, and also returns what it found that is no fault.
func (c *Chunk) Audit(ctx context.Context, report func(error)) Findings {
	if c.computed != nil {
		return Findings{}
	}
	a := audit{Chunk: c, report: report}
	pages, err := c.allPages()
	if err != nil {
		a.fail(err)
		pages = c.pagesSoFar()
	}
	a.checkPages(ctx, pages)
	if err == nil && ctx.Err() == nil {
		a.checkIndexes(len(pages))
	}
	if !a.undecoded && ctx.Err() == nil {
		a.checkCounts()
	}
	return a.Findings
}

type audit struct {
	*Chunk
	Findings
	report         func(error)
	entries, nulls int64
	undecoded      bool // some page is missing from those counts
	unsupported    bool
}

func (a *audit) fail(err error) {
	a.undecoded = true
	switch {
	case !errors.Is(err, errors.ErrUnsupported):
		a.report(a.fault(err))
	case !a.unsupported:
		a.unsupported, a.Notes = true, append(a.Notes, a.fault(err).Error())
	}
}

// wrongHint is a fault in our own files only.
func (a *audit) wrongHint(what string, err error) {
	if a.file.HasDigests() || !errors.Is(err, ErrCorrupt) {
		a.report(a.fault(err))
	} else {
		a.Notes = append(a.Notes, fmt.Sprintf("%s: its %s is wrong, and is not used", a.name, what))
	}
}

func (a *audit) checkPages(ctx context.Context, pages []*page) {
	var dictionary *values
	var lostDictionary bool
	if a.startsWithDictionary(pages) {
		loaded, ok := a.read(&a.dictionary)
		dictionary, lostDictionary = loaded.values, !ok
	}
	for _, p := range pages {
		if ctx.Err() != nil {
			return
		}
		loaded, ok := a.read(p)
		if !ok || lostDictionary {
			continue
		}
		a.entries += int64(loaded.count)
		a.nulls += int64(loaded.count - loaded.present)
		if err := loaded.checkData(dictionary); err != nil {
			a.fail(err)
		}
	}
}

func (a *audit) startsWithDictionary(pages []*page) bool {
	first, err := a.Pages().NextHeader()
	if err != nil {
		return len(pages) > 0 && pages[0].offset > a.start
	}
	return first.Type == DictionaryPage
}

func (a *audit) read(p *page) (loaded decodedPage, ok bool) {
	h, err := a.headerOf(p)
	if err == nil {
		a.Stored += h.BodySize
		if h.HasCRC || a.hasTags() {
			a.Checksummed += h.BodySize
		}
		err = a.streamCRC(h)
	}
	if err == nil {
		p.crcPassed.Store(true)
		loaded, err = a.load(p, false)
	}
	if err != nil {
		a.fail(err)
		return decodedPage{}, false
	}
	return loaded, true
}

func (a *audit) checkIndexes(pages int) {
	if a.file.rebuilt {
		return
	}
	if err := a.offsetIndexFault(); err != nil {
		a.wrongHint("offset index", err)
	}
	if or(a.stored.ColumnIndexLength) > 0 && a.hasOffsetIndex() {
		if _, _, err := a.readColumnIndex(pages); err != nil {
			a.wrongHint("column index", err)
		}
	}
}

func (a *audit) checkCounts() {
	if a.miscounted || a.entries != a.meta.NumValues {
		a.wrongHint("count of values", corrupt.Errorf("its pages hold %d values, not %d", a.entries, a.meta.NumValues))
	}
	// Writers differ on whether an empty list counts as a null.
	if nulls, counted := a.nullCount(); counted && nulls != a.nulls && a.column.maxRep == 0 {
		a.doubtsNullCount.Store(true)
		a.wrongHint("count of nulls", corrupt.Errorf("its pages hold %d nulls, not %d", a.nulls, nulls))
	}
}
