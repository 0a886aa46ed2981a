package serve

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// version is the source as it was when it was opened. Each request is answered from one.
type version struct {
	number     int
	tree       *source.Source
	rows       *browse.Browser
	thumbnails *cache.Cache
	watch      *watch

	isGone atomic.Bool // a read has found that a shard is no longer there
	users  sync.WaitGroup
}

func (v *version) close() error {
	v.rows.Close()
	return v.tree.Close()
}

// versions opens the source again when it has changed.
type versions struct {
	sources []string
	read    option.Read

	mu     sync.Mutex
	latest *version
}

// acquire returns the latest version, with one more user. Nothing cheap tells that
// a remote source has a new version, so that is opened again only when asked.
func (vs *versions) acquire(isAsked bool) (*version, error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.latest.isGone.Load() || vs.latest.watch.hasChanged() || isAsked && slices.ContainsFunc(vs.sources, store.IsRemote) {
		if err := vs.reopen(); err != nil {
			return nil, err
		}
	}
	vs.latest.users.Add(1)
	return vs.latest, nil
}

func (vs *versions) reopen() error {
	opened := time.Now()
	tree, err := source.Open(vs.sources, vs.read)
	if err != nil {
		return err
	}
	budget := tree.Env().Cache()
	next := &version{tree: tree, rows: browse.New(tree), thumbnails: budget.Part(budget.Limit() / 4), watch: newWatch(vs.sources, tree.Catalog(), opened)}
	if old := vs.latest; old != nil {
		next.number = old.number + 1
		go func() {
			old.users.Wait()
			_ = old.close() // it was only read
		}()
	}
	vs.latest = next
	return nil
}

func (vs *versions) close() error {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.latest.close()
}
