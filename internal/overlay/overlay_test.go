package overlay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func startPlain(t *testing.T) (*driver, Config) {
	c := plain.config(t, sourceIn(t.TempDir()))
	return start(t, c), c
}

func wantErrno(t *testing.T, what string, err error, want syscall.Errno) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s gave %v, want %v", what, err, want)
	}
}

func TestCommitWithoutEditsTouchesNothing(t *testing.T) {
	s, c := startPlain(t)
	before, err := os.Stat(c.Source)
	testutil.Check(t, err)
	s.tree()
	if s.commit().Changed {
		t.Error("a commit without edits reports a change")
	}
	s.close()
	if after, err := os.Stat(c.Source); err != nil || sys.StampOf(after) != sys.StampOf(before) {
		t.Errorf("the source was touched (%v)", err)
	}
	wantOnlySource(t, c.Source)
}

func TestMetadataEditsStageNoContent(t *testing.T) {
	s, _ := startPlain(t)
	s.writeFile("big", strings.Repeat("x", 1<<20))
	s.commit()
	s.do(edittest.Op{Kind: edittest.Chmod, Path: "big", Mode: 0o400}, edittest.Op{Kind: edittest.Rename, Path: "big", Name: "moved"},
		edittest.Op{Kind: edittest.Write, Path: "moved", Off: 5000, Data: []byte("y")})
	if size := s.journal.size(); size > 1024 {
		t.Errorf("the journal holds %d bytes", size)
	}
}

func TestInodeNumbersHoldWhileKnownAndStayUnique(t *testing.T) {
	s, c := startPlain(t)
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "dir"})
	s.writeFile("dir/file", "same")
	s.close()
	s = start(t, c)
	s.stat("dir/file")
	if len(s.nodes) != 1 {
		t.Errorf("%d nodes stay in memory after being forgotten", len(s.nodes)-1)
	}
	moved, err := s.find("dir/file")
	testutil.Check(t, err)
	s.do(edittest.Op{Kind: edittest.Rename, Path: "dir", Name: "other"}, edittest.Op{Kind: edittest.Mkdir, Path: "dir"})
	s.writeFile("dir/file", "same")
	s.commit()
	if got := s.stat("other/file").Ino; got != moved.Ino || s.stat("dir/file").Ino == got {
		t.Errorf("the moved file has inode %d, had %d; its successor has %d", got, moved.Ino, s.stat("dir/file").Ino)
	}
	s.walk() // checks the listings
}

func TestEveryChangeAdvancesCtime(t *testing.T) {
	s, _ := startPlain(t)
	s.writeFile("f", "x")
	known, err := s.find("f")
	testutil.Check(t, err)
	last := known.Ctime
	for _, kind := range []edittest.Kind{edittest.Write, edittest.Truncate, edittest.Chmod, edittest.Touch, edittest.SetXattr, edittest.RemoveXattr} {
		s.do(edittest.Op{Kind: kind, Path: "f", Name: "user.a", Data: []byte("y"), Time: time.Unix(5, 6)})
		s.commit()
		if ctime := s.stat("f").Ctime; ctime.After(last) {
			last = ctime
		} else {
			t.Errorf("%s left ctime at %v", kind, ctime)
		}
	}
}

func TestListingPositionsOutliveCommits(t *testing.T) {
	s, _ := startPlain(t)
	for _, name := range []string{"b", "d", "f"} {
		s.writeFile(name, name)
	}
	s.commit()
	s.writeFile("c", "c")
	s.writeFile("e", "e")
	want := s.entries(view.Root)
	listing, err := s.List(t.Context(), view.Root)
	testutil.Check(t, err)
	defer listing.Close()
	s.writeFile("a", "a")
	s.commit()
	for i, e := range want {
		var rest []view.Entry
		testutil.Check(t, listing.From(t.Context(), e.Next, func(e view.Entry) bool { rest = append(rest, e); return true }))
		if len(want) != 5 || !slices.Equal(rest, want[i+1:]) {
			t.Errorf("after %q come %v, want %v", e.Name, rest, want[i+1:])
		}
	}
}

// pickyTable refuses what a table of another writer might.
type pickyTable struct{ view.Table }

func (pickyTable) MaxFileSize() int64                         { return 100 }
func (pickyTable) CanMove(context.Context, view.ID, int) bool { return false }

func (pickyTable) Allow(ctx context.Context, p view.Proposal) error {
	if strings.HasSuffix(p.Path, "no/file") || p.Action == view.SetXattr {
		return fmt.Errorf("no column for it: %w", syscall.ENOTSUP)
	}
	return nil
}

