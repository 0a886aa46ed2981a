// Package source makes one tree of a source: a Parquet file, several, or a folder
// of them, on disk or remote.
//
// Package catalog sorts the files into tables, each in a directory. A table is
// opened when its directory is first visited: by package packed if parquetfs
// wrote it, and otherwise by package foreign. An ID is a directory's number
// followed by its table's own ID.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/source/selection"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/option"
)

// Source is the tree of a source. It is a view.Tree.
type Source struct {
	env     *datafile.Env
	catalog *catalog.Catalog
	tables  []lazyTable // by the number of their directory
	// ownTop is set if the top directory is that of the source's only table.
	// Otherwise it is described without reading a footer.
	ownTop bool
	// usesServer is set if a read may wait for one.
	usesServer bool
}

type lazyTable struct {
	opening sync.Mutex
	tree    atomic.Pointer[datafile.Tree]
}

func newSource(env *datafile.Env, c *catalog.Catalog, sources ...string) *Source {
	return &Source{
		env: env, catalog: c, tables: make([]lazyTable, len(c.Directories)), ownTop: c.IsOneTable(),
		usesServer: slices.ContainsFunc(slices.Concat(sources, env.Options.AllowExternal), store.IsRemote),
	}
}

// CheckRead finds wrong usage before anything is read.
func CheckRead(o option.Read) error {
	_, dialectErr := datafile.ParseDialect(o.SelfRefs)
	_, policyErr := store.NewPolicy(o.AllowExternal, o.MapExternal)
	_, selectionErr := selection.Parse(o)
	var decodeErr, cacheErr error
	if o.Decode != "" && o.Decode != "base64" {
		decodeErr = fmt.Errorf("%v is %q, but must be base64", setting.Decode, o.Decode)
	}
	if o.CacheSize < 0 {
		cacheErr = fmt.Errorf("%v is %d, but must be a size such as 64M", setting.CacheSize, o.CacheSize)
	}
	if o.DiskCacheSize < 0 {
		cacheErr = fmt.Errorf("%v is %d, but must be a size such as 1G", setting.DiskCacheSize, o.DiskCacheSize)
	}
	return errors.Join(dialectErr, policyErr, cacheErr, selectionErr, decodeErr)
}

// List finds the files of the sources, and reads no footer.
func List(sources []string, o option.Read) (*Source, error) {
	s, err := list(sources, o)
	if err == nil {
		warnOfFlaws(s.catalog, s.env.Notify)
	}
	return s, err
}

func list(sources []string, o option.Read) (*Source, error) {
	if err := CheckRead(o); err != nil {
		return nil, err
	}
	env, err := datafile.NewEnv(o)
	if err != nil {
		return nil, err
	}
	c, err := catalog.List(env, sources)
	if err != nil {
		return nil, errors.Join(err, env.Close())
	}
	for _, notice := range c.Notices {
		env.Notify(notice)
	}
	return newSource(env, c, sources...), nil
}

func warnOfFlaws(c *catalog.Catalog, notify func(string)) {
	for _, flaw := range c.Flaws {
		notify("warning: " + flaw.Error())
	}
}

// Open opens a source. One that is a single table is read far enough to know
// that it has something to show. The files of a folder wait until visited, except
// as far as is needed to refuse options that fit none of its tables.
func Open(sources []string, o option.Read) (*Source, error) {
	s, err := List(sources, o)
	if err != nil {
		return nil, err
	}
	return s.checked(s.checkSomeTable)
}

// OpenToVerify is Open with every check on. It gives no warning of missing or doubled
// shards, which a Census reports as problems.
func OpenToVerify(sources []string, o option.Read) (*Source, error) {
	o.NoVerify = false
	s, err := list(sources, o)
	if err != nil {
		return nil, err
	}
	return s.checked(s.checkSomeTable)
}

