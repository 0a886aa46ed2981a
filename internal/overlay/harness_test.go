package overlay

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// flavor is a kind of source.
type flavor struct {
	name   string
	config func(t testing.TB, src string) Config
}

func fake(sharded bool, secret []byte) func(testing.TB, string) Config {
	return func(_ testing.TB, src string) Config {
		return Config{Source: src, Open: fakeOpener(src, sharded), Create: true, Secret: secret, Store: store.New(store.Config{})}
	}
}

var (
	plain     = flavor{"file", fake(false, nil)}
	encrypted = flavor{"encrypted", fake(false, []byte("a secret"))}
	sharded   = flavor{"shards", fake(true, nil)}
	fakes     = []flavor{plain, encrypted, sharded}

	parquets = []flavor{
		{"parquet", parquet(option.Write{PageSize: 4096, SelfRefThreshold: new(int64(2000))})},
		{"encrypted parquet", parquet(option.Write{FooterKey: "k"})},
		{"parquet shards", parquet(option.Write{ShardSize: 4096})},
		{"deduplicated parquet", parquet(option.Write{ShardSize: 4096, SelfRefThreshold: new(int64(2000)), Dedupe: new(true)})},
	}
)

func parquet(w option.Write) func(testing.TB, string) Config {
	return func(t testing.TB, src string) Config {
		tables, err := source.OpenWritable(src, readOptions(src), w)
		testutil.Check(t, err)
		t.Cleanup(func() { _ = tables.Close() })
		return Config{Source: src, Open: tables.Open, Create: true, Secret: tables.Secret(), Store: tables.Store()}
	}
}

func readOptions(src string) option.Read {
	return option.Read{KeyFile: testutil.Testdata("format1", "journal", "keys.txt"), CacheDir: filepath.Join(filepath.Dir(src), "cache")}
}

// driver drives an Overlay by path, as the kernel would.
type driver struct {
	*Overlay
	t    testing.TB
	held map[int]view.ID
	// duringWrite, if set, runs in the middle of each commit.
	duringWrite func()
}

type hookedTable struct {
	view.Table
	driver *driver
}

func (h hookedTable) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	if h.driver.duringWrite != nil {
		h.driver.duringWrite()
	}
	return h.Table.Write(ctx, edits, create)
}

func tryOpen(t testing.TB, c Config, d sys.Disk) (*driver, error) {
	s := &driver{t: t, held: map[int]view.ID{}}
	opener := c.Open
	c.Open = func(state []byte) (view.Table, error) {
		opened, err := opener(state)
		return hookedTable{opened, s}, err
	}
	var err error
	s.Overlay, err = open(t.Context(), c, d)
	return s, err
}

// quickDisk skips the syncs, for tests in which the power stays on.
type quickDisk struct{ sys.OS }

type quickFile struct{ diskFile }
type diskFile = sys.File

func (quickDisk) Sync(string) error { return nil }
func (quickFile) Sync() error       { return nil }

func (d quickDisk) Create(path string, perm os.FileMode) (sys.File, error) {
	f, err := d.OS.Create(path, perm)
	if isBallast(path) {
		return weightless{quickFile{f}}, err
	}
	return quickFile{f}, err
}

func isBallast(path string) bool { return filepath.Base(path) == ballastName+draftSuffix }

// weightless is a ballast that takes no space. In memory, to reserve it and to free it
// takes a fifth of the time of a recovery.
type weightless struct{ quickFile }

func (weightless) Reserve(int64, int64) error { return nil }

func (d quickDisk) Open(path string) (sys.File, error) {
	f, err := d.OS.Open(path)
	return quickFile{f}, err
}

func start(t testing.TB, c Config) *driver {
	t.Helper()
	s, err := tryOpen(t, c, quickDisk{})
	testutil.Check(t, err)
	t.Cleanup(s.kill)
	return s
}

func sourceIn(dir string) string { return filepath.Join(dir, "t.parquet") }

// kill stops as kill -9 does: nothing is committed, synced or cleaned up.
func (s *driver) kill() {
	if !s.closed {
		s.closed = true
		s.staging.Drop()
		s.shutDown()
	}
}

func (s *driver) commit() Result {
	s.t.Helper()
	result, err := s.Commit(context.Background(), "")
	testutil.Check(s.t, err)
	return result
}

func (s *driver) close() {
	s.t.Helper()
	_, err := s.Close(context.Background())
	testutil.Check(s.t, err)
}

// find looks a path up. The caller forgets the result once.
func (s *driver) find(name string) (Attr, error) {
	if name == "." {
		return s.Stat(view.Root)
	}
	dir, err := s.find(path.Dir(name))
	if err != nil {
		return Attr{}, err
	}
	defer s.Forget(dir.ID, 1)
	return s.Lookup(context.Background(), dir.ID, path.Base(name))
}

