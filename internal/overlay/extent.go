package overlay

import (
	"iter"
	"maps"
	"math"
	"slices"
	"sort"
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

// extents holds a file's staged ranges, which never overlap.
type extents struct {
	stripes map[int64][]extent
	bytes   int64
}

// overlapping returns the bounds, in a sorted list, of the extents that meet a range.
func overlapping(list []extent, from, to int64) (i, j int) {
	i = sort.Search(len(list), func(k int) bool { return list[k].end() > from })
	j = sort.Search(len(list), func(k int) bool { return list[k].off >= to })
	return i, j
}

// replace puts what is given, if anything, in place of a range of one stripe.
func (m *extents) replace(key, from, to int64, with ...extent) {
	list := m.stripes[key]
	i, j := overlapping(list, from, to)
	parts := make([]extent, 0, 3)
	if i < j && list[i].off < from {
		parts = append(parts, list[i].clip(0, from))
	}
	parts = append(parts, with...)
	if i < j && list[j-1].end() > to {
		parts = append(parts, list[j-1].clip(to, list[j-1].end()))
	}
	for _, e := range list[i:j] {
		m.bytes -= e.size
	}
	for _, e := range parts {
		m.bytes += e.size
	}
	m.stripes[key] = slices.Replace(list, i, j, parts...)
	if len(m.stripes[key]) == 0 {
		delete(m.stripes, key)
	}
}

func (m *extents) put(whole extent) {
	if m.stripes == nil {
		m.stripes = map[int64][]extent{}
	}
	for off := whole.off; off < whole.end(); {
		e := whole.clip(off, off+min(stripe-off%stripe, whole.end()-off))
		m.replace(off/stripe, e.off, e.end(), e)
		off = e.end()
	}
}

// keys returns, in order, the stripes that a range meets and that have extents. It
// costs no more than either number.
func (m extents) keys(from, to int64) (keys []int64) {
	first, last := from/stripe, (to-1)/stripe
	if last-first >= int64(len(m.stripes)) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(m.stripes)), func(key int64) bool { return key < first || key > last })
	}
	for key := first; key <= last; key++ {
		if m.stripes[key] != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// cut forgets what is staged in a range.
func (m *extents) cut(from, to int64) {
	for _, key := range m.keys(from, to) {
		m.replace(key, from, to)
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
	for _, key := range m.keys(from, to) {
		i, j := overlapping(m.stripes[key], from, to)
		for _, e := range m.stripes[key][i:j] {
			found = append(found, e.clip(from, to))
		}
	}
	return found
}

// after returns the first extent that ends after off, if there is one.
func (m extents) after(off int64) []extent {
	if here := m.within(off, off+1); here != nil {
		return here
	}
	for _, key := range m.keys(off, math.MaxInt64) {
		if i, j := overlapping(m.stripes[key], off, math.MaxInt64); i < j {
			return slices.Clone(m.stripes[key][i : i+1])
		}
	}
	return nil
}

// all yields the extents in order.
func (m extents) all() iter.Seq[extent] {
	return func(yield func(extent) bool) {
		if m.bytes == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(m.stripes)) {
			for _, e := range m.stripes[key] {
				if !yield(e) {
					return
				}
			}
		}
	}
}
