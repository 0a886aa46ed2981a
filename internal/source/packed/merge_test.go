package packed_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// sourceDir puts a table's new files in place, as a commit would.
type sourceDir struct {
	location string
	files    map[string][]byte
}

type memoryOutput struct {
	bytes.Buffer
	dir *sourceDir
}

func (o *memoryOutput) Finish(name string) error {
	o.dir.files[name] = o.Bytes()
	return nil
}

func commit(t *testing.T, location string, version view.Table, edits view.Edits) view.Written {
	t.Helper()
	dir := &sourceDir{location, map[string][]byte{}}
	written, err := version.Write(t.Context(), edits, func() (view.Output, error) { return &memoryOutput{dir: dir}, nil })
	testutil.Check(t, err)
	for name, data := range dir.files {
		target := filepath.Join(location, name)
		testutil.Check(t, os.MkdirAll(filepath.Dir(target), 0o755))
		testutil.Check(t, os.WriteFile(target+".new", data, 0o644))
		testutil.Check(t, os.Rename(target+".new", target))
	}
	for _, name := range written.Obsolete {
		testutil.Check(t, os.Remove(filepath.Join(location, name)))
	}
	return written
}

// editor makes random edits to a model of a tree.
type editor struct {
	*rand.Rand
	tree  map[string]sourcetest.Shown
	from  map[string]view.ID // where an entry was in the table
	put   map[string]bool
	fresh map[string]bool // has new bytes
	gone  []view.ID
}

// These sort around "/" and around ".", and two are escaped alike.
var awkwardNames = []string{"a", "a.b", "a-", "a0", "-", " ", "b", "c", "%FF", "\xff", "é", "d\xc3", "long" + strings.Repeat("g", 200)}

func (e *editor) pick(wanted func(name string, s sourcetest.Shown) bool) (string, bool) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.tree)), func(name string) bool { return !wanted(name, e.tree[name]) })
	if len(names) == 0 {
		return "", false
	}
	return names[e.IntN(len(names))], true
}

func isDir(_ string, s sourcetest.Shown) bool { return s.IsDir() }

func below(name, top string) bool { return name == top || strings.HasPrefix(name, top+"/") }

func (e *editor) newName() string {
	dir, _ := e.pick(isDir)
	return path.Join(dir, awkwardNames[e.IntN(len(awkwardNames))])
}

func (e *editor) remove(top string) {
	for name := range e.tree {
		if below(name, top) {
			if e.from[name] != 0 {
				e.gone = append(e.gone, e.from[name])
			}
			e.forget(name)
		}
	}
}

func (e *editor) forget(name string) {
	delete(e.tree, name)
	delete(e.from, name)
	delete(e.put, name)
	delete(e.fresh, name)
}

func (e *editor) fill(name string, s sourcetest.Shown) {
	content := make([]byte, e.IntN(4)*e.IntN(3000))
	for i := range content {
		content[i] = byte(e.IntN(7))
	}
	s.Content, s.Attr.Size = string(content), int64(len(content))
	e.tree[name], e.put[name], e.fresh[name] = s, true, true
}

func (e *editor) step() {
	old, found := e.pick(func(name string, _ sourcetest.Shown) bool { return name != "." })
	s := e.tree[old]
	switch choice := e.IntN(12); {
	case choice < 8 || !found:
		name := e.newName()
		if isDir(name, e.tree[name]) {
			return
		}
		e.remove(name)
		s = sourcetest.Shown{Attr: view.Attr{UID: e.Uint32(), GID: 7, Mtime: time.Unix(e.Int64N(1<<33)-1<<32, e.Int64N(1e9))}}
		e.put[name] = true
		switch choice {
		case 0, 1:
			s.Attr.Mode = syscall.S_IFDIR | 0o755
			e.tree[name] = s
		case 2:
			s.Attr.Mode, s.Content, s.Attr.Size = syscall.S_IFLNK|0o777, "to\xff", 3
			e.tree[name] = s
		default:
			s.Attr.Mode = syscall.S_IFREG | 0o644
			e.fill(name, s)
		}
	case choice == 8:
		e.remove(old)
	case choice == 9 && s.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG:
		e.fill(old, s)
	case choice == 10:
		target := e.newName()
		if _, taken := e.tree[target]; taken || below(target, old) {
			return
		}
		for _, name := range slices.Collect(maps.Keys(e.tree)) {
			if below(name, old) {
				moved := target + name[len(old):]
				e.tree[moved], e.from[moved], e.fresh[moved], e.put[moved] = e.tree[name], e.from[name], e.fresh[name], true
				e.forget(name)
			}
		}
	default:
		s.Attr.Mode ^= 0o4111
		s.Xattrs = []view.Xattr{{Name: "user.a", Value: []byte{}}, {Name: "user.\xfe", Value: []byte{0, 1}}}[:e.IntN(3)]
		e.tree[old], e.put[old] = s, true
	}
}

func (e *editor) edits() view.Edits {
	edits := view.Edits{Removed: e.gone}
	for name := range e.put {
		s := e.tree[name]
		put := view.Put{Path: name, From: e.from[name], Attr: s.Attr, Xattrs: s.Xattrs}
		if e.fresh[name] {
			put.Content = strings.NewReader(s.Content)
		} else if s.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
			put.Target = s.Content
		}
		edits.Put = append(edits.Put, put)
	}
	return edits
}

func TestEachVersionShowsExactlyTheEditedTree(t *testing.T) {
	for name, layout := range sourcetest.TinyLayouts {
		t.Run(name, func(t *testing.T) {
			location, read := filepath.Join(t.TempDir(), "t.parquet"), option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
			opened := testutil.Must(source.OpenWritable(location, read, layout))
			defer opened.Close()
			state := commit(t, location, testutil.Must(opened.Open(nil)), view.Edits{}).State
			random := rand.New(rand.NewPCG(7, 7))
			var want map[string]sourcetest.Shown
			rounds := testutil.Scale(12, 30)
			for round := range rounds {
				version := testutil.Must(opened.Open(state))
				got := testutil.Must(sourcetest.ShowAll(version))
				if want != nil {
					sourcetest.RequireSameTree(t, got, want)
				}
				e := &editor{Rand: random, tree: maps.Clone(got), from: map[string]view.ID{}, put: map[string]bool{}, fresh: map[string]bool{}}
				for name := range got {
					e.from[name] = testutil.Must(view.Resolve(t.Context(), version, name))
				}
				for range []int{60, 1, 3, 12}[round%4] {
					e.step()
				}
				for name := range got {
					if round == rounds-5 && name != "." && !strings.Contains(name, "/") {
						e.remove(name)
					}
				}
				if edits := e.edits(); len(edits.Put)+len(edits.Removed) > 0 {
					state = commit(t, location, version, edits).State
				}
				sourcetest.RequireSameTree(t, testutil.Must(sourcetest.ShowAll(version)), got)
				testutil.Check(t, version.Close())
				want = e.tree

				reader := testutil.Must(source.Open([]string{location}, read))
				testutil.Must(job.Verify(t.Context(), reader, func(err error) { t.Error(err) }, nil))
				testutil.Check(t, reader.Close())
			}
		})
	}
}
