package readahead

import (
	"context"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	batchSize = 256
	// maxSorted bounds the entries of a directory that is held, to be sorted.
	maxSorted = 200_000
	// maxSteps bounds the other entries that are passed on the way to the next one.
	maxSteps = 2048

	// maxFileBytes of a file are asked for. The kernel reads ahead in the rest itself.
	maxFileBytes = 2 << 20
	// nameBytes is about what the kernel keeps for each name in a listing.
	nameBytes = 1 << 10
)

// entry is a file or a directory that a walk stops at.
type entry struct {
	id     view.ID
	path   string
	size   int64 // 0 for a directory
	cached int64 // the kernel's memory that it takes to load this far from the last entry
}

// walk goes through a tree depth first, as tar and find do.
type walk struct {
	tree   Tree
	kind   uint32 // of the entries that it stops at
	sorted bool
	stack  []level
	passed [4 * maxWindow]view.ID // the last entries, in a ring
	count  int
}

// level is a directory that a walk is in.
type level struct {
	id      view.ID
	path    string
	entries []view.Entry
	from    uint64 // where the listing goes on after entries
	whole   bool
}

// startWalk returns a walk that stands after the last entry of a run, or nil if the
// run does not follow that order. It allows for programs that take a few at once.
func startWalk(ctx context.Context, tree Tree, kind uint32, run []entry, sorted bool) *walk {
	w := &walk{tree: tree, kind: kind, sorted: sorted}
	at := level{id: view.Root, path: "."}
	for name := range strings.SplitSeq(run[0].path, "/") {
		e, found := w.take(ctx, &at)
		for found && e.Name != name {
			e, found = w.take(ctx, &at)
		}
		if !found {
			return nil
		}
		w.stack = append(w.stack, at)
		at = level{id: e.ID, path: naming.Join(at.path, name)}
	}
	if kind == syscall.S_IFDIR {
		w.stack = append(w.stack, at)
	}
	if !w.skipTo(ctx, run[len(run)-1].id, 2*len(run)) || !w.hasPassed(run[1].id) {
		return nil
	}
	return w
}

// take returns the next name in a directory.
func (w *walk) take(ctx context.Context, dir *level) (e view.Entry, found bool) {
	if len(dir.entries) == 0 && !dir.whole {
		w.list(ctx, dir)
	}
	if len(dir.entries) == 0 {
		return e, false
	}
	e, dir.entries = dir.entries[0], dir.entries[1:]
	return e, true
}

// list gives up on a directory at an error, which the program will meet itself.
func (w *walk) list(ctx context.Context, dir *level) {
	limit := batchSize
	if w.sorted {
		limit = maxSorted
	}
	err := w.tree.List(ctx, dir.id, dir.from, func(e view.Entry) bool {
		dir.entries = append(dir.entries, e)
		dir.from = e.Next
		return len(dir.entries) < limit
	})
	dir.whole = err != nil || ctx.Err() != nil || w.sorted || len(dir.entries) < limit
	if !w.sorted {
		return
	}
	if len(dir.entries) == limit {
		dir.entries = nil
	}
	slices.SortFunc(dir.entries, func(a, b view.Entry) int { return strings.Compare(a.Name, b.Name) })
}

// next returns the next directory, or the next file that has bytes. On the way to a
// file p, if any, loads the listings, which spares the kernel a lookup for each name.
func (w *walk) next(ctx context.Context, p Prefetcher) (entry, bool) {
	for steps := int64(1); steps <= maxSteps && len(w.stack) > 0; steps++ {
		dir := &w.stack[len(w.stack)-1]
		e, found := w.take(ctx, dir)
		switch {
		case !found:
			w.stack = w.stack[:len(w.stack)-1]
		case e.Type == syscall.S_IFDIR:
			path := naming.Join(dir.path, e.Name)
			w.stack = append(w.stack, level{id: e.ID, path: path})
			if e.Type == w.kind {
				return w.pass(entry{id: e.ID, path: path, cached: steps * nameBytes}), true
			}
			if p != nil {
				p.Fetch(path, 0)
			}
		case e.Type == w.kind:
			attr, err := w.tree.Stat(ctx, e.ID)
			if err == nil && attr.Size > 0 {
				return w.pass(entry{e.ID, naming.Join(dir.path, e.Name), attr.Size, min(attr.Size, maxFileBytes)}), true
			}
		}
	}
	return entry{}, false
}

func (w *walk) pass(e entry) entry {
	w.passed[w.count%len(w.passed)] = e.id
	w.count++
	return e
}

func (w *walk) hasPassed(id view.ID) bool { return slices.Contains(w.passed[:], id) }

// skipTo looks for an entry among the next few.
func (w *walk) skipTo(ctx context.Context, id view.ID, few int) bool {
	for range few {
		if e, more := w.next(ctx, nil); !more || e.id == id {
			return more
		}
	}
	return false
}
