package overlay

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/view"
)

// extent is a range of a file whose bytes are in the journal.
type extent struct {
	off, size int64
	segment   *segment
	run       run
	skip      int64 // into the run
}

func (e extent) end() int64 { return e.off + e.size }

// clip returns the part of e within a range, which must meet it.
func (e extent) clip(from, to int64) extent {
	from, to = max(from, e.off), min(to, e.end())
	e.off, e.size, e.skip = from, to-from, e.skip+from-e.off
	return e
}

// stripe is the span of a file whose extents share a sorted list, which keeps
// an insertion cheap however large and scattered the file is.
const stripe = 4 << 20

// extents holds a file's staged ranges, which never overlap, by stripe.
type extents map[int64][]extent

// meeting returns the bounds, in a sorted list, of the extents that meet a range.
func meeting(list []extent, from, to int64) (i, j int) {
	i = sort.Search(len(list), func(k int) bool { return list[k].end() > from })
	j = sort.Search(len(list), func(k int) bool { return list[k].off >= to })
	return i, j
}

func (m *extents) put(whole extent) {
	if *m == nil {
		*m = extents{}
	}
	for off := whole.off; off < whole.end(); {
		e := whole.clip(off, off+min(stripe-off%stripe, whole.end()-off))
		list := (*m)[off/stripe]
		i, j := meeting(list, e.off, e.end())
		parts := make([]extent, 0, 3)
		if i < j && list[i].off < e.off {
			parts = append(parts, list[i].clip(0, e.off))
		}
		parts = append(parts, e)
		if i < j && list[j-1].end() > e.end() {
			parts = append(parts, list[j-1].clip(e.end(), list[j-1].end()))
		}
		(*m)[off/stripe] = slices.Replace(list, i, j, parts...)
		off = e.end()
	}
}

func (m extents) truncate(size int64) {
	for key, list := range m {
		if _, kept := meeting(list, 0, size); kept == 0 {
			delete(m, key)
		} else {
			list[kept-1] = list[kept-1].clip(0, size)
			m[key] = slices.Delete(list, kept, len(list))
		}
	}
}

// dropBefore forgets what is staged in generations before the given one.
func (m *extents) dropBefore(generation uint64) {
	var kept extents
	for e := range m.all() {
		if e.segment.generation >= generation {
			kept.put(e)
		}
	}
	*m = kept
}

// within returns the parts of the extents that lie in a range, in order.
func (m extents) within(from, to int64) []extent {
	var found []extent
	for key := from / stripe; len(m) > 0 && key <= (to-1)/stripe; key++ {
		i, j := meeting(m[key], from, to)
		for _, e := range m[key][i:j] {
			found = append(found, e.clip(from, to))
		}
	}
	return found
}

// all yields the extents in order.
func (m extents) all() iter.Seq[extent] {
	return func(yield func(extent) bool) {
		if len(m) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(m)) {
			for _, e := range m[key] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// content is the bytes of a file, or of a range of it, at one moment: staged
// extents, over the start of an entry of a table, over zeros.
type content struct {
	ctx    context.Context
	size   int64
	staged []extent // in order
	table  *version
	row    view.ID
	kept   int64 // how much of the table's entry shows
}

func (c *content) ReadAt(p []byte, off int64) (int, error) {
	end := min(off+int64(len(p)), c.size)
	if off >= end {
		return 0, io.EOF
	}
	at := off
	i, j := meeting(c.staged, off, end)
	for _, e := range c.staged[i:j] {
		e = e.clip(off, end)
		if err := c.readUnstaged(p[at-off:e.off-off], at); err != nil {
			return 0, err
		}
		if err := e.segment.read(e.run, e.skip, p[e.off-off:e.end()-off]); err != nil {
			return 0, err
		}
		at = e.end()
	}
	if err := c.readUnstaged(p[at-off:end-off], at); err != nil {
		return 0, err
	}
	if n := int(end - off); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (c *content) readUnstaged(p []byte, off int64) error {
	stored := max(0, min(int64(len(p)), c.kept-off))
	clear(p[stored:])
	if stored == 0 {
		return nil
	}
	n, err := c.table.ReadAt(c.ctx, c.row, p[:stored], off)
	if err == nil && int64(n) < stored {
		err = fmt.Errorf("the table has %d bytes of a file that had %d", off+int64(n), c.kept)
	}
	return err
}

// unchanged lists the ranges in which the table's entry shows.
func (c *content) unchanged() (ranges []view.Range) {
	var at int64
	add := func(end int64) {
		if end = min(end, c.kept); at < end {
			ranges = append(ranges, view.Range{Off: at, Size: end - at})
		}
	}
	for _, e := range c.staged {
		add(e.off)
		at = e.end()
	}
	add(c.size)
	return ranges
}

// resources yields what must stay open while c is read.
func (c *content) resources(yield func(*shared) bool) {
	if c.table != nil && !yield(&c.table.shared) {
		return
	}
	for _, e := range c.staged {
		if !yield(&e.segment.shared) {
			return
		}
	}
}