func TestRefusalsComeAtOnce(t *testing.T) {
	c := plain.config(t, sourceIn(t.TempDir()))
	opener := c.Open
	c.Open = func(state []byte) (view.Table, error) {
		table, err := opener(state)
		return pickyTable{table}, err
	}
	s := start(t, c)
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "dir"})
	s.writeFile("dir/file", strings.Repeat("x", 100))
	s.commit()
	before := s.tree()
	for want, ops := range map[syscall.Errno][]edittest.Op{
		syscall.EFBIG: {
			{Kind: edittest.Write, Path: "dir/file", Off: 100, Data: []byte("x")},
			{Kind: edittest.Write, Path: "dir/file", Off: 1<<63 - 1, Data: []byte("x")},
			{Kind: edittest.Truncate, Path: "dir/file", Off: 101},
		},
		syscall.ENOTSUP:      {{Kind: edittest.Rename, Path: "dir", Name: "no"}, {Kind: edittest.SetXattr, Path: "dir", Name: "user.a"}},
		syscall.ENAMETOOLONG: {{Kind: edittest.Create, Path: strings.Repeat("n", 256)}, {Kind: edittest.Symlink, Path: "l", Name: strings.Repeat("n", 4096)}},
		syscall.E2BIG:        {{Kind: edittest.SetXattr, Path: "dir", Name: "user.a", Data: make([]byte, maxXattrValue+1)}},
	} {
		for _, op := range ops {
			wantErrno(t, op.String(), s.apply(op), want)
		}
	}
	_, err := s.Create(view.Root, "fifo", New{Mode: syscall.S_IFIFO})
	wantErrno(t, "mkfifo", err, syscall.EPERM)
	if diff := s.tree().Diff(before); diff != "" || s.commit().Changed {
		t.Errorf("refusals changed the tree:\n%s", diff)
	}
}

func TestWhateverIsAcceptedCommits(t *testing.T) {
	c := parquets[0].config(t, sourceIn(t.TempDir()))
	s := start(t, c)
	dir, deepest := view.Root, "."
	for depth := range view.MaxDepth {
		name := "d"
		if depth >= view.MaxDepth-40 {
			name = strings.Repeat("\xff", view.MaxName)
		}
		a, err := s.Create(dir, name, New{Mode: syscall.S_IFDIR | 0o700})
		testutil.Check(t, err)
		dir, deepest = a.ID, deepest+"/"+name
	}
	_, err := s.Create(dir, "d", New{Mode: syscall.S_IFREG})
	wantErrno(t, "a create past the depth", err, syscall.ENAMETOOLONG)
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "top"})
	wantErrno(t, "a move past the depth", s.apply(edittest.Op{Kind: edittest.Rename, Path: "d", Name: "top/d"}), syscall.ENAMETOOLONG)
	for i, want := range []error{nil, nil, nil, syscall.ENOSPC} {
		if err := s.SetXattr(dir, fmt.Sprint("user.\xff", i), make([]byte, maxXattrValue), XattrCreate); !errors.Is(err, want) {
			t.Errorf("attribute %d gave %v, want %v", i, err, want)
		}
	}
	s.do(edittest.Op{Kind: edittest.Touch, Path: "top", Time: time.Unix(1<<60, 0)}, edittest.Op{Kind: edittest.Touch, Path: "d", Time: time.Unix(-1<<60, 0)})
	s.close()

	s = start(t, c)
	a, err := s.find(deepest)
	testutil.Check(t, err)
	if xattrs, err := s.Xattrs(t.Context(), a.ID); err != nil || len(xattrs) != 3 || xattrs[0].Name != "user.\xff0" {
		t.Errorf("the deepest entry has %d attributes (%v)", len(xattrs), err)
	}
	if late, early := s.stat("top").Mtime.UTC(), s.stat("d").Mtime.UTC(); late.Year() != 9999 || early.Year() != 1 {
		t.Errorf("the times are %v and %v", late, early)
	}
}

func TestSetgidDirectory(t *testing.T) {
	s, _ := startPlain(t)
	dir, err := s.Create(view.Root, "d", New{Mode: syscall.S_IFDIR | 0o2770, GID: 7})
	testutil.Check(t, err)
	for kind, want := range map[uint32]uint32{syscall.S_IFDIR: 0o2700, syscall.S_IFREG: 0o700} {
		a, err := s.Create(dir.ID, fmt.Sprint(kind), New{Mode: kind | 0o700, GID: 8})
		if err != nil || a.GID != 7 || a.Mode != kind|want {
			t.Errorf("got group %d and mode %o (%v), want 7 and %o", a.GID, a.Mode, err, kind|want)
		}
	}
}

