package source

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/source/recipe"
	"github.com/parquetfs/parquetfs/internal/source/shard"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// Source is the tree of a source. It is a view.Tree.
type Source struct {
	env    *shard.Env
	layout *layout
	// ownTop is set if the top directory is that of the source's only table.
	// Otherwise it is described without reading a footer.
	ownTop bool
}

// CheckRead finds wrong usage before anything is read.
func CheckRead(o option.Read) error {
	_, dialectErr := shard.ParseDialect(o.SelfRefs)
	_, policyErr := store.NewPolicy(o.AllowExternal, o.MapExternal)
	var templateErr, cacheErr error
	if o.Name != "" {
		_, templateErr = naming.ParseTemplate(o.Name)
	}
	if o.CacheSize < 0 {
		cacheErr = fmt.Errorf("--cache-size is %d, but must be a size such as 64M", o.CacheSize)
	}
	return errors.Join(dialectErr, policyErr, templateErr, cacheErr)
}

// List finds the files of the sources, and reads none of them.
func List(sources []string, o option.Read) (*Source, error) {
	if err := CheckRead(o); err != nil {
		return nil, err
	}
	env, err := shard.NewEnv(o)
	if err != nil {
		return nil, err
	}
	l, err := arrange(env.Store, sources)
	if err != nil {
		return nil, errors.Join(err, env.Close())
	}
	return &Source{env: env, layout: l, ownTop: l.single || l.isOwnShards()}, nil
}

// Open opens a source. One that is a single table is read far enough to know
// that it has something to show; the files of a folder wait until visited.
func Open(sources []string, o option.Read) (*Source, error) {
	s, err := List(sources, o)
	if err != nil || !s.ownTop {
		return s, err
	}
	if _, err := s.table(s.layout.folders[0]); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the source's descriptors and its cache.
func (s *Source) Close() error { return s.env.Close() }

// Encrypted reports whether any file that was opened so far is.
func (s *Source) Encrypted() bool { return s.env.Encrypted() }

// loadAll reads the footers of some files, several at a time for the sake of
// remote ones.
func (s *Source) loadAll(members []*Member) ([]*shard.File, error) {
	files, errs := make([]*shard.File, len(members)), make([]error, len(members))
	var group errgroup.Group
	group.SetLimit(8)
	for i, m := range members {
		group.Go(func() error {
			if files[i], errs[i] = m.Load(s.env); errs[i] == nil {
				errs[i] = files[i].CheckFooterKey()
			}
			return nil
		})
	}
	_ = group.Wait() // each error is kept in its place, so that the first is always the same
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// table opens a folder's table, which is nil if it has no files. A failure is
// not kept, since it may pass.
func (s *Source) table(f *folder) (shard.Tree, error) {
	if t := f.table.Load(); t != nil {
		return *t, nil
	}
	if len(f.members) == 0 {
		return nil, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if t := f.table.Load(); t != nil {
		return *t, nil
	}
	files, err := s.loadAll(f.members)
	if err != nil {
		return nil, err
	}
	var t shard.Tree
	if at := (shard.Place{Path: f.path, Taken: f.names}); len(f.names) == 0 && s.isPacked(files) {
		t, err = packed.Open(s.env, files, at)
	} else {
		t, err = foreign.Open(s.env, files, at)
	}
	if err != nil {
		return nil, err
	}
	f.table.Store(&t)
	return t, nil
}

// isPacked reports whether files are one tree of ours, to be shown as it is.
func (s *Source) isPacked(files []*shard.File) bool {
	if o := s.env.Options; len(o.Columns) > 0 || o.NameColumn != "" || o.Name != "" || o.Metadata {
		return false
	}
	if slices.ContainsFunc(files, func(f *shard.File) bool { return !packed.IsTree(f) }) {
		return false
	}
	if len(files) == 1 {
		// In a folder, a lone shard means that the others are lost.
		return packed.IsWhole(files[0]) || !s.layout.single
	}
	return slices.ContainsFunc(files, func(f *shard.File) bool { return !packed.IsWhole(f) })
}

// CheckWrite finds wrong usage before anything is read.
func CheckWrite(w option.Write) error {
	return errors.Join(recipe.Of(w).Validate(), recipe.CheckEncryption(w))
}

// Env is what the source's files share.
func (s *Source) Env() *shard.Env { return s.env }

// IsOneFile reports whether the source is a single Parquet file.
func (s *Source) IsOneFile() bool { return s.layout.single }

// Members lists the source's files, folder by folder.
func (s *Source) Members() []*Member { return s.layout.members() }

// Files reads the footers of all the source's files.
func (s *Source) Files() ([]*shard.File, error) { return s.loadAll(s.Members()) }
