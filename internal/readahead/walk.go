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
	// maxSteps bounds the directories and empty files passed on the way to one file.
	maxSteps = 1024
)

// walk goes through a tree depth first, as tar does.
type walk struct {
	tree   Tree
	sorted bool
	stack  []level
	passed [4 * maxWindow]view.ID // the last files, in a ring
	count  int
	// Since the last file that was left out.
	files       int
	bytes, size int64
}

type level struct {
	id      view.ID
	path    string
	entries []view.Entry
	from    uint64 // where the listing goes on after entries
	whole   bool
}

// startWalk returns a walk that stands after the last file of a run, or nil if the
// run does not follow that order. It allows for readers that take a few at once.
func startWalk(ctx context.Context, tree Tree, run []file, sorted bool) *walk {
	w := &walk{tree: tree, sorted: sorted}
	at := level{id: view.Root, path: "."}
	for name := range strings.SplitSeq(run[0].path, "/") {
		e, found := w.take(ctx, &at)
		for found && e.Name != name {
			e, found = w.take(ctx, &at)
		}
		if !found {
			return nil
		}
		w.stack, at = append(w.stack, at), level{id: e.ID, path: naming.Join(at.path, name)}
	}
	if !w.skipTo(ctx, run[len(run)-1].id, 2*len(run)) || !w.hasPassed(run[1].id) {
		return nil
	}
	return w
}

// take gives up on a directory at an error, which its reader will meet.
func (w *walk) take(ctx context.Context, dir *level) (e view.Entry, found bool) {
	if len(dir.entries) == 0 && !dir.whole {
		limit := batchSize
		if w.sorted {
			limit = maxSorted
		}
		err := w.tree.List(ctx, dir.id, dir.from, func(e view.Entry) bool {
			dir.entries, dir.from = append(dir.entries, e), e.Next
			return len(dir.entries) < limit
		})
		dir.whole = err != nil || ctx.Err() != nil || w.sorted || len(dir.entries) < limit
		if w.sorted && len(dir.entries) == limit {
			dir.entries = nil
		} else if w.sorted {
			slices.SortFunc(dir.entries, func(a, b view.Entry) int { return strings.Compare(a.Name, b.Name) })
		}
	}
	if len(dir.entries) == 0 {
		return e, false
	}
	e, dir.entries = dir.entries[0], dir.entries[1:]
	return e, true
}

// next returns the next file that has bytes. p, if any, loads the listings on the
// way, which spares the kernel a lookup for each name.
func (w *walk) next(ctx context.Context, p Prefetcher) (file, bool) {
	for steps := 0; steps < maxSteps && len(w.stack) > 0; steps++ {
		dir := &w.stack[len(w.stack)-1]
		e, found := w.take(ctx, dir)
		switch path := naming.Join(dir.path, e.Name); {
		case !found:
			w.stack = w.stack[:len(w.stack)-1]
		case e.Type == syscall.S_IFDIR:
			w.stack = append(w.stack, level{id: e.ID, path: path})
			if p != nil {
				p.Fetch(path, 0)
			}
		case e.Type == syscall.S_IFREG:
			if attr, err := w.tree.Stat(ctx, e.ID); err == nil && attr.Size > 0 {
				w.passed[w.count%len(w.passed)], w.count = e.ID, w.count+1
				return file{e.ID, path, attr.Size}, true
			}
		}
	}
	return file{}, false
}

func (w *walk) hasPassed(id view.ID) bool { return slices.Contains(w.passed[:], id) }

// skipTo looks for a file among the next few.
func (w *walk) skipTo(ctx context.Context, id view.ID, few int) bool {
	for range few {
		if f, more := w.next(ctx, nil); !more || f.id == id {
			return more
		}
	}
	return false
}

// leavesOut picks the files whose reads tell where the reader is: one in every few,
// and enough that several lie within maxBytes, and within reach.
func (w *walk) leavesOut(f file, every int, reach int64) bool {
	w.files, w.bytes, w.size = w.files+1, w.bytes+f.bytes(), w.size+f.size
	if w.files < every && w.bytes < maxBytes/4 && w.size < reach/4 {
		return false
	}
	w.files, w.bytes, w.size = 0, 0, 0
	return true
}
