package overlay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// orphan is a copy of what a table has of an entry that was removed while it was open.
// It stands in for that table from the next commit on. Only the methods that the
// entry's own node calls exist.
type orphan struct {
	view.Table
	content
	target     string
	xattrs     []view.Xattr
	xattrsLost error
	spool      *segment
}

func (r *orphan) Readlink(context.Context, view.ID) (string, error) { return r.target, nil }
func (r *orphan) Xattrs(context.Context, view.ID) ([]view.Xattr, error) {
	return r.xattrs, r.xattrsLost
}

func (r *orphan) ReadAt(_ context.Context, _ view.ID, p []byte, off int64) (int, error) {
	return r.content.ReadAt(p, off)
}

func (r *orphan) Data(_ context.Context, _ view.ID, off int64) (view.Range, error) {
	start, end, err := r.content.Data(off)
	return view.Range{Off: start, Size: end - start}, err
}

func (r *orphan) Xattr(_ context.Context, _ view.ID, name string) ([]byte, error) {
	if i := indexOf(r.xattrs, name); i >= 0 {
		return r.xattrs[i].Value, nil
	}
	return nil, cmp.Or[error](r.xattrsLost, syscall.ENODATA)
}

func (r *orphan) Close() error {
	if r.spool != nil {
		r.spool.drop()
	}
	return nil
}

// copyWhatIsInUse lets readers do without the version that is about to be
// replaced: a server keeps only the new one, and a disk would keep all of the old.
// What cannot be copied goes on reading the old version, and blocks no commit.
func (o *Overlay) copyWhatIsInUse(ctx context.Context) {
	var removed []*node
	_ = o.locked(func() error {
		for n := range o.removed {
			if n.lookups > 0 && n.frozen.dir == nil && n.home.dir != nil && o.pending.orphans[n] == nil && !o.isFarLargerThanTable(n) {
				removed = append(removed, n)
			}
		}
		if o.remote {
			o.switching = make(chan struct{})
		}
		return nil
	})
	if o.remote {
		o.copyListings(ctx, func(v *version) bool { return v == o.table })
	}
	for _, n := range removed {
		r := new(orphan)
		if err := o.fillOrphan(ctx, r, n); err != nil {
			_ = r.Close()
			continue
		}
		o.pending.orphans[n] = newVersion(r)
	}
}

// isFarLargerThanTable reports whether n is so compressible that the whole old
// version is cheaper to keep than a copy.
func (o *Overlay) isFarLargerThanTable(n *node) bool {
	const ratio = 16
	return !o.remote && !o.table.Sharded() && min(n.kept, n.keptData) > max(copySize, ratio*o.tableSize)
}

func (o *Overlay) fillOrphan(ctx context.Context, r *orphan, n *node) (err error) {
	var row view.ID
	var kind uint32
	var shown []view.Range
	var damage error
	err = o.with(n.id, func(n *node) error {
		row, kind, r.size, shown, damage = n.row, n.kind(), n.kept, n.content().unchanged(), n.damage
		return nil
	})
	if err != nil || damage != nil {
		return err
	}
	r.xattrs, err = o.table.Xattrs(ctx, row)
	if errors.Is(err, corrupt.Err) {
		r.xattrsLost, err = err, nil
	}
	if err == nil && kind == syscall.S_IFLNK {
		r.target, err = o.table.Readlink(ctx, row)
	}
	if err != nil || kind != syscall.S_IFREG || len(shown) == 0 {
		return err
	}
	r.spool, err = o.createSpool()
	if err != nil {
		return err
	}
	r.staged, err = o.copyToSpool(ctx, n, r.spool, view.Content(ctx, o.table, row, r.size), shown, true)
	return err
}

// createSpool makes a deleted file that is protected like the journal.
func (o *Overlay) createSpool() (*segment, error) {
	s, err := createSegment(o.disk, filepath.Join(o.staging.dir, orphanName), segmentInfo{}, o.journal.secret)
	if err != nil {
		return nil, err
	}
	if err := o.disk.Remove(s.draft()); err != nil {
		s.drop()
		return nil, err
	}
	return s, nil
}

// copyToSpool copies ranges of a file, for as long as its node is in use. If sparse,
// it leaves out holes and blocks of zeros.
func (o *Overlay) copyToSpool(ctx context.Context, n *node, spool *segment, from io.ReaderAt, ranges []view.Range, sparse bool) (copies []extent, err error) {
	var scratch []byte
	buffer, zeros := make([]byte, 4*dataBlock), make([]byte, 4*dataBlock)
	for _, r := range ranges {
		for off, end := r.Off, r.Off+r.Size; off < end && err == nil; off += int64(len(buffer)) {
			if sparse {
				off, _, err = view.DataIn(from, end, off)
				if err != nil || off == end {
					break
				}
			}
			part := buffer[:min(end-off, int64(len(buffer)))]
			_, err = from.ReadAt(part, off)
			if err == nil && (!sparse || !bytes.Equal(part, zeros[:len(part)])) {
				var stored run
				stored, err = spool.append(&scratch, nil, part)
				copies = append(copies, extent{off, stored.size, spool, stored, 0})
			}
			err = cmp.Or(err, o.with(n.id, func(*node) error { return nil }), ctx.Err())
		}
	}
	return copies, err
}

// moveOrphanedData moves the staged data of files that were removed while in use
// out of deleted segments that are mostly dead, so that those can be closed.
func (o *Overlay) moveOrphanedData(ctx context.Context) {
	leaving := map[*node]*content{}
	_ = o.locked(func() error {
		leaving = o.orphanedExtents()
		for _, c := range leaving {
			for r := range c.resources {
				r.hold()
			}
		}
		return nil
	})
	if len(leaving) == 0 {
		return
	}
	spool, err := o.createSpool()
	if err == nil {
		defer spool.drop()
	}
	for n, c := range leaving {
		if err == nil {
			o.restage(ctx, n, c, spool)
		}
		c.drop()
	}
}

// orphanedExtents finds what moveOrphanedData is to move.
func (o *Overlay) orphanedExtents() map[*node]*content {
	var gone []*node
	live := map[*segment]int64{}
	for _, n := range o.nodes {
		if !n.linked() && !o.closing {
			gone = append(gone, n)
			for e := range n.staged.all() {
				live[e.segment] += e.size
			}
		}
	}
	stranded := map[*node]*content{}
	for _, n := range gone {
		staged := slices.DeleteFunc(slices.Collect(n.staged.all()), func(e extent) bool {
			return e.segment.end <= 2*live[e.segment]+headroom || slices.Contains(o.journal.segments, e.segment)
		})
		if len(staged) > 0 {
			stranded[n] = &content{size: n.attr.Size, staged: staged}
		}
	}
	return stranded
}

// restage copies the extents of c, and gives n the copies of those that it still
// has. After a failure n goes on holding its segments.
func (o *Overlay) restage(ctx context.Context, n *node, c *content, spool *segment) {
	var ranges []view.Range
	from := map[*segment]bool{}
	for _, e := range c.staged {
		ranges, from[e.segment] = append(ranges, view.Range{Off: e.off, Size: e.size}), true
	}
	copies, err := o.copyToSpool(ctx, n, spool, c, ranges, false)
	if err != nil {
		return
	}
	_ = o.with(n.id, func(n *node) error {
		for _, e := range slices.Collect(n.staged.all()) {
			if from[e.segment] {
				i, j := overlapping(copies, e.off, e.end())
				for _, copied := range copies[i:j] {
					n.staged.put(copied.clip(e.off, e.end()))
				}
			}
		}
		n.holdOpen()
		return nil
	})
}
