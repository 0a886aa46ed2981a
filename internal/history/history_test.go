package history_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// files is one version. A history does not look into its files, so any bytes will do.
type files map[string][]byte

func (f files) equal(other files) bool { return maps.EqualFunc(f, other, bytes.Equal) }

func noise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

type table struct {
	*testing.T
	path string
}

// newTable starts a history of some files.
func newTable(t *testing.T, first files) table {
	tb := table{t, filepath.Join(testutil.Must(filepath.EvalSymlinks(t.TempDir())), "t.parquet")}
	for name, data := range first {
		tb.write(name, data)
	}
	testutil.Check(t, history.Start(t.Context(), tb.path))
	return tb
}

// write does what another program would, at a time that shows however coarse the clock is.
func (t table) write(name string, data []byte) {
	path := filepath.Join(t.path, name)
	when := time.Now().Add(-rand.N(time.Hour))
	testutil.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644), os.Chtimes(path, when, when)))
}

func (t table) store() *store.Store {
	s := store.New(store.Config{})
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (t table) open() (*history.History, error) {
	return publish.OpenHistory(t.Context(), t.store(), t.path)
}

func (t table) commit(disk sys.Disk, put files, c publish.Change) error {
	committer := testutil.Must(publish.NewCommitter(publish.Config{Store: t.store(), Location: t.path, Dir: filepath.Dir(t.path), Disk: disk}))
	base, err := committer.Identify(t.Context())
	if err != nil {
		return err
	}
	drafts := publish.NewDrafts(quickDisk{}, committer, put[""] == nil)
	defer drafts.Close(true)
	for _, name := range slices.Sorted(maps.Keys(put)) {
		out := testutil.Must(drafts.Create())
		testutil.Must(out.Write(put[name]))
		testutil.Check(t, out.Finish(name))
	}
	c.Files, c.InFolder = drafts.Change().Files, drafts.Change().InFolder
	_, err = committer.Publish(t.Context(), base, c)
	return err
}

func (t table) mustCommit(put files) { testutil.Check(t, t.commit(quickDisk{}, put, publish.Change{})) }

func readVersion(h *history.History, number int64) (files, error) {
	snapshot, err := h.Snapshot(number)
	if err != nil {
		return nil, err
	}
	all := files{}
	for _, name := range snapshot.Names() {
		object, err := snapshot.Open(name)
		if err != nil {
			return nil, err
		}
		// An odd length makes reads start inside pieces and extents.
		var content bytes.Buffer
		_, err = io.CopyBuffer(struct{ io.Writer }{&content}, io.NewSectionReader(object, 0, object.Info().Size), make([]byte, 30011))
		if err := errors.Join(err, object.Close()); err != nil {
			return nil, err
		}
		all[name] = content.Bytes()
	}
	return all, nil
}

// expect checks that the history has just these versions, the first of which has a number.
func (t table) expect(first int, versions ...files) {
	t.Helper()
	h := testutil.Must(t.open())
	if got := h.Versions(); len(got) != len(versions) || got[0].Number != int64(first) {
		t.Fatalf("it has the versions %v, and not %d from %d", got, len(versions), first)
	}
	for i, want := range versions {
		if got, err := readVersion(h, int64(first+i)); err != nil || !got.equal(want) {
			t.Fatalf("version %d differs: %v", first+i, err)
		}
	}
	testutil.Check(t, h.Verify(t.Context(), func(err error) { t.Errorf("verify: %v", err) }))
}

func (t table) historyFiles() []string { return testutil.Must(filepath.Glob(t.path + ".history/*")) }

// quickDisk does not sync. After a number of calls, if that is given, its process is dead.
type quickDisk struct {
	sys.OS
	callsLeft *int
	log       *[]string
}

var (
	errKilled = errors.New("killed")
	diskCalls sync.Mutex
)

func (d quickDisk) call(what, path string, do func() error) error {
	diskCalls.Lock()
	defer diskCalls.Unlock()
	if d.log != nil {
		*d.log = append(*d.log, what+" "+filepath.Base(path))
	}
	if d.callsLeft != nil {
		*d.callsLeft--
		if *d.callsLeft < 0 {
			return errKilled
		}
	}
	return do()
}

func nothing() error { return nil }

func (d quickDisk) Sync(path string) error { return d.call("sync", path, nothing) }
func (d quickDisk) Remove(path string) error {
	return d.call("remove", path, func() error { return os.Remove(path) })
}
func (d quickDisk) Rename(from, to string, replace bool) error {
	return d.call("rename", to, func() error { return d.OS.Rename(from, to, replace) })
}
func (d quickDisk) Create(path string, perm os.FileMode) (f sys.File, err error) {
	err = d.call("create", path, func() (err error) {
		f, err = d.OS.Create(path, perm)
		return err
	})
	return quickFile{f, d, path}, err
}

type diskFile = sys.File

type quickFile struct {
	diskFile
	disk quickDisk
	path string
}

func (f quickFile) Sync() error { return f.disk.call("sync", f.path, nothing) }
func (f quickFile) Write(p []byte) (n int, err error) {
	n, _ = f.diskFile.Write(p[:len(p)/2])
	return len(p), f.disk.call("write", f.path, func() error {
		_, err := f.diskFile.Write(p[n:])
		return err
	})
}

// edited inserts, deletes, moves and repeats stretches, and adds zeros.
func edited(r *rand.Rand, data []byte) []byte {
	data = slices.Clone(data)
	for range r.IntN(4) {
		from := r.IntN(len(data) + 1)
		to := min(len(data), from+r.IntN(1<<r.IntN(17)+1))
		switch stretch := slices.Clone(data[from:to]); r.IntN(5) {
		case 0:
			data = slices.Insert(data, from, noise(r.IntN(1<<24), r.IntN(1<<r.IntN(17)+1))...)
		case 1:
			data = slices.Delete(data, from, to)
		case 2:
			data = slices.Delete(data, from, to)
			data = slices.Insert(data, r.IntN(len(data)+1), stretch...)
		case 3:
			data = append(stretch, data...)
		case 4:
			data = slices.Insert(data, from, make([]byte, r.IntN(150<<10))...)
		}
	}
	return append([]byte{}, data[:min(len(data), 400<<10)]...)
}

// randomChange edits, adds, renames and removes shards. It returns the version that results.
func randomChange(r *rand.Rand, now files) (next, put files, c publish.Change) {
	next, put = maps.Clone(now), files{}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		fresh := fmt.Sprintf("%s%d.parquet", []string{"", "data/"}[r.IntN(2)], r.Uint32())
		isShard := strings.HasSuffix(name, ".parquet")
		switch kind := r.IntN(7); {
		case kind < 2 || name == "":
			put[name] = edited(r, now[name])
		case kind == 2 && isShard:
			c.Renamed = append(c.Renamed, publish.Rename{From: name, To: fresh})
			next[fresh] = now[name]
			delete(next, name)
		case kind == 3 && isShard && len(now) < 5:
			put[fresh] = edited(r, now[name])
		case kind == 4 && isShard && len(next) > 2:
			c.Obsolete = append(c.Obsolete, name)
			delete(next, name)
		}
	}
	maps.Copy(next, put)
	return next, put, c
}

