package serve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// editor takes the edits to one version. Pages go on showing that version, which has
// the index and the counts, with the waiting changes laid over it. So a row is known by
// the path that it has there, and a commit ends the editor's use.
type editor struct {
	waiting      atomic.Pointer[waiting]
	hasRecovered bool // edits that were in the journal at the start

	mu        sync.Mutex
	workspace *workspace.Workspace // nil once it has been left
}

// waiting is what a commit would store.
type waiting struct {
	change.Set
	byPath map[string]change.Change // by the path that a file has in the version
	// inJournal is set if there are edits. A mount's may amount to no change, as those to a time do.
	inJournal bool
}

func (w *waiting) count() int { return len(w.Changes) + len(w.Table) + len(w.Problems) }

var (
	errStale      = refusal{http.StatusConflict, "the table has a newer version than the page that you used, so nothing was changed; reload it, and try again"}
	errOtherNames = refusal{http.StatusConflict, "the edits that were already waiting have another file at this path; commit or discard them first"}
)

func openEditor(location string, o workspace.Options) (*editor, error) {
	w, err := workspace.Open(context.Background(), location, o)
	if err != nil {
		return nil, err
	}
	e := &editor{workspace: w}
	_, e.hasRecovered = w.Uncommitted()
	if err := errors.Join(w.Serving(), e.refresh(context.Background())); err != nil {
		return nil, errors.Join(err, w.Leave())
	}
	return e, nil
}

func (e *editor) refresh(ctx context.Context) error {
	set, err := e.workspace.Status(ctx)
	if err != nil {
		return err
	}
	w := &waiting{Set: set, byPath: map[string]change.Change{}}
	if _, hasEdits := e.workspace.Uncommitted(); hasEdits && w.count() == 0 && !e.hasRecovered {
		// Edits that undo each other should not keep other writers waiting.
		if _, err := e.workspace.Discard(ctx, nil); err != nil {
			return err
		}
	}
	_, w.inJournal = e.workspace.Uncommitted()
	for i, c := range set.Changes {
		followsItsRename := i > 0 && set.Changes[i-1].Kind == change.Renamed && set.Changes[i-1].Path == c.Path && c.Kind == change.Modified
		if c.Kind != change.Added && !followsItsRename {
			w.byPath[cmp.Or(c.From, c.Path)] = c
		}
	}
	e.waiting.Store(w)
	return nil
}

// leave gives up the table's lock. Any edits stay in the journal.
func (e *editor) leave() error {
	if e == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workspace == nil {
		return nil
	}
	w := e.workspace
	e.workspace = nil
	return w.Leave()
}

// apply makes some edits. When it returns, those that were made would survive a crash.
func (e *editor) apply(ctx context.Context, edit func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workspace == nil {
		return errStale
	}
	return errors.Join(edit(), e.workspace.Sync(), e.refresh(context.WithoutCancel(ctx)))
}

// commit goes on if the page is closed.
func (e *editor) commit(ctx context.Context, message string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workspace == nil {
		return errStale
	}
	if _, err := e.workspace.Commit(context.WithoutCancel(ctx), message); err != nil {
		return err
	}
	w := e.workspace
	e.workspace = nil
	e.waiting.Store(&waiting{})
	return w.Leave()
}

// onFile finds a file of the version in the workspace, where edits that a mount left in
// the journal may have moved it. It passes over one that has been removed.
func (e *editor) onFile(ctx context.Context, tree view.Tree, stored entry, edit func(dir, file view.ID, name string) error) error {
	c := e.waiting.Load().byPath[stored.path]
	if c.Kind == change.Removed {
		return nil
	}
	now := cmp.Or(c.Path, stored.path)
	dir, file := view.Root, view.Root
	for name := range strings.SplitSeq(now, "/") {
		found, err := e.workspace.Lookup(ctx, file, name)
		if e.hasRecovered && view.IsAnswer(err) {
			return errOtherNames
		} else if err != nil {
			return err
		}
		defer e.workspace.Forget(found.ID, 1)
		dir, file = file, found.ID
	}
	if e.hasRecovered && !e.isSameRow(ctx, file, tree, stored.id) {
		return errOtherNames
	}
	return edit(dir, file, path.Base(now))
}

// isSameRow checks a file's path. A journal keeps the names that its mount showed, which
// may be other than ours: after a deletion, those made from row numbers are.
func (e *editor) isSameRow(ctx context.Context, file view.ID, tree view.Tree, stored view.ID) bool {
	const rowXattr = "user.parquetfs.source_row"
	if theirs, err := e.workspace.Xattr(ctx, file, rowXattr); err == nil {
		ours, err := tree.Xattr(ctx, stored, rowXattr)
		return err == nil && bytes.Equal(theirs, ours)
	}
	// A file that has been edited no longer tells its row.
	theirs, theirErr := e.workspace.Stat(file)
	ours, ourErr := tree.Stat(ctx, stored)
	return theirErr == nil && ourErr == nil && theirs.Size == ours.Size
}

func (e *editor) set(ctx context.Context, tree view.Tree, stored entry, column, value string) error {
	return e.onFile(ctx, tree, stored, func(_, file view.ID, _ string) error {
		return e.workspace.SetXattr(file, view.ColumnXattr+column, []byte(value), overlay.XattrSet)
	})
}

func (e *editor) remove(ctx context.Context, tree view.Tree, stored entry) error {
	return e.onFile(ctx, tree, stored, func(dir, _ view.ID, name string) error { return e.workspace.Remove(dir, name, false) })
}

// discard gives up the edits to some paths or, without any, all.
func (e *editor) discard(ctx context.Context, paths ...string) error {
	_, err := e.workspace.Discard(ctx, paths)
	return err
}
