//go:build unix && !portable

package sys

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/view"
)

// Dir is an open directory, to read or make the tree below it. Its methods take a
// slash-separated path, and follow no symbolic link at the end of it.
type Dir struct {
	path string
	fd   int
}

// OpenDir opens a directory.
func OpenDir(path string) (Dir, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return Dir{path, fd}, err
}

func (d Dir) Close() error { return unix.Close(d.fd) }

//nolint:unconvert // the widths differ between systems
func convertStat(s *unix.Stat_t) Stat {
	return Stat{uint64(s.Dev), s.Ino, uint32(s.Mode), s.Uid, s.Gid, s.Size, time.Unix(s.Mtim.Unix()), time.Unix(s.Ctim.Unix()), uint64(s.Nlink)}
}

func (d Dir) Lstat(name string) (Stat, error) {
	var s unix.Stat_t
	err := unix.Fstatat(d.fd, name, &s, unix.AT_SYMLINK_NOFOLLOW)
	return convertStat(&s), err
}

func (d Dir) Readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd, name, target)
	return string(target[:max(n, 0)]), err
}

func (d Dir) Xattrs(name string) ([]view.Xattr, error) {
	// Not filepath.Join, which would leave a link to the top directory unfollowed.
	path := d.path + "/" + name
	return readXattrs(
		func(into []byte) (int, error) { return unix.Llistxattr(path, into) },
		func(name string, into []byte) (int, error) { return unix.Lgetxattr(path, name, into) })
}

// List returns a directory itself, and what is in it.
func (d Dir) List(name string) (fs.FileInfo, []fs.DirEntry, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_RDONLY|unix.O_DIRECTORY|NoFollow|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), d.path+"/"+name)
	defer file.Close()
	self, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	entries, err := file.ReadDir(-1)
	return self, entries, err
}

// Handle is an open file. It costs fewer system calls than an os.File, which counts
// when files are small.
type Handle struct{ fd int }

func (d Dir) Open(name string) (Handle, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_RDONLY|NoFollow|NoWait|unix.O_CLOEXEC, 0)
	return Handle{fd}, err
}

func (f Handle) Close() error { return unix.Close(f.fd) }

func (f Handle) Stat() (Stat, error) {
	var s unix.Stat_t
	err := unix.Fstat(f.fd, &s)
	return convertStat(&s), err
}

// ReadSome reads part of p, and nothing only at the end of the file.
func (f Handle) ReadSome(p []byte, off int64) (int, error) {
	for {
		if n, err := unix.Pread(f.fd, p, off); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

func (f Handle) Xattrs() ([]view.Xattr, error) {
	return readXattrs(
		func(into []byte) (int, error) { return unix.Flistxattr(f.fd, into) },
		func(name string, into []byte) (int, error) { return unix.Fgetxattr(f.fd, name, into) })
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
		err = ErrChanged
	}
	return data[:max(size, 0)], err
}
