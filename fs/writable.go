//go:build unix

package fs

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// writable serves a Workspace. The kernel checks permissions and keeps the
// locks. It writes through, so a write that cannot be staged fails at once.
type writable struct {
	reader
	edits *workspace.Workspace
	dir   string

	mu         sync.Mutex
	lastHandle uint64
	listings   map[uint64]*overlay.Listing // by handle
	// mappable counts, by node, the opens that allow a shared writable mapping.
	mappable map[view.ID]int
}

// Handles of files. All else about an open file is in its node.
const (
	plainHandle = iota
	mappableHandle
)

func newWritable(edits *workspace.Workspace, f *faults) *writable {
	return &writable{
		reader: newReader(edits, f), edits: edits,
		listings: map[uint64]*overlay.Listing{}, mappable: map[view.ID]int{},
	}
}

func (w *writable) Encrypted() bool { return w.edits.Encrypted() }

func (w *writable) mounted(device, dir string) error {
	w.dir = dir
	return w.edits.Mounted(device, dir)
}

func (w *writable) commit(ctx context.Context, message string) (Committed, error) {
	unflushed := w.flushMappings(ctx)
	if unflushed != nil {
		w.report("commit", unflushed)
	}
	result, err := w.edits.Commit(ctx, message)
	return committed(result), errors.Join(err, unflushed)
}

func (w *writable) close() error {
	err := w.edits.Close(context.Background())
	w.mu.Lock()
	handles := slices.Collect(maps.Keys(w.listings))
	w.mu.Unlock()
	for _, handle := range handles {
		w.swapListing(handle, nil)
	}
	return err
}

// subject is what an edit is about: a name in the directory node or, without a name,
// that node itself.
type subject struct {
	key  string // what the log calls it
	node uint64
	name string
}

func entryAt(node uint64, name string) subject { return subject{"path", node, name} }
func movedTo(dir uint64, name string) subject  { return subject{"to", dir, name} }

// outcome is status for an edit, which may be refused for a reason.
func (w *writable) outcome(op string, err error, about ...subject) fuse.Status {
	refusal, isRefusal := errors.AsType[*overlay.Refusal](err)
	switch {
	case isRefusal:
		w.report(op, err, w.pathsToLog(about)...)
		return fuse.Status(refusal.Errno)
	case err == nil, view.IsAnswer(err):
		return w.status(op, err)
	}
	return w.status(op, err, w.pathsToLog(about)...)
}

// pathsToLog gives none for an encrypted table, since the log is plaintext.
func (w *writable) pathsToLog(about []subject) (paths []slog.Attr) {
	if w.Encrypted() {
		return nil
	}
	for _, s := range about {
		at, err := w.edits.Path(view.ID(s.node))
		if err != nil { // it has been removed
			return nil
		}
		paths = append(paths, slog.String(s.key, path.Join(at, s.name)))
	}
	return paths
}

func (w *writable) lookup(ctx context.Context, dir uint64, name string, out *fuse.EntryOut) error {
	a, err := w.edits.Lookup(ctx, view.ID(dir), name)
	if a.Damage != nil {
		w.report("stat", a.Damage)
	}
	if err == nil {
		fillEntry(out, a.ID, a.Attr, a.Ctime)
	}
	return err
}

func (w *writable) Lookup(interrupt <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	ctx := newRequest(interrupt, in)
	defer ctx.end()
	return w.lookupStatus(in.Pid, out, w.lookup(ctx, in.NodeId, name, out))
}

func (w *writable) Forget(id, count uint64) { w.edits.Forget(view.ID(id), count) }

func (w *writable) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	a, err := w.edits.Stat(view.ID(in.NodeId))
	out.SetTimeout(forever)
	fillAttr(&out.Attr, a.Attr, a.Ctime)
	return w.status("stat", err)
}

func given[T any](value T, ok bool) *T {
	if !ok {
		return nil
	}
	return &value
}

func (w *writable) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	size, resize := in.GetSize()
	a, err := w.edits.SetAttr(view.ID(in.NodeId), overlay.Change{
		Mode: given(in.GetMode()), UID: given(in.GetUID()), GID: given(in.GetGID()),
		Size: given(int64(size), resize), Mtime: given(in.GetMTime()),
		DropPrivileges: in.Valid&fuse.FATTR_KILL_SUIDGID != 0,
	})
	out.SetTimeout(forever)
	fillAttr(&out.Attr, a.Attr, a.Ctime)
	return w.outcome("setattr", err, entryAt(in.NodeId, ""))
}

func (w *writable) create(in *fuse.InHeader, name string, mode uint32, target string, out *fuse.EntryOut) fuse.Status {
	a, err := w.edits.Create(view.ID(in.NodeId), name, overlay.New{Mode: mode, UID: in.Uid, GID: in.Gid, Target: target})
	if err == nil {
		fillEntry(out, a.ID, a.Attr, a.Ctime)
	}
	return w.outcome("create", err, entryAt(in.NodeId, name))
}

func (w *writable) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	status := w.create(&in.InHeader, name, in.Mode|syscall.S_IFREG, "", &out.EntryOut)
	if status.Ok() {
		w.opened(out.NodeId, in.Flags, &out.OpenOut)
	}
	return status
}

func (w *writable) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	return w.create(&in.InHeader, name, in.Mode, "", out)
}

func (w *writable) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return w.create(&in.InHeader, name, in.Mode|syscall.S_IFDIR, "", out)
}

