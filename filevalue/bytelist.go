package filevalue

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/parquet"
)

// IsByteList reports whether each value is a list of 8-bit integers. Such a
// column can be read, but a Writer cannot add values to it.
func (c *Column) IsByteList() bool { return c.Inline != nil && c.Inline.Type == parquet.Int32 }

// byteLists finds the lists of 8-bit integers at or below a node, in Parquet's
// three levels or in the older two.
func byteLists(top *parquet.Node) (found []*Column) {
	for _, n := range top.Columns() {
		repeated := n
		if n.Repetition != parquet.Repeated {
			repeated = n.Parent()
		}
		list := repeated.Parent()
		if n.Type == parquet.Int32 && n.Bits() == 8 && repeated.Repetition == parquet.Repeated &&
			list != nil && list.Annotation == parquet.AsList && len(list.Columns()) == 1 {
			found = append(found, &Column{Node: list, Inline: n})
		}
	}
	return found
}

// collapse leaves one entry for each list, with the levels that a byte array in its
// place would have, except that a value is defined as deeply as an integer.
func (c *Column) collapse(entries []parquet.Entry) []parquet.Entry {
	entries = slices.DeleteFunc(entries, func(e parquet.Entry) bool { return e.Rep == c.Inline.MaxRep() })
	for i := range entries {
		if entries[i].Def >= c.Node.MaxDef() {
			entries[i].Def = c.Inline.MaxDef()
		}
	}
	return entries
}

// gather returns the bytes of one list.
func (c *Cursor) gather(v Value) ([]byte, error) {
	file, leaf := c.resolver.file, c.column.Inline
	key := cache.Key{Owner: c.resolver.owner, A: v.Row, B: int64(leaf.Index())<<32 | int64(v.Entry)}
	return cache.Load((*block.Pool)(file.Cache()).Cache(), key, func() (data []byte, size int64, err error) {
		entries, err := c.cursors[inlineField].Row(v.Row)
		if err != nil {
			return nil, 0, err
		}
		nth := -1
		for _, e := range entries {
			if e.Rep < leaf.MaxRep() {
				nth++
			}
			switch {
			case nth != v.Entry || e.Def <= c.column.Node.MaxDef(): // another list, or an empty one
			case e.Def < leaf.MaxDef() || e.Int() < -128 || e.Int() > 255:
				return nil, 0, corrupt.Errorf("%s: the value of %s is invalid: an element of its list is null, or no byte", file.Name(), c.column.Node.Path())
			default:
				data = append(data, byte(e.Int()))
			}
		}
		return data, int64(cap(data)), nil
	})
}