func TestEveryKeptVersionReadsBack(t *testing.T) {
	for seed := range testutil.Scale(uint64(6), 300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			versions, first := []files{{"": noise(1, 200<<10)}}, 0
			if seed%2 == 1 {
				versions[0] = files{"a.parquet": noise(1, 100<<10), "data/b.parquet": noise(2, 100), "README.md": noise(3, 500)}
			}
			tb := newTable(t, versions[0])
			for range 25 {
				now := versions[len(versions)-1]
				switch action := r.IntN(10); action {
				case 0:
					drop := r.IntN(len(versions))
					versions, first = versions[drop:], first+drop
					testutil.Check(t, history.DropBefore(t.Context(), tb.path, int64(first)))
				case 1:
					i := r.IntN(len(versions))
					old := testutil.Must(testutil.Must(tb.open()).Snapshot(int64(first + i)))
					if testutil.Must(publish.Revert(t.Context(), tb.path, tb.path, old, "")) {
						versions = append(versions, versions[i])
					} else if !now.equal(versions[i]) {
						t.Fatal("a revert did nothing")
					}
				default:
					next, put, c := randomChange(r, now)
					disk := quickDisk{}
					if action < 6 {
						disk.callsLeft = new(r.IntN(40))
					}
					err := tb.commit(disk, put, c)
					if err != nil && disk.callsLeft == nil {
						t.Fatal(err)
					}
					// A commit that was killed, or that changed nothing, may have left a version or not.
					if mayLack := disk.callsLeft != nil || next.equal(now); !mayLack || len(testutil.Must(tb.open()).Versions()) > len(versions) {
						versions = append(versions, next)
					}
				}
				tb.expect(first, versions...)
			}
			testutil.Check(t, history.DropBefore(t.Context(), tb.path, int64(first+len(versions)-1)))
			if left := tb.historyFiles(); len(left) > 2+len(versions[len(versions)-1]) {
				t.Errorf("the newest version alone needs %q", left)
			}
		})
	}
}

