// Package scan reads a directory tree from disk, as the entries of a packed
// table and in their order. One goroutine walks, others read and hash small files
// a few batches ahead, and the caller's takes the results.
//
// A file is stored as one version of itself or not at all: its size and times are compared
// before and after it is read, and one that has changed is reported as a problem.
package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Visitor takes the results of a scan, in order, on the caller's goroutine.
type Visitor struct {
	// Entry must be done with the entry when it returns.
	Entry func(*packed.Entry) error
	// Problem hears of each entry that could not be read, and Skipped of each
	// device, socket and FIFO.
	Problem func(error)
	Skipped func(path, kind string)
}

// Tree is a directory to scan.
type Tree struct {
	dir     string
	root    sys.Dir
	ignored map[place]bool

	links     map[inode]*linked
	usedLinks map[uint64]bool
}

// place is a name in a directory, by whatever path that is reached. A file's own
// inode would not do, since its other hard links belong in the table.
type place struct {
	device, inode uint64
	name          string
}

func placeOf(dir fs.FileInfo, name string) place {
	stamp := sys.StampOf(dir)
	return place{stamp.Device, stamp.Inode, name}
}

// Open opens a directory.
func Open(dir string) (*Tree, error) {
	root, err := sys.OpenDir(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("%s: %w; pack takes a directory, and then the table to write", dir, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give the directory to pack first, then the file to write", dir, err)
	}
	return &Tree{dir: dir, root: root, ignored: map[place]bool{}}, nil
}

// Ignore leaves what is at these paths, if anything, out of later scans.
func (t *Tree) Ignore(paths ...string) {
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			if dir, err := os.Stat(filepath.Dir(resolved)); err == nil {
				t.ignored[placeOf(dir, filepath.Base(resolved))] = true
			}
		}
	}
}

// Close releases the directory.
func (t *Tree) Close() error { return t.root.Close() }

func (t *Tree) withPath(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%s: %w", filepath.Join(t.dir, path), err)
}

type item = packed.Item[struct{}]

func (t *Tree) list(dir item) ([]item, error) {
	if strings.Count(dir.Path, "/")+1 >= view.MaxDepth {
		return nil, fmt.Errorf("it is at the depth limit of %d", view.MaxDepth)
	}
	self, entries, err := t.root.List(dir.Path)
	items := make([]item, 0, len(entries))
	for _, e := range entries {
		if !t.ignored[placeOf(self, e.Name())] {
			items = append(items, item{Path: naming.Join(dir.Path, e.Name()), IsDir: e.IsDir()})
		}
	}
	return items, err
}

// Names yields the path of each entry that is not a directory, and reads no file.
func (t *Tree) Names(yield func(path string) bool) {
	list := func(dir item) ([]item, error) {
		items, _ := t.list(dir) // a scan will report it
		return items, nil
	}
	_ = packed.Walk(struct{}{}, list, func(it item) error {
		if !it.IsDir && !yield(it.Path) {
			return fs.SkipAll
		}
		return nil
	})
}

// A batch is large enough to be worth a goroutine, and small enough that those
// in flight take little memory.
const (
	batchBytes   = 1 << 20
	batchEntries = 256
)

type batch struct {
	found  []found
	size   int64
	buffer []byte
	loaded chan struct{}
	err    error
}

// Scan visits every entry. It stops only for an error of v.Entry or of ctx.
func (t *Tree) Scan(ctx context.Context, v Visitor) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	ahead := min(2*runtime.GOMAXPROCS(0)+2, 16)
	ready, spare := make(chan *batch, ahead), make(chan *batch, ahead+2)
	var workers task.Group
	defer func() {
		cancel()
		err = cmp.Or(err, workers.Wait())
	}()
	workers.Go(func() error {
		defer close(ready)
		return t.walk(spare, func(b *batch) error {
			workers.Go(func() error {
				defer close(b.loaded)
				b.err = task.Catch(func() error { t.load(b); return nil })
				return nil
			})
			select {
			case ready <- b:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for b := range ready {
		<-b.loaded
		for i := range b.found {
			if err := cmp.Or(b.err, ctx.Err()); err != nil {
				return err
			}
			if err := t.deliver(&b.found[i], v); err != nil {
				return err
			}
		}
		select {
		case spare <- b:
		default:
		}
	}
	return ctx.Err()
}

func (t *Tree) walk(spare <-chan *batch, emit func(*batch) error) error {
	next := func() *batch {
		select {
		case b := <-spare:
			return &batch{found: b.found[:0], buffer: b.buffer, loaded: make(chan struct{})}
		default:
			return &batch{loaded: make(chan struct{})}
		}
	}
	b := next()
	// A directory whose own row is left out must take what is in it along.
	lost := map[string]bool{}
	list := func(dir item) ([]item, error) {
		if lost[dir.Path] {
			return nil, nil
		}
		items, err := t.list(dir)
		if err != nil {
			b.found = append(b.found, found{err: t.withPath(dir.Path, fmt.Errorf("what is in it was left out: %w", err))})
		}
		return items, nil
	}
	err := packed.Walk(struct{}{}, list, func(it item) error {
		f := t.examine(it)
		if f.err != nil && it.Path == "." {
			b.found = append(b.found, found{err: f.err, fatal: true})
			return nil
		}
		if f.err != nil && it.IsDir {
			lost[it.Path] = true
		}
		b.found = append(b.found, f)
		if f.isSmallFile() {
			b.size += f.stat.Size
		}
		if b.size < batchBytes && len(b.found) < batchEntries {
			return nil
		}
		full := b
		b = next()
		return emit(full)
	})
	if err != nil {
		return err
	}
	return emit(b)
}

func (t *Tree) deliver(f *found, v Visitor) error {
	switch kind := f.stat.Mode & syscall.S_IFMT; {
	case f.fatal:
		return f.err
	case f.err != nil:
		v.Problem(f.err)
	case kind == syscall.S_IFREG && !f.isSmallFile():
		file, err := t.open(f, new([]byte))
		if err != nil {
			v.Problem(t.withPath(f.entry.Path, err))
			return nil
		}
		defer file.Close()
		return v.Entry(&f.entry)
	case kind == syscall.S_IFREG, kind == syscall.S_IFDIR, kind == syscall.S_IFLNK:
		return v.Entry(&f.entry)
	case kind == syscall.S_IFIFO:
		v.Skipped(f.entry.Path, "FIFO")
	case kind == syscall.S_IFSOCK:
		v.Skipped(f.entry.Path, "socket")
	default:
		v.Skipped(f.entry.Path, "device")
	}
	return nil
}
