package edit_test

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

type tree = map[string]sourcetest.Shown

// shown is what a new mount would show.
func shown(t testing.TB, path string, o option.Read) tree {
	t.Helper()
	o.CacheDir = t.TempDir()
	opened, err := source.Open([]string{path}, o)
	testutil.Check(t, err)
	defer opened.Close()
	return testutil.Must(sourcetest.ShowAll(opened))
}

func files(all tree) map[string]string {
	contents := map[string]string{}
	for name, s := range all {
		if s.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG {
			contents[name] = s.Content
		}
	}
	return contents
}

func wantFiles(t testing.TB, all tree, want map[string]string) {
	t.Helper()
	if got := files(all); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func temporary(t testing.TB) string { return filepath.Join(t.TempDir(), "t.parquet") }

// item is an entry of an editor's tree.
type item struct {
	sourcetest.Shown
	id                 view.ID
	key                view.FileKey
	isPut, isRewritten bool
}

func (i *item) fileType() uint32 { return i.Attr.Mode & syscall.S_IFMT }

// editor stands in for a mount of one file: it asks the table about each change, keeps a
// model of the tree, and checks at every commit that the successor shows it.
type editor struct {
	t        *testing.T
	path     string
	writable *source.Writable
	table    view.Table
	said     []string

	items     map[string]*item
	base      []view.ID
	history   []view.Step
	lastKey   view.FileKey
	clockTick int64
}

func tryEdit(t *testing.T, path string, o option.Read, w option.Write) (*editor, error) {
	e := &editor{t: t, path: path}
	o.Notify, o.CacheDir = func(line string) { e.said = append(e.said, line) }, t.TempDir()
	var err error
	e.writable, err = source.OpenWritable(path, o, w)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = e.writable.Close() })
	e.table, err = e.writable.Open(nil)
	if err == nil {
		e.load()
	}
	return e, err
}

func edit(t *testing.T, path string, o option.Read) *editor {
	t.Helper()
	e, err := tryEdit(t, path, o, option.Write{})
	testutil.Check(t, err)
	return e
}

func (e *editor) load() {
	e.items, e.base, e.history = map[string]*item{}, nil, nil
	for name, s := range testutil.Must(sourcetest.ShowAll(e.table)) {
		testutil.Check(e.t, s.Err)
		e.lastKey++
		e.items[name] = &item{Shown: s, id: testutil.Must(view.Resolve(e.t.Context(), e.table, name)), key: e.lastKey}
		e.base = append(e.base, e.items[name].id)
	}
}

func (e *editor) shown() tree {
	all := tree{}
	for name, i := range e.items {
		i.Attr.Size = int64(len(i.Content))
		all[name] = i.Shown
	}
	return all
}

func (e *editor) wantSaid(part string, times int) {
	e.t.Helper()
	if got := strings.Count(strings.Join(e.said, "\n"), part); got != times {
		e.t.Errorf("%q was said %d times, want %d, in %q", part, got, times, e.said)
	}
}

func (e *editor) allow(p view.Proposal, i *item) error {
	p.From, p.Type = i.id, i.fileType()
	return e.table.Allow(e.t.Context(), p)
}

func (e *editor) note(i *item, from, to string) {
	if !i.IsDir() {
		e.history = append(e.history, view.Step{File: i.key, Entry: i.id, From: from, To: to})
	}
}

func (e *editor) now() time.Time {
	e.clockTick++
	return time.Unix(1_800_000_000+e.clockTick, 123_456_789)
}

func (e *editor) create(name string, mode uint32, data string) error {
	e.lastKey++
	i := &item{key: e.lastKey, isPut: true, isRewritten: true}
	i.Attr, i.Content = view.Attr{Mode: mode, UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Mtime: e.now()}, data
	err := e.allow(view.Proposal{Action: view.Add, Path: name}, i)
	if err == nil {
		e.items[name] = i
		e.note(i, "", name)
	}
	return err
}

func (e *editor) add(name, data string) error { return e.create(name, syscall.S_IFREG|0o644, data) }