func TestAVersionIsDurableBeforeTheTableIsReplaced(t *testing.T) {
	tb, calls := newTable(t, files{"": noise(1, 1000)}), new([]string)
	testutil.Check(t, tb.commit(quickDisk{log: calls}, files{"": noise(2, 1000)}, publish.Change{}))
	before := (*calls)[:slices.Index(*calls, "rename t.parquet")]
	for i, call := range before {
		if name, isCreate := strings.CutPrefix(call, "create "); isCreate && !slices.Contains(before[i:], "sync "+name) {
			t.Errorf("%s is not synced", name)
		}
	}
	if !slices.Contains(before, "sync 0.old") || !slices.Contains(before, "sync pending.index") || before[len(before)-1] != "sync t.parquet.history" {
		t.Errorf("before the table is replaced come %q", before)
	}
}

func TestAVersionCostsItsEdit(t *testing.T) {
	old := noise(1, 2<<20)
	now := slices.Concat([]byte("start"), old[:500_000], old[500_100:1_500_000], noise(2, 3000), old[1_501_000:])
	tb := newTable(t, files{"a.parquet": old})
	testutil.Check(t, tb.commit(quickDisk{}, files{"b.parquet": now}, publish.Change{Obsolete: []string{"a.parquet"}}))
	tb.mustCommit(files{"b.parquet": old})
	tb.expect(0, files{"a.parquet": old}, files{"b.parquet": now}, files{"b.parquet": old})
	// The first piece of a file that has no namesake is kept whole.
	if v := testutil.Must(tb.open()).Versions(); v[0].Kept > 1100+64<<10 || v[1].Kept > 3005 {
		t.Errorf("the versions are %+v", v)
	}
}

func threeVersions(t *testing.T) (table, []files) {
	first := noise(1, 60<<10)
	versions := []files{
		{"a.parquet": first, "README.md": []byte("one")},
		{"a.parquet": slices.Concat(first[:30_000], []byte("two"), first[30_040:]), "README.md": []byte("two")},
		{"a.parquet": slices.Concat(first[20:30_000], []byte("three"), first[30_040:]), "README.md": []byte("three")},
	}
	tb := newTable(t, versions[0])
	tb.mustCommit(versions[1])
	tb.mustCommit(versions[2])
	return tb, versions
}

func TestAFlippedBitGivesAnErrorAndNoWrongByte(t *testing.T) {
	tb, versions := threeVersions(t)
	for _, path := range append(tb.historyFiles(), filepath.Join(tb.path, "a.parquet")) {
		sound, info := testutil.Must(os.ReadFile(path)), testutil.Must(os.Stat(path))
		replace := func(data []byte) {
			testutil.Check(t, errors.Join(os.WriteFile(path, data, 0o644), os.Chtimes(path, info.ModTime(), info.ModTime())))
		}
		for at := 0; at < len(sound); at += 1 + len(sound)/500*20 {
			damaged := slices.Clone(sound)
			damaged[at] ^= 1 << (at % 8)
			replace(damaged)
			h, err := tb.open()
			if err == nil {
				for i, want := range versions {
					if got, err := readVersion(h, int64(i)); err == nil && !got.equal(want) {
						t.Fatalf("%s, byte %d: version %d has wrong bytes", path, at, i)
					}
				}
				testutil.Check(t, h.Verify(t.Context(), func(found error) { err = found }))
			}
			if !errors.Is(err, corrupt.Err) {
				t.Fatalf("%s, byte %d: the damage gave %v", path, at, err)
			}
		}
		replace(sound)
	}
}

