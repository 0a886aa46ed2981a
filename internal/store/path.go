package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/view"
)

// filesystem is the whole filesystem or an os.Root.
type filesystem struct {
	stat func(string) (fs.FileInfo, error)
	open func(string, int, fs.FileMode) (*os.File, error)
}

// openRegular opens nothing but a regular file: a FIFO would block, and opening
// a device may act on it. NoWait covers a swap after the check.
func (f filesystem) openRegular(name string) (*os.File, error) {
	info, err := f.stat(name)
	if err == nil {
		err = CheckRegular(info)
	}
	if err != nil {
		return nil, WithoutPath(err)
	}
	file, err := f.open(name, os.O_RDONLY|sys.NoWait, 0)
	return file, WithoutPath(err)
}

// OpenRegular opens a file on this machine for reading, and refuses any other kind.
func OpenRegular(path string) (*os.File, error) {
	return filesystem{os.Stat, os.OpenFile}.openRegular(path)
}

// CheckRegular fails for all but a regular file.
func CheckRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return ErrIsDir
	case !info.Mode().IsRegular():
		return errors.New("it is a pipe, socket or device, and only a regular file will do")
	}
	return nil
}

// WithoutPath leaves the cause alone, for a caller that names the file itself.
func WithoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Absolute makes a path absolute. It does not clean it, since link/.. is not the folder that link is in.
func Absolute(path string) (string, error) {
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + path, err
}

// Resolve makes a path absolute and follows every symbolic link in it. Its end need not
// exist, nor what a link leads to. Unlike filepath.Abs, it follows a link before a "..".
// A URL stays as it is.
func Resolve(location string) (string, error) {
	if IsRemote(location) {
		return location, nil
	}
	return resolve(location, view.MaxLinks)
}

// Abs is filepath.Abs for a path, so it follows no link. A URL stays as it is.
func Abs(location string) (string, error) {
	if IsRemote(location) {
		return location, nil
	}
	return filepath.Abs(location)
}

// Spellings returns a location as Abs gives it and, if that differs, as Resolve does.
func Spellings(location string) []string {
	given, err := Abs(location)
	if err != nil {
		return nil
	}
	actual, err := Resolve(location)
	if err != nil || actual == given {
		return []string{given}
	}
	return []string{given, actual}
}

func resolve(path string, links int) (string, error) {
	path, err := Absolute(path)
	if err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return target, err
	}
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if name == "" {
		return "", err
	}
	dir, err = resolve(dir, links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	target, err = os.Readlink(path)
	switch {
	case err != nil:
		return path, nil
	case links == 0:
		return "", sys.PathError("open", path, syscall.ELOOP)
	case !filepath.IsAbs(target):
		target = dir + "/" + target
	}
	return resolve(target, links-1)
}
