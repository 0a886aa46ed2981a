package packed

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// cells appends one row to our columns other than the payload group, and keeps its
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
	if c.was != nil && c.err == nil && c.was.from.columns[index] != nil {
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
		c.err = c.was.from.copyTo(c.file, c.schema.Columns()[index], c.was.row, 1)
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

func (w *Writer) addAttributes(e *Entry, was *oldRow) error {
	c := cells{Writer: w, was: was}
	if was != nil && was.sameAttributes {
		for index := range schema.URIColumn {
			c.keep(index)
		}
	} else {
		c.attributes(e)
	}
	if w.plan.Shares() {
		c.hardLink(e)
		c.sameAs(e)
	}
	return c.err
}

func (c *cells) hardLink(e *Entry) {
	switch {
	case c.was != nil && c.was.sameAttributes:
		c.keep(schema.HardLinkColumn)
		c.isVersion2 = true
	case e.Attr.Link == 0:
		c.put(schema.HardLinkColumn, parquet.Entry{})
	default:
		c.put(schema.HardLinkColumn, parquet.Entry{Def: 1, Value: binary.LittleEndian.AppendUint64(c.scratch[:0], e.Attr.Link)})
		c.isVersion2 = true
	}
}

func (c *cells) sameAs(e *Entry) {
	const inGroup = 1
	var fields [schema.SharingColumnCount - schema.SamePathColumn]string
	if s := e.sameAs; s != nil {
		fields, c.isVersion2 = [...]string{s.path, s.checksum, s.contentType}, true
	}
	for i, value := range fields {
		switch index := schema.SamePathColumn + i; {
		case value != "":
			c.put(index, parquet.Entry{Def: inGroup + 1, Value: []byte(value)})
		case e.sameAs != nil:
			c.put(index, parquet.Entry{Def: inGroup})
		case e.copyFrom != nil && e.copyFrom == c.was:
			c.keep(index)
		default:
			c.put(index, parquet.Entry{})
		}
	}
}

func (c *cells) attributes(e *Entry) {
	key := keyOf(e.Path)
	micros, nanos := splitTime(e.Attr.Mtime)
	c.put(schema.PathColumn, parquet.Entry{Value: []byte(key.path)})
	c.optional(schema.RawPathColumn, key.raw)
	c.int32(schema.ModeColumn, e.Attr.Mode)
	c.int32(schema.UIDColumn, e.Attr.UID)
	c.int32(schema.GIDColumn, e.Attr.GID)
	c.int64(schema.LengthColumn, e.length())
	c.int64(schema.MtimeColumn, micros)
	c.int32(schema.MtimeNanosColumn, nanos)
	c.optional(schema.LinkTargetColumn, e.Target)
	if c.was != nil && c.was.sameXattrs {
		c.keep(schema.XattrNameColumn)
		c.keep(schema.XattrValueColumn)
	} else {
		c.xattrs(e.Xattrs)
	}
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
