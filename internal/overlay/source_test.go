package overlay

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

// replaceWithStranger puts in place another table, which holds one file.
func replaceWithStranger(t *testing.T, source, name string) []byte {
	other, c := startPlain(t)
	other.writeFile(name, "theirs")
	other.close()
	testutil.Check(t, os.Rename(c.Source, source))
	theirs, err := os.ReadFile(source)
	testutil.Check(t, err)
	return theirs
}

func TestStrangersVersionIsKept(t *testing.T) {
	s, c := startPlain(t)
	s.writeFile("ours", "ours")
	theirs := replaceWithStranger(t, c.Source, "theirs")
	_, err := s.Close(t.Context())
	testutil.WantError(t, err, "someone else", s.unmergedPath(), "option Reapply")
	_, err = Open(t.Context(), c)
	if now, _ := os.ReadFile(c.Source); !errors.Is(err, ErrConflict) || !bytes.Equal(now, theirs) {
		t.Fatalf("a second attempt gave %v, and left %q", err, now)
	}
	unmerged := start(t, plain.config(t, s.unmergedPath()))
	unmerged.wantFile("ours", "ours")
	unmerged.close()

	c.Reapply = true
	start(t, c).close()
	wantOnlySource(t, c.Source)
	s = start(t, c)
	s.wantFile("ours", "ours")
	s.wantFile("theirs", "theirs")
}

func TestReapplyNeverMixesTwoVersionsOfAFile(t *testing.T) {
	s, c := startPlain(t)
	s.writeFile("f", "first")
	s.commit()
	s.do(edittest.Op{Kind: edittest.Write, Path: "f", Off: 1, Data: []byte("I")})
	s.kill()
	testutil.Check(t, os.Rename(c.Source, c.Source+".old"))
	replaceWithStranger(t, c.Source, "f")
	c.Reapply = true
	_, err := Open(t.Context(), c)
	testutil.WantError(t, err, "cannot be applied", "put the old version back")
	testutil.Check(t, os.Rename(c.Source+".old", c.Source))
	start(t, c).wantFile("f", "fIrst")
}

func TestAnyChangeToTheSourceIsAConflict(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"written in place": func(path string) error { return os.Truncate(path, 10) },
		"touched":          func(path string) error { return os.Chtimes(path, time.Time{}, time.Unix(1, 0)) },
		"removed":          os.Remove,
	} {
		for _, f := range []flavor{plain, sharded} {
			source := sourceIn(t.TempDir())
			s := start(t, f.config(t, source))
			s.writeFile("f", "ours")
			if shards, _ := filepath.Glob(filepath.Join(source, "*")); len(shards) > 0 {
				source = shards[0]
			}
			s.duringWrite = func() { testutil.Check(t, change(source)) }
			if _, err := s.Commit(t.Context(), ""); !errors.Is(err, ErrConflict) {
				t.Errorf("%s, %s: got %v, want a conflict", f.name, name, err)
			}
			s.wantFile("f", "ours")
		}
	}
}

func TestCopyOfSourceAndStagingRecovers(t *testing.T) {
	for _, f := range fakes {
		dir, copied := t.TempDir(), t.TempDir()
		s := start(t, f.config(t, sourceIn(dir)))
		s.writeFile("f", "waiting")
		s.kill()
		testutil.Check(t, os.CopyFS(copied, os.DirFS(dir)))
		if waiting, err := Await(sourceIn(copied), ""); !waiting || err != nil {
			t.Errorf("%s: waiting is %v (%v)", f.name, waiting, err)
		}
		start(t, f.config(t, sourceIn(copied))).close()
		wantOnlySource(t, sourceIn(copied))
		start(t, f.config(t, sourceIn(copied))).wantFile("f", "waiting")
	}
}

func TestCommitKeepsModeOwnerAndLink(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link.parquet")
	testutil.Check(t, os.Symlink("t.parquet", link))
	s := start(t, plain.config(t, link))
	testutil.Check(t, os.Chmod(link, 0o604))
	uid := os.Geteuid()
	if uid == 0 {
		uid = 1234
		testutil.Check(t, os.Chown(link, uid, -1))
	}
	s.writeFile("f", "x")
	s.close()
	info, err := os.Lstat(sourceIn(dir))
	testutil.Check(t, err)
	if target, _ := os.Readlink(link); target != "t.parquet" || info.Mode() != 0o604 || int(info.Sys().(*syscall.Stat_t).Uid) != uid {
		t.Errorf("the link leads to %q, whose mode is %v and status %+v", target, info.Mode(), info.Sys())
	}
}

