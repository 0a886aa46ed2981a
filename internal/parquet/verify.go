package parquet

import (
	"context"
	"errors"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Findings is what [Chunk.Verify] learns apart from problems.
type Findings struct {
	// Stored counts the bytes of the pages that were read, and Checksummed those
	// of the ones with a CRC or a tag.
	Stored, Checksummed int64
	// Notes names each of another writer's hints that is wrong, and each
	// feature that is unsupported. Neither is damage.
	Notes []string
}

// Verify checks the chunk's page index and each of its pages: the header, the
// CRC, any tag, and that the values decode. It gives each problem to report, and
// goes on where it can. Memory stays bounded, whatever the size of a page.
func (c *Chunk) Verify(ctx context.Context, report func(error)) Findings {
	if c.computed != nil {
		return Findings{}
	}
	v := verifier{Chunk: c, report: report}
	pages, err := c.allPages()
	if err != nil {
		v.fail(err)
		pages = c.pagesSoFar()
	}
	v.checkPages(ctx, pages)
	if err == nil && ctx.Err() == nil {
		v.checkIndexes(len(pages))
	}
	if !v.undecoded && ctx.Err() == nil {
		v.checkCounts()
	}
	return v.Findings
}

type verifier struct {
	*Chunk
	Findings
	report         func(error)
	entries, nulls int64
	undecoded      bool // some page is missing from those counts
	unsupported    bool
}

func (v *verifier) fail(err error) {
	v.undecoded = true
	switch {
	case !errors.Is(err, errors.ErrUnsupported):
		v.report(v.wrap(err))
	case !v.unsupported:
		v.unsupported, v.Notes = true, append(v.Notes, v.wrap(err).Error())
	}
}

// wrongHint reports wrong metadata as damage in a file of ours, and as a note in another writer's.
func (v *verifier) wrongHint(what string, err error) {
	if v.file.HasDigests() || !errors.Is(err, ErrCorrupt) {
		v.report(v.wrap(err))
	} else {
		v.Notes = append(v.Notes, fmt.Sprintf("%s: its %s is wrong, and is not used", v.name, what))
	}
}

func (v *verifier) checkPages(ctx context.Context, pages []*page) {
	var dictionary *values
	var lostDictionary bool
	if v.startsWithDictionary(pages) {
		loaded, ok := v.read(&v.dictionary)
		dictionary, lostDictionary = loaded.values, !ok
	}
	for _, p := range pages {
		if ctx.Err() != nil {
			return
		}
		loaded, ok := v.read(p)
		if !ok || lostDictionary {
			continue
		}
		v.entries += int64(loaded.count)
		v.nulls += int64(loaded.count - loaded.present)
		if err := loaded.checkData(dictionary); err != nil {
			v.fail(err)
		}
	}
}

func (v *verifier) startsWithDictionary(pages []*page) bool {
	first, err := v.Pages().NextHeader()
	if err != nil {
		return len(pages) > 0 && pages[0].offset > v.start
	}
	return first.Type == DictionaryPage
}

func (v *verifier) read(p *page) (loaded decodedPage, ok bool) {
	h, err := v.headerOf(p)
	if err == nil {
		v.Stored += h.BodySize
		if h.HasCRC || v.hasTags() {
			v.Checksummed += h.BodySize
		}
		err = v.streamCRC(h)
	}
	if err == nil {
		p.crcPassed.Store(true)
		loaded, err = v.load(p, false)
	}
	if err != nil {
		v.fail(err)
		return decodedPage{}, false
	}
	return loaded, true
}

func (v *verifier) checkIndexes(pages int) {
	if v.file.rebuilt {
		return
	}
	if err := v.offsetIndexError(); err != nil {
		v.wrongHint("offset index", err)
	}
	if deref(v.stored.ColumnIndexLength) > 0 && v.hasOffsetIndex() {
		if _, _, err := v.readColumnIndex(pages); err != nil {
			v.wrongHint("column index", err)
		}
	}
}

func (v *verifier) checkCounts() {
	if v.miscounted || v.entries != v.meta.NumValues {
		v.wrongHint("count of values", corrupt.Errorf("its pages hold %d values, not %d", v.entries, v.meta.NumValues))
	}
	// Writers differ on whether an empty list counts as a null.
	if nulls, counted := v.nullCount(); counted && nulls != v.nulls && v.column.maxRep == 0 {
		v.wrongNullCount.Store(true)
		v.wrongHint("count of nulls", corrupt.Errorf("its pages hold %d nulls, not %d", v.nulls, nulls))
	}
}
