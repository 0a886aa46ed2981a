// Package datafile opens the Parquet files of a source, and says what a tree
// that is made of them must answer. It is the ground that the two kinds of
// table, ours and other writers', have in common.
package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/codec/block"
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

// Env is what all files of one source share.
type Env struct {
	// Options has its CacheDir filled in, unless the user has no cache directory.
	Options option.Read
	// Selection is parsed from Options.
	Selection *selection.Selection
	Store     *store.Store
	Keys      *keys.Ring
	// UID and GID own what has no stored owner.
	UID, GID uint32

	cache     *parquet.Cache
	policy    *store.Policy
	dialect   filevalue.Dialect
	said      *sync.Map
	encrypted *atomic.Bool
	closers   *sync.Map // of io.Closer, as keys
	scans     bool
	dips      bool
	divert    func(topic, message string)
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
func NewEnv(o option.Read) (e *Env, err error) {
	e = &Env{UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), said: new(sync.Map), closers: new(sync.Map), encrypted: new(atomic.Bool)}
	e.dialect, err = ParseDialect(o.SelfRefs)
	if err != nil {
		return nil, err
	}
	e.Selection, err = selection.Parse(o)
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
	o.CacheDir, _ = store.CacheDir(o.CacheDir) // without one, nothing is kept on disk
	e.Options = o
	e.Store = store.New(store.ConfigFor(o))
	e.cache = parquet.NewCache(cmp.Or(o.CacheSize, defaultCacheSize), o.CacheDir)
	e.Store.KeepWithin(e.Cache())
	return e, nil
}

// With returns the same Env under other options for choosing, naming and
// resolving.
func (e *Env) With(o option.Read) (other *Env, err error) {
	other = new(*e)
	other.Options = o
	other.Selection, err = selection.Parse(o)
	if err != nil {
		return nil, err
	}
	other.dialect, err = ParseDialect(o.SelfRefs)
	return other, err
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

// Diverted returns the same Env, but for where NotifyOnce sends every message.
func (e *Env) Diverted(to func(topic, message string)) *Env {
	other := *e
	other.divert = to
	return &other
}

// Cache is the source's one cache.
func (e *Env) Cache() *cache.Cache { return (*block.Pool)(e.cache).Cache() }

// Encrypted reports whether any file that was opened so far is.
func (e *Env) Encrypted() bool { return e.encrypted.Load() }

// Notify tells the user something.
func (e *Env) Notify(message string) {
	if e.Options.Notify != nil {
		e.Options.Notify(message)
	}
}

// NotifyOnce tells the user the first message on a topic, and drops the rest.
func (e *Env) NotifyOnce(topic, message string) {
	if e.divert != nil {
		e.divert(topic, message)
	} else if _, said := e.said.LoadOrStore(topic, true); !said {
		e.Notify(message)
	}
}
