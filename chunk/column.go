package chunk

import (
	"fmt"
	"io"
	"math/bits"

	"github.com/parquetfs/parquetfs/internal/gear"
	"github.com/parquetfs/parquetfs/internal/view"
)

// matchesPerCut is how many matches, each under its own table, make a cut.
// Waiting for several keeps page sizes close to their mean.
const matchesPerCut = 8

// Options tune a Column. They mean what they do in Arrow.
type Options struct {
	// Min and Max bound a page's size in bytes of levels and values.
	Min, Max int64
	// NormLevel makes matches twice as likely for each step above 0, and half
	// as likely for each step below.
	NormLevel int
}

// DefaultOptions returns Arrow's defaults.
func DefaultOptions() Options { return Options{Min: 256 << 10, Max: 1 << 20} }

// Validate reports the first option that is out of range, and its range.
func (o Options) Validate() error {
	if o.Min < 0 {
		return fmt.Errorf("the minimum chunk size is %d; it must be at least 0", o.Min)
	}
	if o.Max <= o.Min {
		return fmt.Errorf("the maximum chunk size is %d; it must be greater than the minimum, %d", o.Max, o.Min)
	}
	if lowest, highest := o.targetBits()-63, o.targetBits()-1; o.NormLevel < lowest || o.NormLevel > highest {
		return fmt.Errorf("the chunk normalization level is %d; with sizes of %d to %d it must be from %d to %d",
			o.NormLevel, o.Min, o.Max, lowest, highest)
	}
	return nil
}

// targetBits is the logarithm of the mean distance between matches.
func (o Options) targetBits() int {
	target := (o.Max - o.Min) / 2 / matchesPerCut
	return max(bits.Len64(uint64(target))-1, 0)
}

// Column finds the page boundaries of one column, as Arrow C++, arrow-rs and
// parquet-java do. Use one for each column and keep it for the whole file: its
// state carries across row groups, so it has no reset.
type Column struct {
	min, max       int64
	limit          uint64 // a hash under this is a match
	hasDef, hasRep bool
	levelBytes     int64
	tables         *[matchesPerCut]gear.Table

	hash    uint64
	size    int64
	run     uint
	matched bool
}

// NewColumn returns a chunker for a column. hasDef and hasRep say whether the
// column has definition and repetition levels.
func NewColumn(o Options, hasDef, hasRep bool) (*Column, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	c := &Column{
		min: o.Min, max: o.Max, limit: 1 << (64 - (o.targetBits() - o.NormLevel)),
		hasDef: hasDef, hasRep: hasRep, tables: gearTables(),
	}
	if hasDef {
		c.levelBytes += 2
	}
	if hasRep {
		c.levelBytes += 2
	}
	return c, nil
}

// Feed takes the column's next entry and reports whether a page ends before it.
// That may be so for the very first entry: skip the empty page.
//
// The value is empty for a null. Numbers are little-endian at their physical
// width, a boolean is one byte, and a byte array comes without its length.
func (c *Column) Feed(def, rep int, value []byte) (cutBefore bool) {
	// Under the minimum nothing is hashed, so nothing can have matched.
	if size := c.size + c.levelBytes + int64(len(value)); size < c.min {
		c.size = size
		return false
	}
	c.feedLevels(def, rep)
	if c.grow(int64(len(value))) {
		c.roll(value)
	}
	return c.cuts(rep)
}

// FeedFrom is Feed for a value of size bytes that is not in memory. It reads up
// to the first match, and then only the value's end. After an error the
// Column's cuts no longer equal Arrow's.
func (c *Column) FeedFrom(def, rep int, value io.ReaderAt, size int64) (cutBefore bool, err error) {
	if size < 0 {
		return false, fmt.Errorf("a value's size is %d; it must be at least 0", size)
	}
	c.feedLevels(def, rep)
	if !c.grow(size) {
		return c.cuts(rep), nil
	}
	buf := make([]byte, min(size, 64<<10))
	for off, end := int64(0), int64(0); off < size; {
		if c.matched {
			off, end = max(off, size-gear.Window), size
		} else if off == end {
			var start int64
			start, end, err = view.Stretch(value, size, off)
			if err != nil {
				return false, err
			}
			// Once the window is all zeros, more of them change nothing.
			c.roll(make([]byte, min(start-off, gear.Window)))
			off = start
			continue
		}
		part := buf[:min(int64(len(buf)), end-off)]
		if n, err := value.ReadAt(part, off); n < len(part) {
			if err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
			return false, err
		}
		c.roll(part)
		off += int64(len(part))
	}
	return c.cuts(rep), nil
}

func (c *Column) feedLevels(def, rep int) {
	if c.hasDef && c.grow(2) {
		c.rollLevel(def)
	}
	if c.hasRep && c.grow(2) {
		c.rollLevel(rep)
	}
}

// grow counts an item and reports whether it is to be hashed.
func (c *Column) grow(n int64) bool {
	c.size += n
	return c.size >= c.min
}

func (c *Column) table() *gear.Table { return &c.tables[c.run%matchesPerCut] }

func (c *Column) rollLevel(level int) {
	t := c.table()
	low := c.hash<<1 + t[byte(level)]
	c.hash = low<<1 + t[byte(level>>8)]
	if min(low, c.hash) < c.limit {
		c.matched = true
	}
}

func (c *Column) roll(data []byte) {
	if !c.matched {
		var n int
		c.hash, n, c.matched = c.table().Find(c.hash, c.limit, data)
		data = data[n:]
	}
	// Further matches count for nothing, and earlier bytes shift out.
	c.hash = c.table().Roll(c.hash, data[max(len(data)-gear.Window, 0):])
}

func (c *Column) cuts(rep int) bool {
	if c.hasRep && rep != 0 {
		return false
	}
	cut := c.size >= c.max
	if c.matched {
		c.matched = false
		c.run++
		if c.run == matchesPerCut {
			c.run, cut = 0, true
		}
	}
	if cut {
		c.size = 0
	}
	return cut
}
