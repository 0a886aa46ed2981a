package packed

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// cells appends one row to the columns before the payload group, and keeps its
// first error.
type cells struct {
	*Writer
	was *oldRow
	err error
}

// put copies the old row's entries if they are the same, so that a page in which
// nothing changed stays whole.
func (c *cells) put(index int, entries ...parquet.Entry) {
	to := c.file.Column(c.schema.Columns()[index])
	if c.was != nil && c.err == nil {
		from := c.was.from.columns[index]
		old, err := from.Row(c.was.row)
		if err == nil && slices.EqualFunc(old, entries, sameEntry) {
			c.keep(index)
			return
		}
	}
	for _, e := range entries {
		if c.err == nil {
			c.err = to.Append(e)
		}
	}
}

// keep copies the old row's entries, whether or not they can be read.
func (c *cells) keep(index int) {
	if c.err == nil {
		c.err = c.file.Column(c.schema.Columns()[index]).CopyRows(c.was.from.columns[index], c.was.row, 1)
	}
}

func sameEntry(a, b parquet.Entry) bool {
	return a.Def == b.Def && a.Rep == b.Rep && bytes.Equal(a.Value, b.Value)
}

func (c *cells) int32(index int, n uint32) {
	c.put(index, parquet.Entry{Value: binary.LittleEndian.AppendUint32(c.scratch[:0], n)})
}

func (c *cells) int64(index int, n int64) {
	c.put(index, parquet.Entry{Value: binary.LittleEndian.AppendUint64(c.scratch[:0], uint64(n))})
}

func (c *cells) optional(index int, value string) {
	if value == "" {
		c.put(index, parquet.Entry{})
	} else {
		c.put(index, parquet.Entry{Def: 1, Value: []byte(value)})
	}
}

func (w *Writer) addAttributes(e *Entry, length int64, was *oldRow) error {
	if e.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		length = int64(len(e.Target))
	}
	key, c := keyOf(e.Path), cells{Writer: w, was: was}
	micros, nanos := splitTime(e.Attr.Mtime)
	c.put(schema.PathColumn, parquet.Entry{Value: []byte(key.path)})
	c.optional(schema.RawPathColumn, key.raw)
	c.int32(schema.ModeColumn, e.Attr.Mode)
	c.int32(schema.UIDColumn, e.Attr.UID)
	c.int32(schema.GIDColumn, e.Attr.GID)
	c.int64(schema.LengthColumn, length)
	c.int64(schema.MtimeColumn, micros)
	c.int32(schema.MtimeNanosColumn, nanos)
	c.optional(schema.LinkTargetColumn, e.Target)
	if was != nil && was.sameXattrs {
		c.keep(schema.XattrNameColumn)
		c.keep(schema.XattrValueColumn)
	} else {
		c.xattrs(e.Xattrs)
	}
	return c.err
}

// splitTime clamps a time to the 292,000 years either way that the column holds.
func splitTime(t time.Time) (micros int64, nanos uint32) {
	const limit = math.MaxInt64/1_000_000 - 1
	seconds := max(-limit, min(t.Unix(), limit))
	return seconds*1_000_000 + int64(t.Nanosecond()/1000), uint32(t.Nanosecond() % 1000)
}

func (c *cells) xattrs(xattrs []view.Xattr) {
	if len(xattrs) == 0 {
		c.put(schema.XattrNameColumn, parquet.Entry{})
		c.put(schema.XattrValueColumn, parquet.Entry{})
		return
	}
	const inPair = 2
	var names, values []parquet.Entry
	byName := func(a, b view.Xattr) int { return strings.Compare(a.Name, b.Name) }
	for i, xattr := range slices.SortedFunc(slices.Values(xattrs), byName) {
		names = append(names, parquet.Entry{Def: inPair, Rep: min(i, 1), Value: []byte(schema.XattrKey(xattr.Name))})
		values = append(values, parquet.Entry{Def: inPair, Rep: min(i, 1), Value: xattr.Value})
	}
	c.put(schema.XattrNameColumn, names...)
	c.put(schema.XattrValueColumn, values...)
}
