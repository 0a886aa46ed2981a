package foreign_test

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// editor stands in for a mount: it asks the table about each change, keeps a
// model of the tree, and checks at every commit that the successor shows it.
type editor struct {
	t        testing.TB
	path     string
	writable *source.Writable
	table    view.Table
	said     notices

	items     map[string]*item
	base      []view.ID
	put       map[*item]bool // true if the bytes changed too
	clockTick int64
}

func tryEdit(t testing.TB, path string, o option.Read, w option.Write) (*editor, error) {
	e := &editor{t: t, path: path}
	o.Notify, o.CacheDir = e.said.add, t.TempDir()
	var err error
	if e.writable, err = source.OpenWritable(path, o, w); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = e.writable.Close() })
	if e.table, err = e.writable.Open(nil); err == nil {
		e.load()
	}
	return e, err
}

func edit(t testing.TB, path string, o option.Read) *editor {
	t.Helper()
	e, err := tryEdit(t, path, o, option.Write{})
	testutil.Check(t, err)
	return e
}

func (e *editor) load() {
	e.items, e.base, e.put = snapshot(e.t, e.table), nil, map[*item]bool{}
	for _, i := range e.items {
		e.base = append(e.base, i.id)
	}
}

func (e *editor) allow(action view.Action, name string, i *item) error {
	return e.table.Allow(context.Background(), view.Proposal{Action: action, Path: name, From: i.id, Type: i.fileType()})
}

func (e *editor) mark(i *item) { e.put[i] = e.put[i] || i.id == 0 }

func (e *editor) now() time.Time {
	e.clockTick++
	return time.Unix(1_800_000_000+e.clockTick, 123_456_789)
}

func (e *editor) create(name string, mode uint32, data string) error {
	i := &item{attr: view.Attr{Mode: mode, UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Mtime: e.now()}, data: data}
	err := e.allow(view.Add, name, i)
	if err == nil {
		e.items[name] = i
		e.mark(i)
	}
	return err
}

func (e *editor) add(name, data string) error { return e.create(name, syscall.S_IFREG|0o644, data) }

func (e *editor) change(action view.Action, name string, apply func(*item)) error {
	i := e.items[name]
	err := e.allow(action, name, i)
	if err == nil {
		apply(i)
		e.mark(i)
	}
	return err
}

func (e *editor) overwrite(name, data string) error {
	return e.change(view.Rewrite, name, func(i *item) { i.data, i.attr.Mtime, e.put[i] = data, e.now(), true })
}

func (e *editor) remove(name string) error {
	err := e.allow(view.Remove, name, e.items[name])
	if err == nil {
		delete(e.items, name)
	}
	return err
}

func (e *editor) below(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.items)), func(other string) bool { return !strings.HasPrefix(other+"/", name+"/") })
}

func (e *editor) rename(from, to string) error {
	var err error
	if replaced := e.items[to]; replaced != nil {
		err = e.allow(view.Remove, to, replaced)
	}
	moved := e.below(from)
	for _, name := range moved {
		err = cmp.Or(err, e.allow(view.Move, to+name[len(from):], e.items[name]))
	}
	if err != nil {
		return err
	}
	for _, name := range moved {
		e.items[to+name[len(from):]] = e.items[name]
		e.mark(e.items[name])
		delete(e.items, name)
	}
	return nil
}

// replace saves a file as sed -i does.
func (e *editor) replace(name, data string) error {
	draft := path.Join(path.Dir(name), "sedXXXX")
	if err := e.add(draft, data); err != nil {
		return err
	}
	err := e.rename(draft, name)
	if err != nil {
		testutil.Check(e.t, e.remove(draft))
	}
	return err
}

type output struct{ bytes.Buffer }

func (*output) Finish(string) error { return nil }

func (e *editor) commit() view.Written {
	e.t.Helper()
	edits := view.Edits{Removed: slices.Clone(e.base)}
	for name, i := range e.items {
		edits.Removed = slices.DeleteFunc(edits.Removed, func(id view.ID) bool { return id == i.id })
		newBytes, isPut := e.put[i]
		put := view.Put{Path: name, From: i.id, Attr: i.attr, Xattrs: i.xattrs}
		if put.Attr.Size = int64(len(i.data)); i.fileType() == syscall.S_IFLNK {
			put.Target = i.data
		} else if newBytes && i.fileType() == syscall.S_IFREG {
			put.Content = strings.NewReader(i.data)
		}
		if isPut {
			edits.Put = append(edits.Put, put)
		}
	}
	var out output
	written, err := e.table.Write(e.t.Context(), edits, func() (view.Output, error) { return &out, nil })
	testutil.Check(e.t, err)
	testutil.Check(e.t, os.WriteFile(e.path+".new", out.Bytes(), 0o644))
	testutil.Check(e.t, os.Rename(e.path+".new", e.path))
	testutil.Check(e.t, e.table.Close())
	e.table, err = e.writable.Open(written.State)
	testutil.Check(e.t, err)
	want := e.items
	e.load()
	wantSame(e.t, e.items, want)
	return written
}
