package datafile

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Opener opens the files of one source, which so share its keys and its cache.
type Opener struct {
	Notifier
	Store *store.Store
	Keys  *keys.Ring

	cache     *parquet.Cache
	spillDir  string
	policy    *store.Policy
	encrypted *atomic.Bool

	dialect           filevalue.Dialect
	aadPrefix         string
	noVerify, salvage bool
	// See ForScan and WithLazyFooters.
	scans, lazyFooters bool
}

// Open reads the footer of an object, which the File then owns. References may
// stay inside the folder root without permission.
func (o *Opener) Open(object store.Object, location, root string) (*File, error) {
	f := &File{Object: object, Location: location, opener: o, root: root}
	var err error
	f.File, err = o.readFooter(f)
	if err != nil {
		_ = object.Close()
		return nil, err
	}
	if f.Encrypted() {
		o.encrypted.Store(true)
	}
	f.resolve()
	return f, nil
}

func (o *Opener) readFooter(f *File) (*parquet.File, error) {
	options := parquet.ReaderOptions{
		Name:      store.Display(f.Location),
		Keys:      f.keys,
		AADPrefix: []byte(o.aadPrefix),
		Cache:     o.cache,
		NoVerify:  o.noVerify,
		Local:     !store.IsRemote(f.Location),
	}
	var from io.ReaderAt = f.Object
	size := f.Object.Info().Size
	switch {
	case o.salvage:
		return parquet.Salvage(from, size, options, schema.Layouts()...)
	case o.scans && options.Local:
		from = &windowReader{object: f.Object, size: size}
	default:
		options.DeferRowGroups = o.lazyFooters
	}
	file, err := parquet.Open(from, size, options)
	if failure, ok := errors.AsType[*store.Error](err); ok && failure.Location == options.Name {
		return nil, failure // which names the file already
	}
	return file, err
}

// OpenInTable opens a file that the log of the table in the folder root names.
func (o *Opener) OpenInTable(root, path string) (store.Object, error) {
	return o.Store.OpenInTable(o.policy, root, path)
}

// Cache is the source's one cache.
func (o *Opener) Cache() *cache.Cache { return o.cache.Cache() }

// Encrypted reports whether any file that was opened so far is.
func (o *Opener) Encrypted() bool { return o.encrypted.Load() }
