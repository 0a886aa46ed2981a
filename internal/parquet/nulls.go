package parquet

import (
	"regexp"
	"slices"
)

// Nullability is what metadata says about a row's entries.
type Nullability int

// The answers of Cursor.Nullability.
const (
	MaybeNull Nullability = iota
	NeverNull
	AlwaysNull
)

// Nullability answers from the schema, the statistics and the page index, and reads
// no values. It gives MaybeNull when they do not say, or cannot be read, and for
// another writer's file wherever the levels are cheap to read instead.
func (c *Cursor) Nullability(row int64) Nullability {
	if c.column.maxDef == 0 {
		return NeverNull
	}
	if c.computed != nil {
		return c.computedNullability(row)
	}
	if c.enter(row) != nil {
		return MaybeNull
	}
	nulls, counted := c.chunk.nullCount()
	switch ours := c.file.HasDigests(); {
	case counted && nulls == 0 && (ours || c.chunk.trustsNullCount()):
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

// cheapLocalFile is the size up to which a local file's levels are all read, so that
// a count of nulls that stands alone need not be trusted.
const cheapLocalFile = 64 << 20

// trustsNullCount reports whether to accept another writer's claim that a chunk has no
// nulls. Rejecting it makes a listing read every payload. Accepting a wrong one lists a
// null as a file that fails to open.
func (c *Chunk) trustsNullCount() bool {
	c.nullCountOnce.Do(func() {
		f := c.file
		var distrusted bool
		switch sizes := c.meta.SizeStatistics; {
		case f.dataEnd <= wholeFetchSize:
			distrusted = true
		case sizes != nil && len(sizes.DefinitionLevels) > c.column.maxDef:
			// The histogram is a second count, which the writer takes from the levels themselves.
			levels := sizes.DefinitionLevels
			distrusted = slices.Max(levels[:c.column.maxDef]) > 0 || levels[c.column.maxDef] != c.meta.NumValues
		default:
			distrusted = miscountsNulls.MatchString(f.CreatedBy()) || f.options.Local && (f.dataEnd <= cheapLocalFile || c.pagesMayHaveNulls())
		}
		if distrusted {
			c.wrongNullCount.Store(true)
		}
	})
	return !c.wrongNullCount.Load()
}

// pagesMayHaveNulls looks at what is counted for each page, and at the levels of
// those that are small, as under a dictionary.
func (c *Chunk) pagesMayHaveNulls() bool {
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
