//go:build unix

package fs

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/readahead"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// readOnly serves a Tree. An entry's ID is its node id, so nothing is kept per
// inode or per open file.
type readOnly struct {
	reader
	tree         openTree
	capabilities uint64 // of the kernel

	ahead    atomic.Pointer[readahead.Ahead] // nil until mounted, and where it cannot work
	lifetime context.Context                 // ends with the mount
	stop     context.CancelFunc
}

type openTree interface {
	readahead.Tree
	view.Namer
	io.Closer
	Encrypted() bool
	StatsCheaply(dir view.ID) bool
}

func newReadOnly(tree openTree, f *faults) *readOnly {
	r := &readOnly{reader: newReader(tree, f), tree: tree}
	r.lifetime, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *readOnly) Encrypted() bool { return r.tree.Encrypted() }
func (r *readOnly) close() error {
	r.stop()
	return r.tree.Close()
}

func (r *readOnly) Init(s *fuse.Server) { r.capabilities = s.KernelSettings().Flags64() }

func (r *readOnly) describe(ctx context.Context, id view.ID, out *fuse.EntryOut) error {
	a, err := r.tree.Stat(ctx, id)
	if err != nil {
		return err
	}
	if a.Link != 0 { // one node, so that its names share their pages and locks
		names, err := r.tree.Names(ctx, id)
		if err != nil {
			return err
		}
		id = names[0]
	}
	fillEntry(out, id, a, a.Mtime)
	return nil
}

func (r *readOnly) Lookup(interrupt <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	ctx := newRequest(interrupt, in)
	defer ctx.end()
	dir := view.ID(in.NodeId)
	id, err := r.tree.Lookup(ctx, dir, name)
	if err == nil {
		err = r.describe(ctx, id, out)
		if ahead := r.aheadOf(in); ahead != nil && r.tree.StatsCheaply(dir) {
			ahead.Looked(dir)
		}
	}
	return r.lookupStatus(in.Pid, out, err)
}

func (r *readOnly) GetAttr(interrupt <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	a, err := r.tree.Stat(ctx, view.ID(in.NodeId))
	if err != nil {
		return r.status("stat", err)
	}
	out.SetTimeout(forever)
	fillAttr(&out.Attr, a, a.Mtime)
	return fuse.OK
}

// Open answers ENOSYS where the kernel takes that as leave to open files, and
// keep their pages, without asking.
func (r *readOnly) Open(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if r.capabilities&fuse.CAP_NO_OPEN_SUPPORT != 0 {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	return fuse.OK
}

func (r *readOnly) Read(interrupt <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	if ahead := r.aheadOf(&in.InHeader); ahead != nil && in.Offset == 0 {
		ctx := newRequest(interrupt, &in.InHeader)
		defer ctx.end()
		ahead.Read(ctx, view.ID(in.NodeId))
	}
	return r.reader.Read(interrupt, in, buf)
}

// OpenDir is to directories what Open is to files.
func (r *readOnly) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if r.capabilities&sys.CapNoOpendir != 0 {
		return fuse.ENOSYS
	}
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_CACHE_DIR
	return fuse.OK
}

func (r *readOnly) directory(ctx context.Context, id view.ID) directory {
	return directory{
		ino: func() (uint64, error) {
			a, err := r.tree.Stat(ctx, id)
			return a.Ino, err
		},
		list: func(from uint64, yield func(view.Entry) bool) error {
			return r.tree.List(ctx, id, from, yield)
		},
	}
}

func (r *readOnly) ReadDir(interrupt <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	return r.readDir(in.Pid, r.directory(ctx, view.ID(in.NodeId)), out)
}

func (r *readOnly) ReadDirPlus(interrupt <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	dir := view.ID(in.NodeId)
	if ahead := r.aheadOf(&in.InHeader); ahead != nil && in.Offset == 0 && r.tree.StatsCheaply(dir) {
		ahead.Listed(ctx, dir)
	}
	d := r.directory(ctx, dir)
	d.describe = func(e view.Entry, out *fuse.EntryOut) error { return r.describe(ctx, e.ID, out) }
	return r.readDir(in.Pid, d, out)
}

// StatFs reports no space and no files: totals would take a walk of the tree.
func (r *readOnly) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	*out = fuse.StatfsOut{Bsize: preferredIO, Frsize: blockSize, NameLen: view.MaxName}
	return fuse.OK
}
