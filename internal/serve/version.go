package serve

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// version is the source as it was when it was opened. Each request is answered from one.
type version struct {
	number     int
	tree       *source.Source
	rows       *browse.Browser
	thumbnails *cache.Cache
	watch      *watch
	editor     *editor // nil if the source is read-only

	isGone atomic.Bool // a read has found that a shard is no longer there, or a commit has replaced it
	users  sync.WaitGroup
}

func (v *version) hasEdits() bool { return v.editor != nil && v.editor.waiting.Load().inJournal }

func (v *version) close() error {
	v.rows.Close()
	return v.tree.Close()
}

// versions opens the source again when it has changed.
type versions struct {
	Config

	mu     sync.Mutex
	latest *version
}

// acquire returns the latest version, with one more user. Nothing cheap tells that
// a remote source has a new version, so that is opened again only when asked.
func (vs *versions) acquire(isAsked bool) (*version, error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	isOld := vs.latest.isGone.Load() || vs.latest.watch.hasChanged() || isAsked && slices.ContainsFunc(vs.Sources, store.IsRemote)
	// Edits belong to their version, and their commit will report the conflict.
	if isOld && !vs.latest.hasEdits() {
		if err := vs.reopen(); err != nil {
			return nil, err
		}
	}
	vs.latest.users.Add(1)
	return vs.latest, nil
}

func (vs *versions) reopen() error {
	editor, err := vs.openEditor() // first, since its lock keeps other writers from coming between the two
	if err != nil {
		return err
	}
	opened := time.Now()
	tree, err := source.Open(vs.Sources, vs.Read)
	if err != nil {
		return errors.Join(err, editor.leave())
	}
	if err := editor.start(tree); err != nil {
		return errors.Join(err, editor.leave(), tree.Close())
	}
	budget := tree.Env().Cache()
	next := &version{
		tree: tree, editor: editor, rows: browse.New(tree), thumbnails: budget.Part(budget.Limit() / 4),
		watch: newWatch(vs.Sources, tree.Catalog(), opened),
	}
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

// openEditor gives nil for a source that is read-only.
func (vs *versions) openEditor() (*editor, error) {
	if !vs.Writable {
		return nil, nil
	}
	if vs.latest != nil {
		vs.latest.isGone.Store(true) // in case no other can be opened yet
		if err := vs.latest.editor.leave(); err != nil {
			return nil, err
		}
	}
	// A workspace would create a source that is missing, which here can only be a mistake.
	listed, err := source.List(vs.Sources, vs.Read)
	if err != nil {
		return nil, err
	}
	if err := listed.Close(); err != nil {
		return nil, err
	}
	return openEditor(vs.Sources[0], workspace.Options{Read: vs.Read, Write: vs.Write, Staging: vs.Staging, Log: slog.New(slog.DiscardHandler)})
}

func (vs *versions) close() error {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return errors.Join(vs.latest.editor.leave(), vs.latest.close())
}