func (w *writable) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return w.create(in, name, syscall.S_IFLNK|0o777, target, out)
}

func (w *writable) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	a, err := w.edits.Link(view.ID(in.Oldnodeid), view.ID(in.NodeId), name)
	if err == nil {
		fillEntry(out, a.ID, a.Attr, a.Ctime)
	}
	return w.outcome("link", err, entryAt(in.NodeId, name))
}

func (w *writable) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return w.outcome("unlink", w.edits.Remove(view.ID(in.NodeId), name, false), entryAt(in.NodeId, name))
}

func (w *writable) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return w.outcome("rmdir", w.edits.Remove(view.ID(in.NodeId), name, true), entryAt(in.NodeId, name))
}

func (w *writable) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	mode := overlay.Replace
	switch in.Flags {
	case 0:
	case sys.RenameNoReplaceFlag:
		mode = overlay.NoReplace
	case sys.RenameSwapFlag:
		mode = overlay.Exchange
	default:
		return fuse.EINVAL
	}
	return w.outcome("rename", w.edits.Rename(view.ID(in.NodeId), from, view.ID(in.Newdir), to, mode), entryAt(in.NodeId, from), movedTo(in.Newdir, to))
}

func (w *writable) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	// An ACL would be stored but not enforced, and cp would skip its chmod.
	if strings.HasPrefix(name, "system.") {
		return fuse.ENOTSUP
	}
	mode := overlay.XattrSet
	if in.Flags&unix.XATTR_CREATE != 0 {
		mode = overlay.XattrCreate
	} else if in.Flags&unix.XATTR_REPLACE != 0 {
		mode = overlay.XattrReplace
	}
	return w.outcome("setxattr", w.edits.SetXattr(view.ID(in.NodeId), name, value, mode), entryAt(in.NodeId, ""))
}

func (w *writable) RemoveXAttr(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return w.outcome("removexattr", w.edits.SetXattr(view.ID(in.NodeId), name, nil, overlay.XattrRemove), entryAt(in.NodeId, ""))
}

func (w *writable) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	w.opened(in.NodeId, in.Flags, out)
	return fuse.OK
}

func (w *writable) opened(id uint64, flags uint32, out *fuse.OpenOut) {
	out.Fh, out.OpenFlags = plainHandle, fuse.FOPEN_KEEP_CACHE
	if flags&syscall.O_ACCMODE == syscall.O_RDWR {
		out.Fh = mappableHandle
		w.mu.Lock()
		defer w.mu.Unlock()
		w.mappable[view.ID(id)]++
	}
}

func (w *writable) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	if id := view.ID(in.NodeId); in.Fh == mappableHandle {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.mappable[id]--
		if w.mappable[id] <= 0 {
			delete(w.mappable, id)
		}
	}
}

func (w *writable) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	id := view.ID(in.NodeId)
	var err error
	if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
		_, err = w.edits.SetAttr(id, overlay.Change{DropPrivileges: true})
	}
	if err == nil {
		err = w.edits.WriteAt(id, data, int64(in.Offset))
	}
	return uint32(len(data)), w.outcome("write", err, entryAt(in.NodeId, ""))
}

func (w *writable) Fsync(<-chan struct{}, *fuse.FsyncIn) fuse.Status {
	return w.outcome("fsync", w.edits.Sync())
}

func (w *writable) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return w.Fsync(cancel, in)
}

func (w *writable) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var st syscall.Statfs_t
	err := sys.PathError("statfs", w.edits.StagingDir(), syscall.Statfs(w.edits.StagingDir(), &st))
	out.FromStatfsT(&st)
	out.NameLen = view.MaxName
	return w.status("statfs", err)
}

func (w *writable) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastHandle++
	out.Fh = w.lastHandle
	return fuse.OK
}

// swapListing replaces, and closes, the listing of an open directory.
func (w *writable) swapListing(handle uint64, listing *overlay.Listing) {
	w.mu.Lock()
	old := w.listings[handle]
	w.listings[handle] = listing
	if listing == nil {
		delete(w.listings, handle)
	}
	w.mu.Unlock()
	if old != nil {
		old.Close()
	}
}

func (w *writable) ReleaseDir(in *fuse.ReleaseIn) { w.swapListing(in.Fh, nil) }

// list reads an open directory, which is listed afresh on a rewind.
func (w *writable) list(ctx context.Context, in *fuse.ReadIn, out *fuse.DirEntryList, describe func(view.Entry, *fuse.EntryOut) error) fuse.Status {
	w.mu.Lock()
	listing := w.listings[in.Fh]
	w.mu.Unlock()
	if listing == nil || in.Offset == 0 {
		var err error
		listing, err = w.edits.List(ctx, view.ID(in.NodeId))
		if err != nil {
			return w.status("readdir", err)
		}
		w.swapListing(in.Fh, listing)
	}
	ino := func() (uint64, error) {
		a, err := w.edits.Stat(view.ID(in.NodeId))
		return a.Ino, err
	}
	from := func(position uint64, yield func(view.Entry) bool) error { return listing.From(ctx, position, yield) }
	return w.readDir(in.Pid, directory{ino, from, describe}, out)
}

func (w *writable) ReadDir(interrupt <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	return w.list(ctx, in, out, nil)
}

func (w *writable) ReadDirPlus(interrupt <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	return w.list(ctx, in, out, func(e view.Entry, out *fuse.EntryOut) error { return w.lookup(ctx, in.NodeId, e.Name, out) })
}