func (s *driver) stat(name string) Attr {
	s.t.Helper()
	a, err := s.find(name)
	testutil.Check(s.t, err)
	s.Forget(a.ID, 1)
	return a
}

func (s *driver) do(ops ...edittest.Op) {
	s.t.Helper()
	for _, op := range ops {
		if err := s.apply(op); err != nil {
			s.t.Fatalf("%v: %v", op, err)
		}
	}
}

func (s *driver) writeFile(name, content string) {
	s.t.Helper()
	s.do(edittest.Op{Kind: edittest.Create, Path: name}, edittest.Op{Kind: edittest.Write, Path: name, Data: []byte(content)})
}

func (s *driver) readFile(name string) (string, error) {
	a, err := s.find(name)
	if err != nil {
		return "", err
	}
	defer s.Forget(a.ID, 1)
	data := make([]byte, a.Size+1)
	n, err := s.ReadAt(context.Background(), a.ID, data, 0)
	return string(data[:n]), err
}

func (s *driver) wantFile(name, want string) {
	s.t.Helper()
	if got, err := s.readFile(name); err != nil || got != want {
		s.t.Fatalf("%s holds %.40q (%v), want %.40q", name, got, err, want)
	}
}

func (s *driver) apply(op edittest.Op) error {
	if op.Kind == edittest.WriteHeld {
		return s.WriteAt(s.held[op.Slot], op.Data, op.Off)
	}
	dir, err := s.find(path.Dir(op.Path))
	if err != nil {
		return err
	}
	defer s.Forget(dir.ID, 1)
	name := path.Base(op.Path)
	switch op.Kind {
	case edittest.Create, edittest.Mkdir, edittest.Symlink:
		a, err := s.Create(dir.ID, name, map[edittest.Kind]New{
			edittest.Create:  {Mode: syscall.S_IFREG | 0o600},
			edittest.Mkdir:   {Mode: syscall.S_IFDIR | 0o700},
			edittest.Symlink: {Mode: syscall.S_IFLNK | 0o777, Target: op.Name},
		}[op.Kind])
		s.Forget(a.ID, 1)
		return err
	case edittest.Unlink, edittest.Rmdir:
		return s.Remove(dir.ID, name, op.Kind == edittest.Rmdir)
	case edittest.Rename:
		to, err := s.find(path.Dir(op.Name))
		if err != nil {
			return err
		}
		defer s.Forget(to.ID, 1)
		mode := map[uint]RenameMode{unix.RENAME_NOREPLACE: NoReplace, unix.RENAME_EXCHANGE: Exchange}[op.Flags]
		return s.Rename(dir.ID, name, to.ID, path.Base(op.Name), mode)
	}
	a, err := s.Lookup(context.Background(), dir.ID, name)
	if err != nil {
		return err
	}
	if op.Kind == edittest.Hold {
		s.Forget(s.held[op.Slot], 1)
		s.held[op.Slot] = a.ID
		return nil
	}
	defer s.Forget(a.ID, 1)
	switch {
	case op.Kind == edittest.Link:
		var to Attr
		to, err = s.find(path.Dir(op.Name))
		if err == nil {
			a, err = s.Link(a.ID, to.ID, path.Base(op.Name))
			s.Forget(a.ID, 1)
			s.Forget(to.ID, 1)
		}
	case op.Kind == edittest.Touch:
		_, err = s.SetAttr(a.ID, Change{Mtime: &op.Time})
	case a.Mode&syscall.S_IFMT == syscall.S_IFLNK:
		err = syscall.ELOOP
	case op.Kind == edittest.Write:
		err = s.WriteAt(a.ID, op.Data, op.Off)
	case op.Kind == edittest.Punch:
		err = s.Punch(a.ID, view.Range{Off: op.Off, Size: int64(len(op.Data))})
	case op.Kind == edittest.Truncate:
		_, err = s.SetAttr(a.ID, Change{Size: &op.Off})
	case op.Kind == edittest.Chmod:
		_, err = s.SetAttr(a.ID, Change{Mode: &op.Mode})
	case op.Kind == edittest.SetXattr:
		err = s.SetXattr(a.ID, op.Name, op.Data, XattrSet)
	default:
		err = s.SetXattr(a.ID, op.Name, nil, XattrRemove)
	}
	return err
}

