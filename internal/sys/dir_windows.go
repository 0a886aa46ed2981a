package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/parquetfs/parquetfs/internal/view"
)

// See dir_unix.go for what each of these means.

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

type Input struct{ *os.File }

func (d Dir) Open(name string) (Input, error) {
	f, err := d.Root.Open(name)
	return Input{f}, err
}

func (f Input) Stat() (Stat, error)         { return convertStat(f.File.Stat()) }
func (Input) Xattrs() ([]view.Xattr, error) { return nil, nil }

func (f Input) ReadSome(p []byte, off int64) (int, error) {
	n, err := f.ReadAt(p, off)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}