func TestOverwritesDoNotGrowTheJournal(t *testing.T) {
	s, c := startPlain(t)
	s.slack, s.compactAt = 1<<20, 1<<20
	s.writeFile("f", "")
	want := make([]byte, 256<<10)
	for i := range 2000 {
		off := i * 7919 % (len(want) - 10_000)
		data := bytes.Repeat([]byte{byte(i)}, 10_000)
		copy(want[off:], data)
		s.do(edittest.Op{Kind: edittest.Write, Path: "f", Off: int64(off), Data: data})
		if size := s.journal.size(); size > 3<<20 {
			t.Fatalf("after %d writes the journal holds %d bytes", i, size)
		}
	}
	size := s.stat("f").Size
	s.kill()
	s = start(t, c)
	s.wantFile("f", string(want[:size]))
	s.commit()
	if left, err := generations(s.staging.dir); len(left) > 0 || err != nil {
		t.Errorf("segments %v are left after a commit (%v)", left, err)
	}
}

func TestExtentsAcrossStripes(t *testing.T) {
	s, _ := startPlain(t)
	s.writeFile("f", "")
	want := make([]byte, stripe+100)
	for i, off := range []int{stripe - 50, stripe - 10, stripe} {
		data := bytes.Repeat([]byte{byte(i + 1)}, 150-50*i)
		copy(want[off:], data)
		s.do(edittest.Op{Kind: edittest.Write, Path: "f", Off: int64(off), Data: data})
	}
	s.wantFile("f", string(want))
	s.do(edittest.Op{Kind: edittest.Truncate, Path: "f", Off: stripe - 5}, edittest.Op{Kind: edittest.Truncate, Path: "f", Off: stripe + 100})
	clear(want[stripe-5:])
	s.wantFile("f", string(want))
}

func TestEditsAndReadsGoOnDuringCommits(t *testing.T) {
	s, c := startPlain(t)
	s.slack, s.compactAt = 64<<10, 64<<10
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for i := range 150 {
				name, content := fmt.Sprint(w), strings.Repeat(fmt.Sprint(i), 2000)
				for _, op := range []edittest.Op{
					{Kind: edittest.Create, Path: name + ".tmp"},
					{Kind: edittest.Write, Path: name + ".tmp", Data: []byte(content)},
					{Kind: edittest.Rename, Path: name + ".tmp", Name: name},
				} {
					if err := errors.Join(s.apply(op), s.Sync()); err != nil {
						t.Error(err)
					}
				}
				if got, err := s.readFile(name); got != content {
					t.Errorf("round %d read %.20q (%v)", i, got, err)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(time.Millisecond):
			s.commit()
		}
	}
	want := s.tree()
	s.kill()
	if diff := start(t, c).tree().Diff(want); diff != "" {
		t.Error(diff)
	}
}

func TestNothingIsCommittedAfterAPanic(t *testing.T) {
	s, c := startPlain(t)
	s.writeFile("f", "kept")
	func() {
		defer func() { _ = recover() }()
		_ = s.locked(func() error {
			s.nodes[view.Root].children["f"].staged = extents{}
			panic("half way")
		})
	}()
	_, err := s.Close(t.Context())
	testutil.WantError(t, err, "bug")
	start(t, c).wantFile("f", "kept")
}

func TestStagingIsPrivateAndEncrypted(t *testing.T) {
	dir := t.TempDir()
	s := start(t, encrypted.config(t, sourceIn(dir)))
	s.writeFile("classified-name", strings.Repeat("classified content", 100))
	s.do(edittest.Op{Kind: edittest.SetXattr, Path: "classified-name", Name: "user.classified", Data: []byte("classified")})
	files := 0
	testutil.Check(t, filepath.Walk(s.staging.Home, func(path string, info fs.FileInfo, err error) error {
		data, _ := os.ReadFile(path)
		files++
		if info.Mode().Perm()&0o077 != 0 || bytes.Contains(data, []byte("classified")) || bytes.Contains(data, []byte("state")) {
			t.Errorf("%s has mode %v and holds %.80q", path, info.Mode(), data)
		}
		return err
	}))
	if files != 4 {
		t.Errorf("found %d entries, want the directory, its lock, its head and a segment", files)
	}
	s.kill()
	for secret, want := range map[string]string{"": "option KeyFile", "another": "another key"} {
		c := plain.config(t, sourceIn(dir))
		if secret != "" {
			c.Secret = []byte(secret)
		}
		_, err := Open(t.Context(), c)
		testutil.WantError(t, err, want)
	}
	start(t, encrypted.config(t, sourceIn(dir))).stat("classified-name")
}
