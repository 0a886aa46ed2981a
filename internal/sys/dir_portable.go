//go:build windows || portable

package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// See dir_unix.go and make_unix.go for what each of these means. The build tag
// portable runs them on other systems too, for tests.

type Dir struct{ *os.Root }

func OpenDir(path string) (Dir, error) {
	root, err := os.OpenRoot(path)
	return Dir{root}, err
}

func convertStat(info fs.FileInfo, err error) (Stat, error) {
	if err != nil {
		return Stat{}, err
	}
	return StatOf(info), nil
}

func (d Dir) Readlink(name string) (string, error) {
	target, err := d.Root.Readlink(name)
	return filepath.ToSlash(target), err
}

func (d Dir) Lstat(name string) (Stat, error)   { return convertStat(d.Root.Lstat(name)) }
func (Dir) Xattrs(string) ([]view.Xattr, error) { return nil, nil }

func (d Dir) List(name string) (fs.FileInfo, []fs.DirEntry, error) {
	self, err := d.Stat(name)
	if err != nil {
		return nil, nil, err
	}
	entries, err := fs.ReadDir(d.FS(), name)
	return self, entries, err
}

type Handle struct{ *os.File }

func (d Dir) Open(name string) (Handle, error) {
	f, err := d.Root.Open(name)
	return Handle{f}, err
}

func (f Handle) Stat() (Stat, error)         { return convertStat(f.File.Stat()) }
func (Handle) Xattrs() ([]view.Xattr, error) { return nil, nil }

func (f Handle) ReadSome(p []byte, off int64) (int, error) {
	n, err := f.ReadAt(p, off)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (d Dir) Mkdir(name string, mode uint32) error { return d.Root.Mkdir(name, fs.FileMode(mode)) }
func (d Dir) Unlink(name string) error             { return d.Remove(name) }
func (Dir) RenameNoReplace(_, _ string) error      { return errors.ErrUnsupported }
func (Dir) SetXattr(string, []byte) error          { return errors.ErrUnsupported }
func (Handle) SetXattr(string, []byte) error       { return errors.ErrUnsupported }
func (d Dir) Chmod(mode uint32) error              { return d.Root.Chmod(".", view.FileMode(mode)) }
func (f Handle) Chmod(mode uint32) error           { return f.File.Chmod(view.FileMode(mode)) }

func (d Dir) Rmdir(name string) error { return d.Remove(name) }

func (d Dir) Link(name string, to Dir, newName string) error {
	return os.Link(filepath.Join(d.Name(), name), filepath.Join(to.Name(), newName))
}

func (d Dir) Enter(name string) (Dir, error) {
	root, err := d.OpenRoot(name)
	return Dir{root}, err
}

func (d Dir) Create(name string, mode uint32) (Handle, error) {
	f, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(mode))
	return Handle{f}, err
}

// SetTime leaves a link's as it is, since Chtimes would follow the link.
func (d Dir) SetTime(name string, t time.Time) error {
	if info, err := d.Root.Lstat(name); err != nil || info.Mode().Type() == fs.ModeSymlink {
		return err
	}
	return d.Chtimes(name, time.Time{}, t)
}
