// Package readahead has the kernel load the files and listings that a program is
// about to want.
//
// A program that takes file after file, like tar, waits for each in turn. So does one
// that lists directory after directory, like find. When a few such requests come in
// the order of a walk through the tree, that is a scan. A walk of our own then goes
// on from there, and asks for what comes next through a Prefetcher.
//
// The mount never hears of a request that the kernel can answer from its caches. So
// the walk leaves out an entry now and then. The request for that one tells how far
// the program has come, and the walk stays a bounded distance ahead of it.
//
// FUSE can also push bytes into the kernel's cache, with NOTIFY_STORE, which takes less
// time. It is not used, since it waits for pages that a program's own read has locked.
// A daemon that is killed just then can neither answer that read nor exit.
package readahead

import (
	"context"
	"syscall"
	"time"

	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// idleAfter is how long the Prefetcher is kept without work.
const idleAfter = 250 * time.Millisecond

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

// Ahead follows the programs that read one mount. Its methods never wait for Run.
type Ahead struct {
	tree            Tree
	files, listings scan
	lookups         lookups
	requests        chan request
	busy            chan busyDirectory

	start      func() (Prefetcher, error)
	prefetcher Prefetcher // belongs to Run, and is nil while it is idle
}

// New returns an Ahead that calls start whenever it needs a Prefetcher.
func New(tree Tree, start func() (Prefetcher, error)) *Ahead {
	return &Ahead{
		tree:     tree,
		files:    scan{tree: tree, kind: syscall.S_IFREG},
		listings: scan{tree: tree, kind: syscall.S_IFDIR},
		requests: make(chan request, maxWindow),
		busy:     make(chan busyDirectory, maxWindow),
		start:    start,
	}
}

// Read hears that a program has read the start of a file.
func (a *Ahead) Read(ctx context.Context, file view.ID) { a.noteAccess(ctx, &a.files, file) }

// Listed hears that a program has begun to list a directory whose entries are cheap
// to describe.
func (a *Ahead) Listed(ctx context.Context, dir view.ID) { a.noteAccess(ctx, &a.listings, dir) }

func (a *Ahead) noteAccess(ctx context.Context, s *scan, id view.ID) {
	path, err := a.tree.Path(ctx, id)
	if err != nil {
		return
	}
	r := s.record(entry{id: id, path: path})
	if r.run == nil && !s.walking.Load() {
		return
	}
	select {
	case a.requests <- r:
	default:
	}
}

// Run reads ahead until ctx ends, or no Prefetcher can be started.
func (a *Ahead) Run(ctx context.Context) error {
	defer a.closePrefetcher()
	return task.Catch(func() error {
		idle := time.NewTimer(idleAfter)
		for {
			var err error
			select {
			case <-ctx.Done():
				return nil
			case <-idle.C:
				a.closePrefetcher()
				continue
			case d := <-a.busy:
				err = a.list(ctx, d)
			case r := <-a.requests:
				if !r.scan.catchUp(ctx, r) {
					continue
				}
				err = a.startPrefetcher()
				if err == nil {
					r.scan.fillWindow(ctx, a.prefetcher)
				}
			}
			if err != nil {
				return err
			}
			idle.Reset(idleAfter)
		}
	})
}

func (a *Ahead) startPrefetcher() (err error) {
	if a.prefetcher == nil {
		a.prefetcher, err = a.start()
	}
	return err
}

func (a *Ahead) closePrefetcher() {
	if a.prefetcher != nil {
		a.prefetcher.Close()
		a.prefetcher = nil
	}
}