func (e *editor) change(action view.Action, name string, apply func(*item)) error {
	i := e.items[name]
	err := e.allow(view.Proposal{Action: action, Path: name}, i)
	if err == nil {
		apply(i)
		i.isPut = true
	}
	return err
}

func (e *editor) overwrite(name, data string) error {
	return e.change(view.Rewrite, name, func(i *item) { i.Content, i.Attr.Mtime, i.isRewritten = data, e.now(), true })
}

func (e *editor) remove(name string) error {
	err := e.allow(view.Proposal{Action: view.Remove, Path: name}, e.items[name])
	if err == nil {
		e.note(e.items[name], name, "")
		delete(e.items, name)
	}
	return err
}

func (e *editor) below(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.items)), func(other string) bool { return !strings.HasPrefix(other+"/", name+"/") })
}

func (e *editor) rename(from, to string) (err error) {
	move, replaced := view.Proposal{Action: view.Move}, e.items[to]
	if replaced != nil {
		move.Replaces, move.Replaced = true, replaced.id
		err = e.allow(view.Proposal{Action: view.Remove, Path: to}, replaced)
	}
	for _, name := range e.below(from) {
		move.Before, move.Path = name, to+name[len(from):]
		err = cmp.Or(err, e.allow(move, e.items[name]))
	}
	if err != nil {
		return err
	}
	if replaced != nil {
		e.note(replaced, to, "")
	}
	e.note(e.items[from], from, to)
	e.moveBelow(from, to)
	return nil
}

// moveBelow also moves the places that the history has in a directory.
func (e *editor) moveBelow(from, to string) {
	for _, name := range e.below(from) {
		e.items[to+name[len(from):]] = e.items[name]
		e.items[name].isPut = true
		delete(e.items, name)
	}
	for i := range e.history {
		for _, at := range []*string{&e.history[i].From, &e.history[i].To} {
			if rest, isBelow := strings.CutPrefix(*at, from+"/"); isBelow {
				*at = to + "/" + rest
			}
		}
	}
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

func (e *editor) edits() view.Edits {
	edits := view.Edits{Removed: slices.Clone(e.base), History: e.history}
	for name, i := range e.items {
		edits.Removed = slices.DeleteFunc(edits.Removed, func(id view.ID) bool { return id == i.id })
		put := view.Put{File: i.key, Path: name, From: i.id, Attr: i.Attr, Xattrs: i.Xattrs}
		put.Attr.Size = int64(len(i.Content))
		if i.fileType() == syscall.S_IFLNK {
			put.Target = i.Content
		} else if i.isRewritten && !i.IsDir() {
			put.Content = strings.NewReader(i.Content)
		}
		if i.isPut {
			edits.Put = append(edits.Put, put)
		}
	}
	return edits
}

// mendProblems removes the files that a commit would refuse, or else gives up every edit.
func (e *editor) mendProblems() {
	for {
		problems := testutil.Must(e.table.Preview(e.t.Context(), e.edits())).Problems
		if len(problems) == 0 {
			return
		}
		if e.items[problems[0].Path] == nil || e.remove(problems[0].Path) != nil {
			e.load()
		}
	}
}

type output struct{ bytes.Buffer }

func (*output) Finish(string) error { return nil }

func (e *editor) write() (view.Written, error) {
	var out output
	written, err := e.table.Write(e.t.Context(), e.edits(), func() (view.Output, error) { return &out, nil })
	if err == nil && out.Len() > 0 {
		testutil.Check(e.t, os.WriteFile(e.path+".new", out.Bytes(), 0o644))
		testutil.Check(e.t, os.Rename(e.path+".new", e.path))
	}
	return written, err
}

func (e *editor) commit() view.Written {
	e.t.Helper()
	written, err := e.write()
	testutil.Check(e.t, err)
	testutil.Check(e.t, e.table.Close())
	e.table, err = e.writable.Open(written.State)
	testutil.Check(e.t, err)
	want := e.shown()
	e.load()
	sourcetest.RequireSameTree(e.t, e.shown(), want)
	return written
}
