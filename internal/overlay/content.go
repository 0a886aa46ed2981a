package overlay

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sort"

	"github.com/parquetfs/parquetfs/internal/view"
)

// content is the bytes of a file, or of a range of it, at one moment: staged
// extents, over punched holes, over the start of an entry of a table, over zeros.
type content struct {
	ctx     context.Context
	size    int64
	staged  []extent     // in order
	punched []view.Range // in order
	table   *version
	row     view.ID
	kept    int64 // how much of the table's entry shows
}

// content describes all the bytes of n. The caller adds the table.
func (n *node) content() *content {
	return &content{size: n.attr.Size, staged: slices.Collect(n.staged.all()), punched: n.punched.within(0, n.kept), kept: n.kept}
}

func (c *content) ReadAt(p []byte, off int64) (int, error) {
	end := min(off+int64(len(p)), c.size)
	if off >= end {
		return 0, io.EOF
	}
	at := off
	i, j := overlapping(c.staged, off, end)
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

// shown yields the parts of a range in which the table's entry would show, were
// nothing staged.
func (c *content) shown(from, to int64) iter.Seq[view.Range] {
	return func(yield func(view.Range) bool) {
		to = min(to, c.kept)
		first := sort.Search(len(c.punched), func(i int) bool { return c.punched[i].Off+c.punched[i].Size > from })
		for _, h := range c.punched[first:] {
			if h.Off >= to {
				break
			}
			if from < h.Off && !yield(view.Range{Off: from, Size: h.Off - from}) {
				return
			}
			from = h.Off + h.Size
		}
		if from < to {
			yield(view.Range{Off: from, Size: to - from})
		}
	}
}

func (c *content) readUnstaged(p []byte, off int64) error {
	var filled int64
	for r := range c.shown(off, off+int64(len(p))) {
		clear(p[filled : r.Off-off])
		filled = r.Off - off + r.Size
		n, err := c.table.ReadAt(c.ctx, c.row, p[r.Off-off:filled], r.Off)
		if err == nil && int64(n) < r.Size {
			err = fmt.Errorf("the table has %d bytes of a file that had %d", r.Off+int64(n), c.kept)
		}
		if err != nil {
			return err
		}
	}
	clear(p[filled:])
	return nil
}

// Data implements view.Sparse.
func (c *content) Data(off int64) (start, end int64, err error) {
	start, end = c.size, c.size
	if i, j := overlapping(c.staged, off, c.size); i < j {
		start, end = max(off, c.staged[i].off), c.staged[i].end()
		for i++; i < j && c.staged[i].off == end; i++ {
			end = c.staged[i].end()
		}
	}
	for r := range c.shown(off, start) {
		stored, err := c.table.Data(c.ctx, c.row, r.Off)
		if err != nil || stored.Size == 0 {
			return start, end, err
		}
		if stored.Off < r.Off+r.Size {
			return stored.Off, min(stored.Off+stored.Size, r.Off+r.Size), nil
		}
	}
	return start, end, nil
}

// unchanged lists the ranges in which the table's entry shows.
func (c *content) unchanged() (ranges []view.Range) {
	var at int64
	for _, e := range c.staged {
		ranges, at = slices.AppendSeq(ranges, c.shown(at, e.off)), e.end()
	}
	return slices.AppendSeq(ranges, c.shown(at, c.size))
}

func (c *content) drop() {
	for r := range c.resources {
		r.drop()
	}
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
