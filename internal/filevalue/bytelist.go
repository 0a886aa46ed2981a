package filevalue

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// IsByteList reports whether each value's bytes are made from a list of numbers: 8-bit
// integers, or samples of audio. Such a column can be read, but a Writer cannot add
// values to it.
func (c *Column) IsByteList() bool {
	return c.IsAudio() || c.Inline != nil && c.Inline.Type == parquet.Int32
}

// listOf returns the list whose only element a leaf is, in Parquet's three levels or in
// the older two, or nil.
func listOf(leaf *parquet.Node) *parquet.Node {
	repeated := leaf
	if leaf.Repetition != parquet.Repeated {
		repeated = leaf.Parent()
	}
	list := repeated.Parent()
	if repeated.Repetition != parquet.Repeated || list == nil || list.Annotation != parquet.AsList || len(list.Columns()) != 1 {
		return nil
	}
	return list
}

// byteLists finds the lists of 8-bit integers at or below a node.
func byteLists(top *parquet.Node) (found []*Column) {
	for _, n := range top.Columns() {
		if list := listOf(n); list != nil && n.Type == parquet.Int32 && n.Bits() == 8 {
			found = append(found, &Column{Node: list, Inline: n})
		}
	}
	return found
}

// oneEntryPerList leaves one entry for each list, with the levels that a byte array in its
// place would have, except that a value is defined as deeply as an integer.
func (c *Column) oneEntryPerList(entries []parquet.Entry) []parquet.Entry {
	entries = slices.DeleteFunc(entries, func(e parquet.Entry) bool { return e.Rep == c.Inline.MaxRep() })
	defined := listOf(c.Inline).MaxDef()
	for i := range entries {
		if entries[i].Def >= defined {
			entries[i].Def = c.Inline.MaxDef()
		}
	}
	return entries
}

// listBytes returns the bytes of one list.
func (c *Cursor) listBytes(v Value) ([]byte, error) {
	return cache.Load(c.resolver.cache, c.cacheKey(c.resolver.owner, v), func() ([]byte, int64, error) {
		elements, err := c.elements(v)
		if err != nil {
			return nil, 0, err
		}
		join := c.bytesOf
		if c.column.IsAudio() {
			join = c.wave
		}
		data, err := join(v, elements)
		return data, int64(cap(data)), err
	})
}

// elements returns those of one list, until the cursor is used again.
func (c *Cursor) elements(v Value) ([]parquet.Entry, error) {
	entries, err := c.cursors[inlineField].Row(v.Row)
	if err != nil {
		return nil, err
	}
	leaf := c.column.Inline
	start, end, nth := 0, 0, -1
	for i, e := range entries {
		if e.Rep < leaf.MaxRep() {
			nth++
		}
		if nth < v.Entry {
			start = i + 1
		}
		if nth <= v.Entry {
			end = i + 1
		}
	}
	if start < end && entries[start].Def <= listOf(leaf).MaxDef() { // it is empty
		return nil, nil
	}
	return entries[start:end], nil
}

func (c *Cursor) bytesOf(_ Value, elements []parquet.Entry) ([]byte, error) {
	data := make([]byte, len(elements))
	for i, e := range elements {
		if e.Def < c.column.Inline.MaxDef() || e.Int() < -128 || e.Int() > 255 {
			return nil, c.invalid("an element of its list is null, or no byte")
		}
		data[i] = byte(e.Int())
	}
	return data, nil
}