func TestAnotherProgramCostsOnlyTheVersionsThatNeededItsBytes(t *testing.T) {
	tb, versions := threeVersions(t)
	// A copy has other times, and a card that is edited by hand has been kept whole.
	tb.write("a.parquet", versions[2]["a.parquet"])
	tb.expect(0, versions...)
	tb.write("README.md", []byte("by hand"))
	versions = append(versions, files{"a.parquet": versions[2]["a.parquet"], "README.md": []byte("by hand")})
	tb.expect(0, versions...)

	for _, seed := range []int{2, 3} {
		versions = append(versions, files{"a.parquet": noise(seed, 50<<10), "README.md": []byte("by hand")})
		tb.mustCommit(files{"a.parquet": noise(seed, 50<<10)})
	}
	tb.write("a.parquet", noise(4, 50<<10))
	for range 2 { // before and after a commit has written that down
		h := testutil.Must(tb.open())
		for i, want := range versions[:5] {
			if got, err := readVersion(h, int64(i)); err != nil || !got.equal(want) {
				t.Errorf("version %d differs: %v", i, err)
			}
		}
		_, readErr := readVersion(h, 5)
		var verifyErr error
		testutil.Check(t, h.Verify(t.Context(), func(err error) { verifyErr = err }))
		for _, err := range []error{readErr, testutil.Must(h.Snapshot(5)).CheckWhole(), verifyErr} {
			if !strings.Contains(fmt.Sprint(err), "version 5") || !strings.Contains(err.Error(), "another program") {
				t.Errorf("the lost version gave %v", err)
			}
		}
		tb.mustCommit(files{"README.md": noise(len(h.Versions()), 9)})
	}
}

func TestAVersionStaysReadableWhileTheTableMovesOn(t *testing.T) {
	tb, versions := threeVersions(t)
	s := tb.store()
	testutil.Must(testutil.Must(history.Open(t.Context(), s, tb.path)).Snapshot(0)).Show()
	object := testutil.Must(testutil.Must(s.List(tb.path))[0].Open())
	tb.mustCommit(files{"a.parquet": noise(5, 100), "new.parquet": noise(6, 100)})
	if got, err := io.ReadAll(io.NewSectionReader(object, 0, 1<<20)); err != nil || !bytes.Equal(got, versions[0]["a.parquet"]) {
		t.Errorf("the version differs: %v", err)
	}
	if _, err := s.Open(filepath.Join(tb.path, "new.parquet")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a later file gives %v", err)
	}
}

func TestAHistoryIsAsPrivateAsItsTable(t *testing.T) {
	tb := newTable(t, files{"": noise(1, 100)})
	testutil.Check(t, os.Chmod(tb.path, 0o600))
	tb.mustCommit(files{"": noise(2, 100)})
	for _, path := range tb.historyFiles() {
		if info := testutil.Must(os.Stat(path)); info.Size() > 0 && info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestAFoldersHistoryFollowsATableInIt(t *testing.T) {
	folder := newTable(t, files{"a.parquet": noise(1, 100), "b.parquet": noise(2, 100)})
	inner := table{t, filepath.Join(folder.path, "a.parquet")}
	testutil.Check(t, history.Start(t.Context(), inner.path))
	inner.mustCommit(files{"": noise(3, 100)})
	folder.mustCommit(files{"a.parquet": noise(4, 100)})
	inner.expect(0, files{"": noise(1, 100)}, files{"": noise(3, 100)}, files{"": noise(4, 100)})
	with := func(seed int) files { return files{"a.parquet": noise(seed, 100), "b.parquet": noise(2, 100)} }
	folder.expect(0, with(1), with(3), with(4))
}

func TestHalfACommitIsNeverTakenForAVersion(t *testing.T) {
	first := files{"a.parquet": noise(1, 100), "b.parquet": noise(2, 100), "c.parquet": noise(3, 100)}
	second := files{"a.parquet": noise(4, 100), "b.parquet": noise(5, 100), "c.parquet": noise(3, 100)}
	for calls := 0; ; calls++ {
		tb := newTable(t, first)
		if tb.commit(quickDisk{callsLeft: new(calls)}, files{"a.parquet": second["a.parquet"], "b.parquet": second["b.parquet"]}, publish.Change{}) == nil {
			return
		}
		// The commit does not touch the shard that is named.
		h := testutil.Must(publish.OpenHistory(t.Context(), tb.store(), filepath.Join(tb.path, "c.parquet")))
		tb.expect(0, []files{first, second}[:len(h.Versions())]...)
	}
}

func TestAnotherProgramsFolderIsLeftAlone(t *testing.T) {
	tb := table{t, filepath.Join(t.TempDir(), "t.parquet")}
	table{t, tb.path + ".history"}.write("notes.txt", nil)
	tb.mustCommit(files{"": noise(1, 100)})
	if err := history.Start(t.Context(), tb.path); err == nil || len(tb.historyFiles()) != 1 {
		t.Errorf("Start gave %v, and left %q", err, tb.historyFiles())
	}
}