func TestMissingSourceIsCreatedOnlyIfAsked(t *testing.T) {
	c := plain.config(t, sourceIn(t.TempDir()))
	c.Create = false
	if _, err := Open(t.Context(), c); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	wantOnlySource(t, c.Source)
	c = plain.config(t, sourceIn(filepath.Join(t.TempDir(), "missing")))
	_, err := Open(t.Context(), c)
	testutil.WantError(t, err, c.Source, "create its folder")
}

func TestMovedStagingIsFoundAgain(t *testing.T) {
	c := plain.config(t, sourceIn(t.TempDir()))
	elsewhere := filepath.Join(t.TempDir(), "staging")
	c.Staging = elsewhere
	s := start(t, c)
	s.writeFile("f", "far")
	s.kill()
	if beside, _ := generations(s.staging.Home); len(beside) > 0 {
		t.Error("the journal is beside the source")
	}
	c.Staging = ""
	testutil.Check(t, os.Rename(elsewhere, elsewhere+".unplugged"))
	_, err := Open(t.Context(), c)
	testutil.WantError(t, err, elsewhere, "missing")
	testutil.Check(t, os.Rename(elsewhere+".unplugged", elsewhere))
	s = start(t, c)
	s.wantFile("f", "far")
	s.close()
	wantOnlySource(t, c.Source)
	testutil.Check(t, os.Remove(elsewhere))
}

