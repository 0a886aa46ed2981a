package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/parquetfs/parquetfs/internal/corrupt"
)

// Entry is one slot of a column.
type Entry struct {
	// Def is the definition level: the entry is null if that is below its
	// column's MaxDef. Rep is the repetition level, and 0 starts a row.
	Def, Rep int
	// Value is empty for a null. One that was read must not be changed.
	Value []byte
}

// Int returns the value of an Int32 or Int64 entry, and 0 for a null.
func (e Entry) Int() int64 {
	switch len(e.Value) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(e.Value)))
	case 8:
		return int64(binary.LittleEndian.Uint64(e.Value))
	}
	return 0
}

// Cursor reads any row of one column, counted from the start of the file. It
// holds on to the last page, so that nearby rows are cheap. It is cheap to make,
// and not safe for concurrent use.
type Cursor struct {
	file   *File
	column *Node
	// A computed column is read through source, if it has one, and has no pages.
	computed *computed
	source   *Cursor

	chunk      *Chunk
	chunkRow   int64 // of the chunk's first row
	dictionary *values

	page       *page
	first, end int64 // the rows that start in the page
	loaded     decodedPage

	entries []Entry
}

// Cursor returns a cursor over a column of the file's schema.
func (f *File) Cursor(column *Node) *Cursor {
	c := &Cursor{file: f, column: column}
	if column != nil && column.Type != Group && column.index < len(f.origins) {
		c.computed = f.origins[column.index].computed
	}
	if c.computed != nil && c.computed.source != nil {
		c.source = c.computed.file.Cursor(c.computed.source)
	}
	return c
}

// depth is how much of a page a caller needs.
type depth int

const (
	levelsOnly depth = iota
	lazyValues
	wholeValues
)

// enter moves to a row's chunk.
func (c *Cursor) enter(row int64) error {
	if c.chunk != nil && row >= c.chunkRow && row < c.chunkRow+c.chunk.rows() {
		return nil
	}
	if c.computed != nil {
		return fmt.Errorf("%s: column %s: %w", c.file.Name(), c.column.Path(), errNoPages)
	}
	if row < 0 || row >= c.file.Rows() {
		return fmt.Errorf("%s: there is no row %d", c.file.Name(), row)
	}
	group := c.file.RowGroupOf(row)
	chunk, err := c.file.Chunk(group, c.column)
	if err != nil {
		return err
	}
	*c = Cursor{file: c.file, column: c.column, chunk: chunk, chunkRow: c.file.groups[group].FirstRow, entries: c.entries}
	return nil
}

// seek moves to the page in which a row starts, and reads none of its values.
func (c *Cursor) seek(row int64) error {
	if row >= c.first && row < c.end {
		return nil
	}
	if err := c.enter(row); err != nil {
		return err
	}
	p, err := c.chunk.pageOf(row - c.chunkRow)
	if err != nil {
		return c.chunk.wrap(err)
	}
	c.setPage(p)
	return nil
}

func (c *Cursor) setPage(p *page) {
	c.page, c.first, c.end, c.loaded = p, c.chunkRow+p.firstRow, c.chunkRow+p.endRow, decodedPage{}
}

func (c *Cursor) load(need depth) (err error) {
	switch {
	case c.loaded.values != nil:
	case need != levelsOnly:
		c.loaded, err = c.chunk.load(c.page, need == lazyValues)
	case c.loaded.levels == nil:
		c.loaded.levels, err = c.chunk.lazyLevels(c.page)
	}
	if err != nil {
		c.loaded = decodedPage{}
	}
	return err
}

// value finds a value of the loaded page, in the dictionary if need be.
func (c *Cursor) value(i int, need depth) (*values, int, error) {
	if c.loaded.values.indexes != nil && c.dictionary == nil {
		dictionary, err := c.chunk.load(&c.chunk.dictionary, need == lazyValues)
		if err != nil {
			return nil, 0, err
		}
		c.dictionary = dictionary.values
	}
	return c.loaded.values.resolve(i, c.dictionary)
}

// spans visits the entries of a row, as a range of each page that holds some.
// That page is loaded at the time.
func (c *Cursor) spans(row int64, need depth, visit func(first, end int) error) error {
	if err := c.seek(row); err != nil {
		return err
	}
	for nth := int(row - c.first); ; nth = -1 {
		if err := c.load(need); err != nil {
			return c.chunk.wrap(err)
		}
		first, end := c.loaded.span(nth)
		if err := visit(first, end); err != nil || end < c.loaded.count {
			return c.chunk.wrap(err)
		}
		next, err := c.chunk.continuation(c.page)
		if next == nil {
			return c.chunk.wrap(err)
		}
		c.setPage(next)
	}
}

