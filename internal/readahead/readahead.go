// Package readahead has the kernel load the files that a reader is about to want.
//
// A program that takes file after file waits for each in turn. So when the first
// reads of a few files follow a listing's order, or sorted order, a walk goes on
// from there and asks for the next ones through a sys.Prefetcher.
//
// The mount never hears of a read that the kernel can answer itself. So the walk
// leaves out a file now and then, whose read tells how far the reader has come. It
// stays a bounded distance ahead of the last such news.
package readahead

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// A run in a listing's order shows after this many files, among IDs this close.
	listedRun, listedSpan = 4, 64
	// Sorted order has no such test, and chance would often give a shorter run.
	sortedRun = 8

	// The distance ahead starts small, and doubles each time the reader follows.
	firstWindow, maxWindow = 4, 256 // files
	maxBytes               = 32 << 20
	// maxFileBytes of a file are asked for. The kernel reads ahead in the rest itself.
	maxFileBytes = 2 << 20

	// idleAfter is how long the Prefetcher is kept without work.
	idleAfter = 250 * time.Millisecond
)

// Tree is a tree that can say where an entry is.
type Tree interface {
	view.Tree
	Path(ctx context.Context, id view.ID) (string, error)
	// CacheRoom is how many bytes can be read before the first may have to be downloaded again.
	CacheRoom() int64
}

// Prefetcher loads into the kernel's caches. Its failures do not matter.
type Prefetcher interface {
	// Fetch starts to load the first bytes of a file or, given 0, loads a listing.
	Fetch(path string, bytes int64)
	Close()
}

// Ahead follows the readers of one mount.
type Ahead struct {
	tree  Tree
	start func() (Prefetcher, error)
	news  chan sighting
	busy  chan busyDirectory
	// walking is set while any read may be news of the reader.
	walking atomic.Bool
	lookups lookups

	mu     sync.Mutex
	recent []file // the last first reads, up to sortedRun

	// The rest belongs to Run.
	prefetcher Prefetcher
	walk       *walk
	planned    []file // ahead of the reader, in order
	window     int
}

type file struct {
	id   view.ID
	path string
	size int64
}

// bytes is how much of the file is asked for.
func (f file) bytes() int64 { return min(f.size, maxFileBytes) }

// sighting is the first read of a file, and the run that it ends, if any.
type sighting struct {
	id     view.ID
	run    []file
	sorted bool
}

// New returns an Ahead that calls start whenever it needs a Prefetcher.
func New(tree Tree, start func() (Prefetcher, error)) *Ahead {
	return &Ahead{tree: tree, start: start, news: make(chan sighting, maxWindow), busy: make(chan busyDirectory, maxWindow)}
}

// Saw hears that a program has read the start of a file. It never waits for Run.
func (a *Ahead) Saw(ctx context.Context, id view.ID) {
	path, err := a.tree.Path(ctx, id)
	if err != nil {
		return
	}
	if s := a.sight(file{id: id, path: path}); s.run != nil || a.walking.Load() {
		select {
		case a.news <- s:
		default:
		}
	}
}

func (a *Ahead) sight(f file) sighting {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.recent) == sortedRun {
		a.recent = slices.Delete(a.recent, 0, 1)
	}
	a.recent = append(a.recent, f)
	s, last := sighting{id: f.id}, a.recent[max(0, len(a.recent)-listedRun):]
	switch {
	case len(a.recent) == sortedRun && slices.IsSortedFunc(a.recent, func(a, b file) int { return strings.Compare(a.path, b.path) }):
		s.run, s.sorted = slices.Clone(last), true
	case len(last) == listedRun && last[0].id < f.id && !slices.ContainsFunc(last, func(f file) bool { return f.id-last[0].id > listedSpan }):
		s.run = slices.Clone(last)
	}
	return s
}

// Run reads ahead until ctx ends, or there proves to be no way to.
func (a *Ahead) Run(ctx context.Context) error {
	defer a.walking.Store(false)
	defer a.rest()
	return task.Catch(func() error {
		for idle := time.NewTimer(idleAfter); ; {
			select {
			case <-ctx.Done():
				return nil
			case <-idle.C:
				a.rest()
			case d := <-a.busy:
				if err := a.list(ctx, d); err != nil {
					return err
				}
				idle.Reset(idleAfter)
			case s := <-a.news:
				if !a.follow(ctx, s) {
					continue
				}
				if err := a.advance(ctx); err != nil {
					return err
				}
				idle.Reset(idleAfter)
			}
		}
	})
}

func (a *Ahead) needPrefetcher() (err error) {
	if a.prefetcher == nil {
		a.prefetcher, err = a.start()
	}
	return err
}

func (a *Ahead) rest() {
	if a.prefetcher != nil {
		a.prefetcher.Close()
		a.prefetcher = nil
	}
}

// follow reports whether the walk now stands where the reader does.
func (a *Ahead) follow(ctx context.Context, s sighting) bool {
	if i := slices.IndexFunc(a.planned, func(f file) bool { return f.id == s.id }); i >= 0 {
		a.planned, a.window = a.planned[i+1:], min(2*a.window, maxWindow)
		return true
	}
	if s.run == nil || a.walk != nil && a.walk.hasPassed(s.id) {
		return false
	}
	if a.walk == nil || !a.walk.skipTo(ctx, s.id, maxWindow) { // the reader may have overtaken it
		a.walk = startWalk(ctx, a.tree, s.run, false)
		if a.walk == nil && s.sorted {
			a.walk = startWalk(ctx, a.tree, s.run, true)
		}
		a.window = firstWindow
	}
	a.planned = nil
	a.walking.Store(a.walk != nil)
	return a.walk != nil
}

// advance fills the window.
func (a *Ahead) advance(ctx context.Context) error {
	// The reader comes back for the files that are left out, and for the rest of large ones.
	// What was downloaded along with their neighbours must still be cached by then.
	reach := a.tree.CacheRoom() / 8
	var bytes, size int64
	for _, f := range a.planned {
		bytes, size = bytes+f.bytes(), size+f.size
	}
	for len(a.planned) < a.window && bytes < maxBytes && size < reach {
		if err := a.needPrefetcher(); err != nil {
			return err
		}
		f, more := a.walk.next(ctx, a.prefetcher)
		if !more {
			break
		}
		a.planned, bytes, size = append(a.planned, f), bytes+f.bytes(), size+f.size
		if !a.walk.leavesOut(f, max(a.window/4, 2), reach) {
			a.prefetcher.Fetch(f.path, f.bytes())
		}
	}
	return nil
}
