//go:build unix

package fs

import (
	"context"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// forever is how long the kernel may keep what it is told. Nothing changes
	// a mount except through the kernel, or by Discard, which tells it.
	forever = 365 * 24 * time.Hour
	// preferredIO is st_blksize, from which programs size their buffers.
	preferredIO = 128 << 10
	blockSize   = 512
)

// contents is what both kinds of mount read in the same way.
type contents interface {
	ReadAt(ctx context.Context, id view.ID, p []byte, off int64) (int, error)
	Data(ctx context.Context, id view.ID, off int64) (view.Range, error)
	Readlink(ctx context.Context, id view.ID) (string, error)
	Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error)
	Xattr(ctx context.Context, id view.ID, name string) ([]byte, error)
}

// reader answers the requests that both kinds of mount share. What neither
// implements gets ENOSYS, and the kernel then falls back or refuses.
type reader struct {
	fuse.RawFileSystem
	contents contents
	*faults
	prefetchers *threads
}

func newReader(c contents, f *faults) reader {
	return reader{fuse.NewDefaultRawFileSystem(), c, f, new(threads)}
}

func (r *reader) Read(interrupt <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	ctx := newRequest(interrupt, &in.InHeader)
	defer ctx.end()
	n, err := r.contents.ReadAt(ctx, view.ID(in.NodeId), buf[:min(len(buf), int(in.Size))], int64(in.Offset))
	if err != nil {
		// Not even the good part: the kernel takes a short read for the end.
		return nil, r.statusFor(in.Pid, "read", err)
	}
	return fuse.ReadResultData(buf[:n]), fuse.OK
}

func (r *reader) Readlink(interrupt <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	ctx := newRequest(interrupt, in)
	defer ctx.end()
	target, err := r.contents.Readlink(ctx, view.ID(in.NodeId))
	return []byte(target), r.status("readlink", err)
}

func (r *reader) GetXAttr(interrupt <-chan struct{}, in *fuse.InHeader, name string, dest []byte) (uint32, fuse.Status) {
	ctx := newRequest(interrupt, in)
	defer ctx.end()
	value, err := r.contents.Xattr(ctx, view.ID(in.NodeId), name)
	if err != nil {
		return 0, r.status("getxattr", err)
	}
	return fit(dest, value)
}

func (r *reader) ListXAttr(interrupt <-chan struct{}, in *fuse.InHeader, dest []byte) (uint32, fuse.Status) {
	ctx := newRequest(interrupt, in)
	defer ctx.end()
	xattrs, err := r.contents.Xattrs(ctx, view.ID(in.NodeId))
	if err != nil {
		return 0, r.status("listxattr", err)
	}
	var names []byte
	for _, x := range xattrs {
		names = append(append(names, x.Name...), 0)
	}
	return fit(dest, names)
}

// Flush has nothing to do, and ENOSYS stops the kernel from asking again.
func (r *reader) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

// fit answers a request for value. go-fuse turns ERANGE into the answer to a
// size probe.
func fit(dest, value []byte) (uint32, fuse.Status) {
	if len(value) > len(dest) {
		return uint32(len(value)), fuse.ERANGE
	}
	return uint32(copy(dest, value)), fuse.OK
}

func fillAttr(out *fuse.Attr, a view.Attr, ctime time.Time) {
	sec, nsec := uint64(a.Mtime.Unix()), uint32(a.Mtime.Nanosecond())
	*out = fuse.Attr{
		Ino:     a.Ino,
		Size:    uint64(a.Size),
		Blocks:  (uint64(a.Size-a.Holes) + blockSize - 1) / blockSize,
		Blksize: preferredIO,
		Mode:    a.Mode,
		Nlink:   a.Links,
		Owner:   fuse.Owner{Uid: a.UID, Gid: a.GID},
		Atime:   sec, Atimensec: nsec,
		Mtime: sec, Mtimensec: nsec,
		Ctime: uint64(ctime.Unix()), Ctimensec: uint32(ctime.Nanosecond()),
	}
	if a.Mode&syscall.S_IFMT == syscall.S_IFDIR {
		// libc and the kernel each allocate this much for every listing.
		out.Blksize = uint32(syscall.Getpagesize())
	}
}

func fillEntry(out *fuse.EntryOut, id view.ID, a view.Attr, ctime time.Time) {
	out.NodeId = uint64(id)
	out.SetEntryTimeout(forever)
	out.SetAttrTimeout(forever)
	fillAttr(&out.Attr, a, ctime)
}

// lookupStatus is status for a lookup, where a missing name is an answer that
// the kernel can keep.
func (r *reader) lookupStatus(caller uint32, out *fuse.EntryOut, err error) fuse.Status {
	status := r.statusFor(caller, "lookup", err)
	if status == fuse.ENOENT {
		out.SetEntryTimeout(forever)
		return fuse.OK
	}
	return status
}

// directory is a listing as one kind of mount provides it.
type directory struct {
	ino  func() (uint64, error)
	list func(from uint64, yield func(view.Entry) bool) error
	// describe gives the attributes of an entry, for readdirplus.
	describe func(view.Entry, *fuse.EntryOut) error
}

// dots is the number of positions that "." and ".." take.
const dots = 2

// readDir fills out from its offset on. Without describe it is plain readdir.
func (r *reader) readDir(caller uint32, d directory, out *fuse.DirEntryList) fuse.Status {
	start := out.Offset
	add := func(e fuse.DirEntry) (*fuse.EntryOut, bool) {
		if d.describe == nil {
			return nil, out.AddDirEntry(e)
		}
		entry := out.AddDirLookupEntry(e)
		return entry, entry != nil
	}
	if out.Offset == 0 {
		ino, err := d.ino()
		if err != nil {
			return r.statusFor(caller, "readdir", err)
		}
		add(fuse.DirEntry{Name: ".", Mode: syscall.S_IFDIR, Ino: ino})
	}
	if out.Offset == 1 {
		add(fuse.DirEntry{Name: "..", Mode: syscall.S_IFDIR})
	}
	if out.Offset < dots {
		return fuse.OK
	}
	err := d.list(out.Offset-dots, func(e view.Entry) bool {
		entry, fits := add(fuse.DirEntry{Name: e.Name, Mode: e.Type, Ino: e.Ino, Off: e.Next + dots})
		if entry != nil && !e.Costly {
			// An entry without attributes is still listed. Its error reaches
			// whoever goes on to look it up.
			r.statusFor(caller, "stat", d.describe(e, entry))
		}
		return fits
	})
	if err != nil && out.Offset > max(start, dots) {
		// The kernel asks again from here, and meets the error then.
		return fuse.OK
	}
	return r.statusFor(caller, "readdir", err)
}