// Row returns the entries of a row: one, unless the column is repeated. The
// slice is reused by the next call, but the values stay valid.
func (c *Cursor) Row(row int64) ([]Entry, error) { return c.collect(row, wholeValues) }

// Levels is Row without the values, for a column of payloads.
func (c *Cursor) Levels(row int64) ([]Entry, error) { return c.collect(row, levelsOnly) }

// maxRowSize bounds what Row holds in memory, since a few bytes of dictionary
// indexes can repeat a long value without end.
const maxRowSize = 256 << 20

// entrySize is what an Entry takes in memory.
const entrySize = 40

const maxRowEntries = maxRowSize / entrySize

func errLongRow(row int64) error {
	return pastLimit("row %d is over the limit of %d list elements", row, maxRowEntries)
}

// pastLimit is the error for data that may be intact, but is too large for us to read.
func pastLimit(format string, args ...any) error {
	return adviceGiven{corrupt.Errorf("%s; leave that column out or, if its values are files, rewrite it as binary", fmt.Sprintf(format, args...))}
}

// loadedEntry is collect's fast path, for a row of the loaded page in a column that is not
// repeated. It returns false for anything unusual, errors included.
func (c *Cursor) loadedEntry(row int64, need depth) (Entry, bool) {
	page := c.loaded
	if row < c.first || row >= c.end || c.column.maxRep > 0 || page.levels == nil || row-c.first >= int64(page.count-1) {
		return Entry{}, false
	}
	e, value := page.entry(int(row - c.first))
	if need == levelsOnly || page.values == nil || e.Def != c.column.maxDef {
		return e, need == levelsOnly || page.values != nil
	}
	if page.values.indexes != nil && c.dictionary == nil {
		return e, false
	}
	v, value, err := page.values.resolve(value, c.dictionary)
	if err != nil || v.plain.block != nil || v.shared != nil || v.length(value) > maxRowSize/2 {
		return e, false
	}
	e.Value, err = v.bytes(value)
	return e, err == nil
}

func (c *Cursor) collect(row int64, need depth) ([]Entry, error) {
	if c.computed != nil {
		return c.compute(row, need)
	}
	if e, ok := c.loadedEntry(row, need); ok {
		c.entries = append(c.entries[:0], e)
		return c.entries, nil
	}
	c.entries = c.entries[:0]
	var total int64
	err := c.spans(row, need, func(first, end int) (err error) {
		if len(c.entries)+end-first > maxRowEntries {
			return errLongRow(row)
		}
		for i := first; i < end && err == nil; i++ {
			total += entrySize
			e, value := c.loaded.entry(i)
			var v *values
			if need != levelsOnly && e.Def == c.column.maxDef {
				v, value, err = c.value(value, need)
				if err != nil {
					return err
				}
				total += v.length(value)
			}
			if total > maxRowSize {
				return pastLimit("row %d is over the limit of %d MiB for a value that is not a file", row, maxRowSize>>20)
			}
			if v != nil {
				e.Value, err = v.bytes(value)
			}
			c.entries = append(c.entries, e)
		}
		return err
	})
	return c.entries, err
}

// Blob returns the value of a row's nth entry, which must not be null.
func (c *Cursor) Blob(row int64, nth int) (Blob, error) {
	if c.computed != nil {
		return c.computedBlob(row, nth)
	}
	var blob Blob
	err := c.spans(row, lazyValues, func(first, end int) (err error) {
		if nth >= 0 && nth < end-first {
			if e, value := c.loaded.entry(first + nth); e.Def == c.column.maxDef {
				blob, err = c.blob(value)
			}
		}
		nth -= end - first
		return err
	})
	if err == nil && blob.from == nil {
		err = c.chunk.wrap(corrupt.Errorf("row %d has no value where the other metadata promises one", row))
	}
	return blob, err
}

func (c *Cursor) blob(value int) (Blob, error) {
	v, value, err := c.value(value, lazyValues)
	if err != nil {
		return Blob{}, err
	}
	blob := Blob{name: c.chunk.name, checked: c.chunk.hasTags()}
	blob.from, blob.offset, blob.size = v.reader(value)
	if blob.from == v.plain && v.decodedSize == 0 {
		blob.origin = c.chunk.originOfPlain(v.header)
	}
	return blob, nil
}
