package scan

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/view"
)

var errChanged = errors.New("it changed while it was being read, and was left out; pack again when it is at rest")

// found is an entry, or the reason that there is none.
type found struct {
	entry packed.Entry
	stat  unix.Stat_t
	err   error
	fatal bool
}

func (f *found) isSmallFile() bool {
	return f.err == nil && f.stat.Mode&syscall.S_IFMT == syscall.S_IFREG && f.stat.Size <= packed.MaxLoaded
}

// examine gets all of an entry but a file's content and xattrs.
func (t *Tree) examine(it item) (f found) {
	err := unix.Fstatat(t.fd, it.Path, &f.stat, unix.AT_SYMLINK_NOFOLLOW)
	kind := f.stat.Mode & syscall.S_IFMT
	f.entry = packed.Entry{Path: it.Path, Attr: view.Attr{
		Mode: f.stat.Mode, UID: f.stat.Uid, GID: f.stat.Gid, Size: f.stat.Size, Mtime: time.Unix(f.stat.Mtim.Unix()),
	}}
	if err == nil && it.IsDir != (kind == syscall.S_IFDIR) {
		err = errChanged
	}
	if err == nil && kind == syscall.S_IFLNK {
		target := make([]byte, unix.PathMax)
		var n int
		n, err = unix.Readlinkat(t.fd, it.Path, target)
		f.entry.Target = string(target[:max(n, 0)])
	}
	if err == nil && (kind == syscall.S_IFLNK || kind == syscall.S_IFDIR) {
		// Not filepath.Join, which would leave a link to the top directory unfollowed.
		path := t.dir + string(filepath.Separator) + it.Path
		f.entry.Xattrs, err = readXattrs(
			func(into []byte) (int, error) { return unix.Llistxattr(path, into) },
			func(name string, into []byte) (int, error) { return unix.Lgetxattr(path, name, into) })
	}
	if err != nil {
		f.err = t.fault(it.Path, err)
	}
	return f
}

// load reads a batch's small files into its buffer.
func (t *Tree) load(b *batch) {
	defer close(b.loaded)
	b.buffer = slices.Grow(b.buffer[:0], int(b.size))
	room := b.buffer[:b.size]
	for i := range b.found {
		f := &b.found[i]
		if !f.isSmallFile() {
			continue
		}
		own := room[:0:f.stat.Size]
		room = room[f.stat.Size:]
		if file, err := t.open(f, &own); err != nil {
			f.err = t.fault(f.entry.Path, err)
		} else {
			file.close()
		}
	}
}

// open completes a file's entry. A large file is read through the result later.
func (t *Tree) open(f *found, buffer *[]byte) (*steadyFile, error) {
	// O_NONBLOCK, in case a FIFO has taken the name.
	fd, err := unix.Openat(t.fd, f.entry.Path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := &steadyFile{fd: fd, before: &f.stat}
	f.entry.Xattrs, err = readXattrs(
		func(into []byte) (int, error) { return unix.Flistxattr(fd, into) },
		func(name string, into []byte) (int, error) { return unix.Fgetxattr(fd, name, into) })
	if err == nil && f.stat.Size == 0 {
		err = file.unchanged()
	}
	if err == nil {
		f.entry.Payload, err = packed.Load(f.entry.Path, file, f.stat.Size, buffer)
	}
	if err != nil {
		file.close()
		return nil, err
	}
	return file, nil
}

// steadyFile withholds a file's last bytes if it is no longer as it was found,
// so that what is stored is always one version of it.
type steadyFile struct {
	fd     int
	before *unix.Stat_t
}

func (s *steadyFile) close() { _ = unix.Close(s.fd) }

func (s *steadyFile) unchanged() error {
	var now unix.Stat_t
	if err := unix.Fstat(s.fd, &now); err != nil {
		return err
	}
	if was := s.before; now.Ino != was.Ino || now.Size != was.Size || now.Mtim != was.Mtim || now.Ctim != was.Ctim {
		return errChanged
	}
	return nil
}

func (s *steadyFile) ReadAt(p []byte, offset int64) (n int, err error) {
	wanted := int(max(0, min(int64(len(p)), s.before.Size-offset)))
	for n < wanted {
		got, err := unix.Pread(s.fd, p[n:wanted], offset+int64(n))
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, err
		case got == 0:
			return 0, errChanged
		}
		n += got
	}
	if n > 0 && offset+int64(n) == s.before.Size {
		if err := s.unchanged(); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func readXattrs(list func(into []byte) (int, error), get func(name string, into []byte) (int, error)) (xattrs []view.Xattr, err error) {
	names, err := sized(list)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	for name := range bytes.SplitSeq(names, []byte{0}) {
		if err != nil || len(name) == 0 {
			break
		}
		xattr := view.Xattr{Name: string(name)}
		xattr.Value, err = sized(func(into []byte) (int, error) { return get(xattr.Name, into) })
		xattrs = append(xattrs, xattr)
	}
	return xattrs, err
}

// sized asks for the size first, which for most files is 0 and the only call.
func sized(call func(into []byte) (int, error)) ([]byte, error) {
	size, err := call(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	size, err = call(data)
	if errors.Is(err, unix.ERANGE) {
		err = errChanged
	}
	return data[:max(size, 0)], err
}
