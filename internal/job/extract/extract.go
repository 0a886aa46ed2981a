// Package extract copies a tree into a directory.
//
// Neither the tree nor what the directory already holds is trusted. Every
// system call names one component relative to an open directory, and follows no
// symbolic link, so nothing can lead outside. A file is written under a
// temporary name and renamed when it is whole.
//
// One goroutine walks the tree and makes the directories; workers write the
// files. Whoever is last to leave a directory gives it its mode and time.
package extract

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Source is a tree that knows which modes are its own.
type Source interface {
	view.Tree
	StoresMode(view.ID) bool
}

// Options say what to copy and whom to tell. The functions are called from
// several goroutines.
type Options struct {
	Paths    []string // what to copy, each to the same path below the target; by default everything
	Force    bool     // replace files and links that are in the way
	Problem  func(error)
	Notify   func(message string)
	Progress func(bytes int64)
}

const bufferSize = 512 << 10

var errInTheWay = setting.Errorf("already exists; pass %v to overwrite it", setting.Force)

type extraction struct {
	Options
	source    Source
	jobs      chan job
	tempTag   string
	links     links
	notified  sync.Map
	foldsCase bool
}

// job is an entry and where it goes.
type job struct {
	dir  *directory
	name string
	id   view.ID
}

func (j job) path() string { return filepath.Join(j.dir.path, j.name) }

// Into copies source into target, which it creates if need be. An entry that
// fails goes to Problem, and the rest are still copied.
func Into(ctx context.Context, target string, source Source, o Options) error {
	x := &extraction{Options: o, source: source, jobs: make(chan job, 16), tempTag: rand.Text()[:12]}
	wanted := x.choose(ctx)
	if wanted != nil && len(wanted) == 0 {
		return nil
	}
	top, err := openTarget(target)
	if err != nil {
		return err
	}
	x.foldsCase = x.mayFoldCase(top.Dir)
	x.links.top, x.links.name = top, fmt.Sprintf(".parquetfs-%s-links", x.tempTag)
	top.users.Add(1) // until that folder is gone
	var workers task.Group
	for i := range min(2*runtime.GOMAXPROCS(0), 16) {
		w := worker{x, fmt.Sprintf(".parquetfs-%s-%d", x.tempTag, i), make([]byte, bufferSize)}
		workers.Go(func() error { w.run(ctx); return nil })
	}
	x.fill(ctx, top, wanted)
	close(x.jobs)
	err = workers.Wait()
	x.report(ctx, filepath.Join(target, x.links.name), x.links.close())
	x.leave(ctx, top)
	return cmp.Or(err, ctx.Err())
}

// selection is the wanted part of a directory, by name. nil wants all of it.
type selection map[string]selection

func (x *extraction) choose(ctx context.Context) selection {
	wanted, all := selection{}, len(x.Paths) == 0
	for _, name := range x.Paths {
		clean := path.Clean("/" + name)[1:]
		if _, err := view.Resolve(ctx, x.source, clean); err != nil {
			x.Problem(fmt.Errorf("%s: %w; `parquetfs ls -R SOURCE` lists the paths", name, err))
		} else if clean == "" {
			all = true
		} else {
			wanted.add(clean)
		}
	}
	if all {
		return nil
	}
	return wanted
}

func (s selection) add(name string) {
	first, rest, deeper := strings.Cut(name, "/")
	below, seen := s[first]
	switch {
	case !deeper:
		s[first] = nil
	case !seen:
		s[first] = selection{}
		s[first].add(rest)
	case below != nil:
		below.add(rest)
	}
}

// fill copies the wanted entries of a directory, and lets go of it.
func (x *extraction) fill(ctx context.Context, dir *directory, wanted selection) {
	defer x.leave(ctx, dir)
	if wanted == nil {
		x.report(ctx, dir.path, x.source.List(ctx, dir.id, 0, func(e view.Entry) bool {
			x.place(ctx, job{dir, e.Name, e.ID}, e.Type, nil)
			return ctx.Err() == nil
		}))
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		var attr view.Attr
		id, err := x.source.Lookup(ctx, dir.id, name)
		if err == nil {
			attr, err = x.source.Stat(ctx, id)
		}
		if err == nil {
			x.place(ctx, job{dir, name, id}, attr.Mode&syscall.S_IFMT, wanted[name])
		}
		x.report(ctx, filepath.Join(dir.path, name), err)
	}
}

func (x *extraction) place(ctx context.Context, j job, kind uint32, wanted selection) {
	if j.name == "" || j.name == "." || j.name == ".." || strings.Contains(j.name, "/") {
		x.report(ctx, j.dir.path, fmt.Errorf("%q cannot be a file's name", j.name))
		return
	}
	j.name = x.nameIn(j.dir, j.name)
	switch kind {
	case syscall.S_IFDIR:
		dir, err := x.enter(j)
		if err == nil {
			x.fill(ctx, dir, wanted)
		}
		x.report(ctx, j.path(), err)
	default:
		j.dir.users.Add(1)
		x.jobs <- j
	}
}

func (x *extraction) report(ctx context.Context, name string, err error) {
	if err != nil && ctx.Err() == nil {
		x.Problem(fmt.Errorf("%s: %w", name, err))
	}
}

func (x *extraction) notifyOnce(message string) {
	if _, said := x.notified.LoadOrStore(message, true); !said {
		x.Notify(message)
	}
}

// openTarget opens the one path that the user chose, so it does follow links.
func openTarget(target string) (*directory, error) {
	_, err := os.Stat(target)
	fresh := errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(target, 0o777); err != nil {
		return nil, fmt.Errorf("%w; extract into a directory that you may write to", err)
	}
	opened, err := sys.OpenDir(target)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: target, Err: err}
	}
	dir := &directory{Dir: opened, id: view.Root, path: target, fresh: fresh, restore: fresh}
	dir.users.Add(1)
	return dir, nil
}
