package overlay

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/view"
)

// relic is a copy of what a table has of an entry that was removed while in use.
// It stands in for that table from the next commit on. Only the methods that the
// entry's own node calls exist.
type relic struct {
	view.Table
	content
	target string
	xattrs []view.Xattr
	spool  *segment // a deleted file, protected like the journal
}

func (r *relic) Readlink(context.Context, view.ID) (string, error)     { return r.target, nil }
func (r *relic) Xattrs(context.Context, view.ID) ([]view.Xattr, error) { return r.xattrs, nil }

func (r *relic) ReadAt(_ context.Context, _ view.ID, p []byte, off int64) (int, error) {
	return r.content.ReadAt(p, off)
}

func (r *relic) Xattr(_ context.Context, _ view.ID, name string) ([]byte, error) {
	if i := indexOf(r.xattrs, name); i >= 0 {
		return r.xattrs[i].Value, nil
	}
	return nil, syscall.ENODATA
}

func (r *relic) Close() error {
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
	var listings []*Listing
	_ = o.locked(func() error {
		for n := range o.removed {
			if n.lookups > 0 && n.frozen.dir == nil && n.home.dir != nil && o.pending.relics[n] == nil {
				removed = append(removed, n)
			}
		}
		if o.remote {
			o.switching, listings = make(chan struct{}), slices.Collect(maps.Keys(o.listings))
		}
		return nil
	})
	for _, l := range listings {
		if l.table == o.table {
			_ = l.copy(ctx)
		}
	}
	for _, n := range removed {
		if r := new(relic); o.fill(ctx, r, n) == nil {
			o.pending.relics[n] = newVersion(r)
		} else {
			_ = r.Close()
		}
	}
}

func (o *Overlay) fill(ctx context.Context, r *relic, n *node) (err error) {
	var row view.ID
	var kind uint32
	// This fails once the node is no longer in use.
	look := func() error {
		return o.with(n.id, func(n *node) error {
			row, kind, r.size = n.row, n.kind(), n.kept
			return nil
		})
	}
	if err = look(); err == nil {
		r.xattrs, err = o.table.Xattrs(ctx, row)
	}
	if err == nil && kind == syscall.S_IFLNK {
		r.target, err = o.table.Readlink(ctx, row)
	}
	if err != nil || kind != syscall.S_IFREG || r.size == 0 {
		return err
	}
	if r.spool, err = createSegment(o.disk, filepath.Join(o.staging.dir, relicName), lineage{}, o.journal.secret); err != nil {
		return err
	}
	if err := o.disk.Remove(r.spool.draft()); err != nil {
		return err
	}
	var scratch []byte
	buffer := make([]byte, min(r.size, copySize))
	for off := int64(0); off < r.size && err == nil; off += copySize {
		part := buffer[:min(r.size-off, copySize)]
		if _, err = view.Content(ctx, o.table, row, r.size).ReadAt(part, off); err == nil {
			var stored run
			stored, err = r.spool.append(&scratch, nil, part)
			r.staged = append(r.staged, extent{off, stored.size, r.spool, stored, 0})
		}
		err = cmp.Or(err, look(), ctx.Err())
	}
	return err
}

// endSwitch wakes the reads that isReplaced holds up.
func (o *Overlay) endSwitch() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.switching != nil {
		close(o.switching)
		o.switching = nil
	}
}