// checked opens the source's only table, or else calls checkFolder. If that fails, it
// closes the source.
func (s *Source) checked(checkFolder func() error) (_ *Source, err error) {
	if s.ownTop {
		_, err = s.table(s.catalog.Directories[0])
	} else {
		err = checkFolder()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the source's descriptors and its cache.
func (s *Source) Close() error { return s.env.Close() }

// Encrypted reports whether any file that was opened so far is.
func (s *Source) Encrypted() bool { return s.env.Encrypted() }

func (s *Source) shardsAtOnce() int {
	if s.usesServer {
		return 32
	}
	return 8
}

// loadAll reads the footers of some files, several at a time for the sake of
// remote ones.
func (s *Source) loadAll(shards []*catalog.Shard) ([]*datafile.File, error) {
	files, errs := make([]*datafile.File, len(shards)), make([]error, len(shards))
	var group task.Group
	group.SetLimit(s.shardsAtOnce())
	var counting sync.Mutex
	var done int
	for i, shard := range shards {
		group.Go(func() error {
			files[i], errs[i] = s.load(s.env.Opener, shard)
			if progress := s.env.Options.Progress; progress != nil {
				counting.Lock()
				defer counting.Unlock()
				done++
				progress(done, len(shards))
			}
			return nil
		})
	}
	// Each error but a panic is kept in its place, so that the first is always the same.
	if err := cmp.Or(group.Wait(), cmp.Or(errs...)); err != nil {
		return nil, err
	}
	return files, nil
}

// load returns a shard as its table has it.
func (s *Source) load(opener *datafile.Opener, shard *catalog.Shard) (*datafile.File, error) {
	file, err := shard.Load(opener)
	if err == nil {
		err = file.CheckFooterKey()
	}
	// A tree of ours has no use for its folder's partition values.
	if err != nil || shard.Lake == nil && packed.IsTree(file) && !s.readsRows() {
		return file, err
	}
	return shard.InTable(opener)
}

// table opens a directory's table, which is nil if it has no files. A failure is
// not kept, since it may pass.
func (s *Source) table(d *catalog.Directory) (datafile.Tree, error) {
	lazy := &s.tables[d.Number]
	if t := lazy.tree.Load(); t != nil {
		return *t, nil
	}
	if len(d.Shards) == 0 {
		return nil, nil
	}
	lazy.opening.Lock()
	defer lazy.opening.Unlock()
	if t := lazy.tree.Load(); t != nil {
		return *t, nil
	}
	t, err := s.open(d)
	if err != nil {
		return nil, err
	}
	lazy.tree.Store(&t)
	if s.env.Selection.Where != nil && !slices.ContainsFunc(s.catalog.Directories, s.isUnopened) {
		s.NoteNoMatch()
	}
	return t, nil
}

func (s *Source) isUnopened(d *catalog.Directory) bool {
	return len(d.Shards) > 0 && s.tables[d.Number].tree.Load() == nil
}

// readsRows reports whether the options ask for what only package foreign does.
func (s *Source) readsRows() bool {
	o := s.env.Options
	return len(o.Columns) > 0 || o.NameColumn != "" || o.Name != "" || o.Metadata || o.Where != "" || len(o.Sidecars) > 0 || o.Decode != ""
}

// isPacked reports whether files are one tree of ours, to be shown as it is.
func (s *Source) isPacked(files []*datafile.File) bool {
	if s.readsRows() || slices.ContainsFunc(files, func(f *datafile.File) bool { return !packed.IsTree(f) }) {
		return false
	}
	if len(files) == 1 {
		// In a folder, a lone shard means that the others are lost.
		return packed.IsWhole(files[0]) || !s.catalog.IsOneFile
	}
	return slices.ContainsFunc(files, func(f *datafile.File) bool { return !packed.IsWhole(f) })
}

// CheckWrite finds wrong usage before anything is read.
func CheckWrite(w option.Write) error {
	return errors.Join(schema.Options(w).Validate(), schema.CheckEncryption(w))
}

// Env is what the source's files share.
func (s *Source) Env() *datafile.Env { return s.env }

// Catalog says which files make up the source's tables.
func (s *Source) Catalog() *catalog.Catalog { return s.catalog }

// Files reads the footers of all the source's files. If no entry has been read yet,
// each Origin then has one of these.
func (s *Source) Files() ([]*datafile.File, error) { return s.loadAll(s.catalog.Shards()) }
