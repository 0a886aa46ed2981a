//go:build unix

package fs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/view"
)

// FUSE has Linux's numbers on every system.
const (
	seekData, seekHole             = 3, 4
	keepSize, punchHole, zeroRange = 1, 2, 16
)

// dataFinder is view.Tree.Data for one file.
type dataFinder func(off int64) (view.Range, error)

// seek answers SEEK_DATA and SEEK_HOLE. It goes by whole pages, since a page that
// the kernel holds may be changed anywhere through a mapping.
func seek(in *fuse.LseekIn, size int64, find dataFinder) (uint64, error) {
	page, at := int64(syscall.Getpagesize()), int64(in.Offset)
	switch {
	case in.Whence != seekData && in.Whence != seekHole:
		return 0, syscall.EINVAL
	case at < 0 || at >= size:
		return 0, syscall.ENXIO
	}
	for at < size {
		data, err := find(at - at%page)
		start, last := data.Off-data.Off%page, data.Off+data.Size-1
		switch {
		case err != nil:
			return 0, err
		case in.Whence == seekData && data.Size == 0:
			return 0, syscall.ENXIO
		case in.Whence == seekData:
			return uint64(max(at, start)), nil
		case data.Size == 0 || start > at:
			return uint64(at), nil
		}
		at = last + min(page-last%page, size-last)
	}
	return uint64(size), nil
}

func (r *reader) finder(ctx context.Context, id uint64) dataFinder {
	return func(off int64) (view.Range, error) { return r.contents.Data(ctx, view.ID(id), off) }
}

func (r *readOnly) Lseek(interrupt <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	a, err := r.tree.Stat(ctx, view.ID(in.NodeId))
	if err == nil {
		out.Offset, err = seek(in, a.Size, r.finder(ctx, in.NodeId))
	}
	return r.status("lseek", err)
}

func (w *writable) Lseek(interrupt <-chan struct{}, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	a, err := w.edits.Stat(view.ID(in.NodeId))
	find := w.finder(ctx, in.NodeId)
	w.mu.Lock()
	// The kernel does not first send the pages that were changed through a mapping.
	if a.WasRead && w.mappable[a.ID] > 0 {
		find = func(off int64) (view.Range, error) { return view.Range{Off: off, Size: a.Size - off}, nil }
	}
	w.mu.Unlock()
	if err == nil {
		out.Offset, err = seek(in, a.Size, find)
	}
	return w.status("lseek", err)
}

// Fallocate can lengthen a file and make holes. It sets no space aside: every write
// takes new space in the journal, wherever it lands.
func (w *writable) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	if in.Mode&^(keepSize|punchHole|zeroRange) != 0 {
		return fuse.ENOTSUP
	}
	id, end := view.ID(in.NodeId), int64(in.Offset+in.Length)
	a, err := w.edits.Stat(id)
	if err == nil && in.Mode&keepSize == 0 && end > a.Size {
		_, err = w.edits.SetAttr(id, overlay.Change{Size: &end})
	}
	if err == nil && in.Mode&(punchHole|zeroRange) != 0 {
		err = w.edits.Punch(id, view.Range{Off: int64(in.Offset), Size: int64(in.Length)})
	}
	return w.outcome("fallocate", err, entryAt(in.NodeId, ""))
}
