// Package datafile is what the two kinds of table, ours and other writers', have in common.
//
// An [Opener] turns a stored object into a [File], with the source's keys and cache. A
// table shows its files as a [Tree], and tells the user what they should know through a
// [Notifier]. An [Env] holds those two and the options, for code that lists a source or
// opens a whole table. Code that only opens files takes the Opener.
package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/selection"
	"github.com/parquetfs/parquetfs/internal/store"
	_ "github.com/parquetfs/parquetfs/internal/store/hub"   // hf://
	_ "github.com/parquetfs/parquetfs/internal/store/local" // paths
	_ "github.com/parquetfs/parquetfs/internal/store/web"   // http:// and https://
	"github.com/parquetfs/parquetfs/option"
)

const defaultCacheSize = 128 << 20

// Env is what all tables of one source share.
type Env struct {
	*Opener
	// Options has its CacheDir filled in, unless the user has no cache directory.
	Options option.Read
	// Selection is parsed from Options.
	Selection *selection.Selection
	// UID and GID own what has no stored owner.
	UID, GID uint32

	closers *sync.Map // of io.Closer, as keys
}

// ParseDialect reads the value of --self-refs.
func ParseDialect(name string) (filevalue.Dialect, error) {
	switch name {
	case "":
		return filevalue.Detect, nil
	case "raw":
		return filevalue.Raw, nil
	case "inherited":
		return filevalue.Inherited, nil
	}
	return 0, fmt.Errorf("%v is %q, but must be raw or inherited", setting.SelfRefs, name)
}

// NewEnv loads the keys and sets up the caches.
func NewEnv(o option.Read) (*Env, error) {
	o.CacheDir, _ = store.CacheDir(o.CacheDir) // without one, nothing is kept on disk
	opener := &Opener{Notifier: Notifier{said: new(sync.Map)}, spillDir: o.CacheDir, encrypted: new(atomic.Bool)}
	e := &Env{Opener: opener, UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), closers: new(sync.Map)}
	err := e.setOptions(o)
	if err != nil {
		return nil, err
	}
	e.policy, err = store.NewPolicy(o.AllowExternal, o.MapExternal)
	if err != nil {
		return nil, err
	}
	e.Keys, err = keys.Load(o.KeyFile, o.UnwrapCommand, o.Keys)
	if err != nil {
		return nil, err
	}
	e.Store = store.New(store.ConfigFor(o))
	e.cache = parquet.NewCache(cmp.Or(o.CacheSize, defaultCacheSize), o.CacheDir)
	e.Store.KeepWithin(e.Cache())
	return e, nil
}

// With returns an Env that has the same store, keys and cache, under other options for
// choosing, naming and resolving.
func (e *Env) With(o option.Read) (*Env, error) {
	other, opener := *e, *e.Opener
	other.Opener = &opener
	return &other, other.setOptions(o)
}

func (e *Env) setOptions(o option.Read) (err error) {
	e.Options, e.notify = o, o.Notify
	e.aadPrefix, e.noVerify, e.salvage = o.AADPrefix, o.NoVerify, o.Salvage
	e.dialect, err = ParseDialect(o.SelfRefs)
	if err != nil {
		return err
	}
	e.Selection, err = selection.Parse(o)
	return err
}

// Close makes every file of the source unreadable.
func (e *Env) Close() error {
	err := errors.Join(e.Store.Close(), e.cache.Close())
	for closer := range e.closers.Range {
		e.closers.Delete(closer)
		err = errors.Join(err, closer.(io.Closer).Close())
	}
	return err
}

// CloseLater closes something with the source.
func (e *Env) CloseLater(c io.Closer) { e.closers.Store(c, true) }
