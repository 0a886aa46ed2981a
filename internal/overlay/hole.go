package overlay

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// hole hides a range of the bytes that a file has in the table.
type hole struct {
	off, end   int64
	generation uint64
}

// holes are in order, and never overlap.
type holes []hole

func (list holes) overlapping(from, to int64) (i, j int) {
	i = sort.Search(len(list), func(k int) bool { return list[k].end > from })
	j = sort.Search(len(list), func(k int) bool { return list[k].off >= to })
	return i, j
}

func (list holes) within(from, to int64) (found []view.Range) {
	i, j := list.overlapping(from, to)
	for _, h := range list[i:j] {
		found = append(found, view.Range{Off: max(h.off, from), Size: min(h.end, to) - max(h.off, from)})
	}
	return found
}

// put joins no holes. An older one must go with its own commit, or it would hide
// what that commit has stored over it.
func (list *holes) put(h hole) {
	old := *list
	i, j := old.overlapping(h.off, h.end)
	parts := []hole{h}
	if i < j && old[i].off < h.off {
		parts = slices.Insert(parts, 0, hole{old[i].off, h.off, old[i].generation})
	}
	if i < j && old[j-1].end > h.end {
		parts = append(parts, hole{h.end, old[j-1].end, old[j-1].generation})
	}
	*list = slices.Replace(old, i, j, parts...)
}

func (n *node) punch(r view.Range, generation uint64) {
	end := r.Off + r.Size
	n.staged.cut(r.Off, end)
	end = min(end, max(n.kept, n.frozenKept))
	if r.Off < end {
		n.punched.put(hole{r.Off, end, generation})
	}
}

// data is the most bytes of a file that are not holes.
func (n *node) data() int64 {
	shown := n.kept
	for _, h := range n.punched {
		shown -= min(h.end, n.kept) - min(h.off, n.kept)
	}
	return n.staged.bytes + min(shown, n.keptData, n.attr.Size-n.staged.bytes)
}

func punch(n *node, r view.Range, t time.Time) step {
	return step{record{op: opPunch, offset: r.Off, value: string(binary.AppendUvarint(nil, uint64(r.Size))), time: t}, n, nil}
}

// length is that of an opPunch, or 0 if the record is malformed.
func (r record) length() int64 {
	return int64((&parser{rest: []byte(r.value)}).number(math.MaxInt64))
}

// Punch makes a range of a file read as zeros and take no space. The file keeps its
// length.
func (o *Overlay) Punch(id view.ID, r view.Range) error {
	return o.editOrFree(true, o.on(id, func(n *node) error {
		if err := requireFile(n, r.Off); err != nil {
			return err
		}
		r.Size = min(r.Size, n.attr.Size-r.Off)
		if r.Size <= 0 {
			return nil
		}
		if err := o.rewritable(n, r.Off, r.Size); err != nil {
			return err
		}
		return o.perform(nil, punch(n, r, now()))
	}))
}

// Data is like view.Tree's.
func (o *Overlay) Data(ctx context.Context, id view.ID, off int64) (view.Range, error) {
	for {
		var c *content
		var table *version
		err := o.read(ctx, id, func(n *node) (err error) {
			if err := requireFile(n, off); err != nil {
				return err
			}
			table = o.table
			end := n.attr.Size
			if next := n.staged.after(off); next != nil {
				end = next[0].end()
			}
			c, err = o.contentOf(ctx, n, off, max(off, end))
			return err
		})
		if err != nil {
			return view.Range{}, err
		}
		start, end, err := c.Data(off)
		c.drop()
		if !o.isReplaced(ctx, table, err) {
			return view.Range{Off: start, Size: end - start}, err
		}
	}
}
