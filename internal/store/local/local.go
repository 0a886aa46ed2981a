// Package local is the store's backend for paths. An open file borrows its descriptor
// from a bounded pool, so a source may have more files than a process may open.
package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

func init() {
	store.Register("", func(s *store.Store) store.Backend { return &backend{s, newDescriptorPool()} })
}

type backend struct {
	store       *store.Store
	descriptors *descriptorPool
}

func (b *backend) Close() error {
	b.descriptors.close()
	return nil
}

func (b *backend) Open(path string, via *store.Referral) (store.Object, error) {
	if via == nil {
		return b.openPath(path, nil)
	}
	return b.openLocal(path, nil, false, via.OpenFile)
}

// openPath opens a source, which must be the listed version if there is one.
func (b *backend) openPath(path string, listed *sys.Stamp) (store.Object, error) {
	absolute, err := store.Absolute(path)
	if err != nil {
		return nil, store.Failure(path, err)
	}
	return b.openLocal(path, listed, true, func() (*os.File, error) {
		return store.OpenRegular(absolute)
	})
}

func (b *backend) openLocal(location string, want *sys.Stamp, isSource bool, open func() (*os.File, error)) (store.Object, error) {
	file, info, err := openVersion(open, want)
	if err != nil {
		return nil, store.Failure(location, err)
	}
	id := sys.StampOf(info)
	o := &object{stamp: id, open: open, pool: b.descriptors, file: file}
	o.info = store.Info{
		Location: location, Size: id.Size, ModTime: info.ModTime(),
		Version: fmt.Sprintf("%x-%x-%x-%x", id.Inode, id.Size, id.Mtime, sys.StatOf(info).Ctime.UnixNano()),
	}
	if !b.descriptors.add(o, isSource) {
		_ = file.Close()
		return nil, store.Failure(location, fs.ErrClosed)
	}
	return o, nil
}

// openVersion opens a file that must have the stamp want, unless that is nil.
func openVersion(open func() (*os.File, error), want *sys.Stamp) (*os.File, fs.FileInfo, error) {
	file, err := open()
	if err != nil {
		if want != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrIsDir)) {
			err = store.ErrChanged
		}
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = store.CheckRegular(info)
	}
	if err == nil && want != nil && sys.StampOf(info) != *want {
		err = store.ErrChanged
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, store.WithoutPath(err)
	}
	return file, info, nil
}

// Put writes the file under a hidden name first, so that nobody sees a part of it.
func (b *backend) Put(_ context.Context, path string, what store.Upload) (string, error) {
	if what.IfETag != "" {
		return "", store.Failure(path, errors.New("a file on disk has no ETag to compare"))
	}
	err := create(path, io.NewSectionReader(what.Body, 0, what.Size))
	if errors.Is(err, fs.ErrExist) {
		err = store.ErrConflict
	}
	if err != nil {
		return "", store.Failure(path, store.WithoutPath(err))
	}
	return "", nil
}

func create(path string, content io.Reader) error {
	disk, dir := sys.OS{}, filepath.Dir(path)
	hidden := filepath.Join(dir, ".parquetfs-put-"+rand.Text())
	f, err := disk.Create(hidden, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(hidden)
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := disk.Rename(hidden, path, false); err != nil {
		return err
	}
	return disk.Sync(dir)
}