func (s *driver) content(a Attr) []byte {
	s.t.Helper()
	switch a.Mode & syscall.S_IFMT {
	case syscall.S_IFDIR:
		return nil
	case syscall.S_IFLNK:
		target, err := s.Readlink(context.Background(), a.ID)
		testutil.Check(s.t, err)
		return []byte(target)
	}
	// In two reads, so that one starts inside the file.
	data := make([]byte, a.Size+1)
	n, err := s.ReadAt(context.Background(), a.ID, data[:a.Size/3], 0)
	testutil.Check(s.t, err)
	m, err := s.ReadAt(context.Background(), a.ID, data[n:], int64(n))
	testutil.Check(s.t, err)
	var covered int64
	for off := int64(0); off < a.Size; {
		next, err := s.Data(context.Background(), a.ID, off)
		testutil.Check(s.t, err)
		if next.Size == 0 {
			next.Off = a.Size
		}
		if len(bytes.Trim(data[off:next.Off], "\x00")) > 0 {
			s.t.Fatalf("the hole from %d to %d holds data", off, next.Off)
		}
		off, covered = next.Off+next.Size, covered+next.Size
	}
	if a.Holes > int64(bytes.Count(data[:n+m], []byte{0})) {
		s.t.Fatalf("%d of %d bytes are said to be holes, with %d of data", a.Holes, a.Size, covered)
	}
	return data[:n+m]
}

func (s *driver) entries(dir view.ID) (entries []view.Entry) {
	s.t.Helper()
	listing, err := s.List(context.Background(), dir)
	testutil.Check(s.t, err)
	defer listing.Close()
	testutil.Check(s.t, listing.From(context.Background(), 0, func(e view.Entry) bool {
		entries = append(entries, e)
		return true
	}))
	return entries
}

// walk describes the tree, and gives the inode number of each path.
func (s *driver) walk() (edittest.Tree, map[string]uint64) {
	s.t.Helper()
	tree, inos := edittest.Tree{}, map[string]uint64{}
	for slot, id := range s.held {
		a, err := s.Stat(id)
		testutil.Check(s.t, err)
		tree[edittest.Held(slot)] = edittest.Describe(0, time.Now(), s.content(a), nil)
	}
	owners, files := map[uint64]Attr{}, edittest.Inodes{}
	var visit func(name string, a Attr)
	visit = func(name string, a Attr) {
		stored, err := s.Xattrs(context.Background(), a.ID)
		testutil.Check(s.t, err)
		xattrs := map[string]string{}
		for _, x := range stored {
			value, err := s.Xattr(context.Background(), a.ID, x.Name)
			testutil.Check(s.t, err)
			xattrs[x.Name] = string(value)
		}
		if other, taken := owners[a.Ino]; taken && (a.Links < 2 || other.Mode != a.Mode || a.Mode&syscall.S_IFMT == syscall.S_IFDIR) {
			s.t.Fatalf("%q has the inode number of %+v", name, other)
		}
		tree[name], inos[name], owners[a.Ino] = edittest.Describe(a.Mode, a.Mtime, s.content(a), xattrs), a.Ino, a
		if a.Mode&syscall.S_IFMT != syscall.S_IFDIR {
			files.Add(name, a.Ino, a.Links)
			return
		}
		links := uint32(2)
		for _, e := range s.entries(a.ID) {
			child, err := s.Lookup(context.Background(), a.ID, e.Name)
			testutil.Check(s.t, err)
			if child.Ino != e.Ino || child.Mode&syscall.S_IFMT != e.Type {
				s.t.Fatalf("%q is listed as %+v, but is %+v", name, e, child)
			}
			if e.Type == syscall.S_IFDIR {
				links++
			}
			visit(path.Join(name, e.Name), child)
			s.Forget(child.ID, 1)
		}
		if a.Links != 1 && a.Links != links {
			s.t.Fatalf("%q has %d links, want %d", name, a.Links, links)
		}
	}
	visit(".", s.stat("."))
	files.Describe(tree)
	return tree, inos
}

func (s *driver) tree() edittest.Tree {
	s.t.Helper()
	tree, _ := s.walk()
	return tree
}

// newModel returns a real directory like the root of a new table.
func newModel(t testing.TB) *edittest.Dir {
	model := &edittest.Dir{Root: t.TempDir()}
	testutil.Check(t, os.Chmod(model.Root, 0o755))
	t.Cleanup(model.Release)
	return model
}

func treeOf(t testing.TB, model *edittest.Dir) edittest.Tree {
	t.Helper()
	tree, err := model.Tree()
	testutil.Check(t, err)
	return tree
}

// wantOnlySource checks that nothing is left beside a source.
func wantOnlySource(t testing.TB, src string) {
	t.Helper()
	for _, dir := range []string{filepath.Dir(src), src} {
		if hidden, _ := filepath.Glob(filepath.Join(dir, ".*")); len(hidden) > 0 {
			t.Fatalf("left behind: %q", hidden)
		}
	}
}
