package serve

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/overlay"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

// editor takes the edits to one version. Pages go on showing that version, which has
// the index and the counts, with the waiting changes laid over it. So a row is known by
// the path that it has there, and a commit ends the editor's use.
type editor struct {
	tree         *source.Source // the version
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
	errOtherNames = refusal{http.StatusConflict, "this name means another row in the edits that a mount left; commit or discard them first"}
)

func openEditor(location string, o workspace.Options) (*editor, error) {
	w, err := workspace.Open(context.Background(), location, o)
	if err != nil {
		return nil, err
	}
	e := &editor{workspace: w}
	_, e.hasRecovered = w.Uncommitted()
	if err := w.Serving(); err != nil {
		return nil, errors.Join(err, w.Leave())
	}
	return e, nil
}

// start gives the editor its version.
func (e *editor) start(tree *source.Source) error {
	if e == nil {
		return nil
	}
	e.tree = tree
	return e.refresh(context.Background())
}

func (e *editor) refresh(ctx context.Context) error {
	set, err := e.workspace.Overlay.Status(ctx) // asking a remote source after each click would be slow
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
		stored := cmp.Or(c.From, c.Path)
		if c.Kind != change.Added && !followsItsRename && e.isSameRow(ctx, stored) {
			w.byPath[stored] = c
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
func (e *editor) onFile(ctx context.Context, stored entry, edit func(dir, file view.ID, name string) error) error {
	if !e.isSameRow(ctx, stored.path) {
		return errOtherNames
	}
	c := e.waiting.Load().byPath[stored.path]
	if c.Kind == change.Removed {
		return nil
	}
	now := cmp.Or(c.Path, stored.path)
	dir, file := view.Root, view.Root
	for name := range strings.SplitSeq(now, "/") {
		found, err := e.workspace.Lookup(ctx, file, name)
		if err != nil {
			return err
		}
		defer e.workspace.Forget(found.ID, 1)
		dir, file = file, found.ID
	}
	return edit(dir, file, path.Base(now))
}

// isSameRow checks a path of the version. A journal keeps the names that its mount showed,
// which may be other than ours: after a deletion, those made from row numbers are.
func (e *editor) isSameRow(ctx context.Context, name string) bool {
	if !e.hasRecovered {
		return true
	}
	id, _, err := view.Follow(ctx, e.tree, name, false)
	if err != nil {
		return false
	}
	agree := func(xattr string) bool {
		ours, ourErr := e.tree.Xattr(ctx, id, xattr)
		theirs, theirErr := e.workspace.XattrBeforeEdits(ctx, name, xattr)
		haveNoRow := errors.Is(ourErr, syscall.ENODATA) && errors.Is(theirErr, syscall.ENODATA)
		// The two may spell the way to a shard differently.
		return haveNoRow || ourErr == nil && theirErr == nil && store.Base(string(ours)) == store.Base(string(theirs))
	}
	return agree("user.parquetfs.source") && agree("user.parquetfs.source_row")
}

// isValue is false of a sidecar, a link and a folder.
func (e *editor) isValue(ctx context.Context, id view.ID) bool {
	origin, _ := e.tree.Origin(ctx, id) // reading the file says what is wrong
	return origin.Column != nil
}

// set goes through a file that the row still has: a mount may have removed only some.
func (e *editor) set(ctx context.Context, files []entry, column, value string) error {
	byPath := e.waiting.Load().byPath
	isLeft := func(file entry) bool { return byPath[file.path].Kind != change.Removed && e.isValue(ctx, file.id) }
	stored := files[max(0, slices.IndexFunc(files, isLeft))]
	return e.onFile(ctx, stored, func(_, file view.ID, _ string) error {
		return e.workspace.SetXattr(file, view.ColumnXattr+column, []byte(value), overlay.XattrSet)
	})
}

func (e *editor) remove(ctx context.Context, stored entry) error {
	err := e.onFile(ctx, stored, func(dir, _ view.ID, name string) error { return e.workspace.Remove(dir, name, false) })
	if errors.Is(err, syscall.ENOENT) && !e.isValue(ctx, stored.id) {
		return nil // a sidecar's removal is not among the changes
	}
	return err
}

// discard gives up the edits to some paths or, without any, all.
func (e *editor) discard(ctx context.Context, paths ...string) error {
	_, err := e.workspace.Discard(ctx, paths)
	return err
}