func TestWritersTakeTurns(t *testing.T) {
	c := plain.config(t, sourceIn(t.TempDir()))
	var inside atomic.Int32
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 10 {
				o, err := open(t.Context(), c, quickDisk{})
				if err != nil {
					t.Error(err)
					return
				}
				if inside.Add(1) > 1 {
					t.Error("two writers hold the lock")
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				if _, err := o.Close(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	wantOnlySource(t, c.Source)
}

func TestOnlyALiveMountIsNotWaitedFor(t *testing.T) {
	s, c := startPlain(t)
	s.writeFile("f", "x")
	// Any listed mount stands in for the overlay's own.
	var proc unix.Stat_t
	testutil.Check(t, unix.Stat("/proc", &proc))
	device := fmt.Sprintf("%d:%d", unix.Major(proc.Dev), unix.Minor(proc.Dev))
	testutil.Check(t, s.Mounted(device, "/proc"))
	if waiting, err := Await(c.Source, ""); waiting || err != nil {
		t.Errorf("under a live mount, waiting is %v (%v)", waiting, err)
	}
	if _, err := Open(t.Context(), c); !errors.Is(err, publish.ErrLocked) {
		t.Errorf("a second writer got %v", err)
	}

	// As just after umount, of which the writer has yet to hear.
	testutil.Check(t, s.Mounted(device, t.TempDir()))
	var closing atomic.Bool
	closed := make(chan error)
	time.AfterFunc(50*time.Millisecond, func() {
		closing.Store(true)
		_, err := s.Close(t.Context())
		closed <- err
	})
	if waiting, err := Await(c.Source, ""); waiting || err != nil || !closing.Load() {
		t.Errorf("Await returned early, or waiting is %v (%v)", waiting, err)
	}
	testutil.Check(t, <-closed)
}

func TestAnEditThatDoesNotFitCanBeGivenUpAlone(t *testing.T) {
	type op = edittest.Op
	remove := func(at string) op { return op{Kind: edittest.Unlink, Path: at} }
	move := func(from, to string) op { return op{Kind: edittest.Rename, Path: from, Name: to} }
	removesA := func(s *driver) { s.do(remove("a")) }
	removesDir := func(s *driver) { s.do(remove("d/f"), op{Kind: edittest.Rmdir, Path: "d"}) }
	addsQ := func(s *driver) { s.writeFile("q", "theirs") }
	for name, c := range map[string]struct {
		ours, theirs func(*driver)
		path, why    string
	}{
		"rewritten":            {func(s *driver) { rewrite(s, "a", "ours") }, removesA, "a", isGone},
		"removed":              {removesA, removesA, "a", isGone},
		"moved over another":   {func(s *driver) { s.do(move("a", "b")) }, removesA, "a", isGone},
		"saved over":           {func(s *driver) { s.writeFile("tmp", "ours"); s.do(move("tmp", "a")) }, removesA, "a", isGone},
		"in a directory":       {func(s *driver) { rewrite(s, "d/f", "ours") }, removesDir, "d/f", isGone},
		"added to a directory": {func(s *driver) { s.writeFile("d/new", "ours") }, removesDir, "d", isGone},
		"a moved directory":    {func(s *driver) { s.do(move("d", "e")) }, removesDir, "d", isGone},
		"created":              {func(s *driver) { s.writeFile("q", "ours") }, addsQ, "q", isTaken},
		"moved to":             {func(s *driver) { s.do(move("a", "q")) }, addsQ, "q", isTaken},
		"a removed directory":  {removesDir, func(s *driver) { s.writeFile("d/new", "theirs") }, "d", isRefilled},
		"written in part":      {func(s *driver) { s.do(op{Kind: edittest.Write, Path: "a", Data: []byte("A")}) }, addsQ, "a", isPartlyWritten},
	} {
		t.Run(name, func(t *testing.T) {
			fill := func(s *driver) {
				s.do(op{Kind: edittest.Mkdir, Path: "d", Mode: 0o755})
				for _, at := range []string{"a", "b", "d/f"} {
					s.writeFile(at, "first")
				}
				s.commit()
			}
			other, otherConfig := startPlain(t)
			fill(other)
			c.theirs(other)
			want := contentsOf(other)
			want["fits"] = "ours"
			other.close()

			s, config := startPlain(t)
			fill(s)
			wantOnOld := contentsOf(s)
			wantOnOld["fits"] = "ours"
			c.ours(s)
			s.writeFile("fits", "ours")
			s.kill()
			testutil.Check(t, os.Rename(config.Source, config.Source+".old"))
			testutil.Check(t, os.Rename(otherConfig.Source, config.Source))

			reapply, inspect := config, config
			reapply.Reapply, inspect.Inspect = true, true
			_, err := Open(t.Context(), reapply)
			testutil.WantError(t, err, "because "+c.path+" "+c.why, "parquetfs discard "+config.Source+" "+c.path)
			s = start(t, inspect)
			if set := testutil.Must(s.Status(t.Context())); len(set.Problems) != 1 || set.Problems[0].Path != c.path {
				t.Errorf("the problems are %v", set.Problems)
			}
			_, err = s.Discard(t.Context(), []string{"fits"})
			testutil.WantError(t, err, "nothing was discarded")
			testutil.Must(s.Discard(t.Context(), []string{c.path}))
			testutil.Check(t, s.Leave())

			// The journal still belongs to the old version.
			testutil.Check(t, os.Rename(config.Source, otherConfig.Source))
			testutil.Check(t, os.Rename(config.Source+".old", config.Source))
			wantContents(t, start(t, config), wantOnOld).kill()
			testutil.Check(t, os.Rename(otherConfig.Source, config.Source))

			// It takes further edits to the very name, and crashes, before the commit.
			s = wantContents(t, start(t, reapply), want)
			if want[c.path] != "/" && c.path != "d/f" {
				rewrite(s, c.path, "later")
				want[c.path] = "later"
			}
			s.kill()
			wantContents(t, start(t, config), want).close()
			wantOnlySource(t, config.Source)
			wantContents(t, start(t, config), want)
		})
	}
}

func rewrite(s *driver, at, content string) {
	if _, err := s.find(at); err != nil {
		s.do(edittest.Op{Kind: edittest.Create, Path: at})
	}
	s.do(edittest.Op{Kind: edittest.Truncate, Path: at}, edittest.Op{Kind: edittest.Write, Path: at, Data: []byte(content)})
}

// contentsOf has each file's bytes by its path, and "/" for a directory.
func contentsOf(s *driver) map[string]string {
	contents := map[string]string{}
	for at := range s.tree() {
		contents[at] = "/"
		if s.stat(at).Mode&syscall.S_IFMT == syscall.S_IFREG {
			contents[at] = testutil.Must(s.readFile(at))
		}
	}
	return contents
}

func wantContents(t *testing.T, s *driver, want map[string]string) *driver {
	t.Helper()
	if got := contentsOf(s); !maps.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	return s
}
