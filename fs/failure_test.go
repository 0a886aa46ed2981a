package fs_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/fs"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

// The daemon is killed at a random moment among edits and commits. While the
// machine stays up, every edit that returned must come back, synced or not.
func TestKill(t *testing.T) {
	reading, encrypting := keyFlags(t)
	kills := testutil.Repeats(3, 50)
	for seed, c := range []struct{ read, write []string }{
		{}, {write: []string{"--format", "file", "--page-size", "16K"}}, {reading, encrypting}, {write: []string{"--shard-size", "128K"}},
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			flags := append([]string{"--commit-after", "1ms"}, c.write...)
			cli, m := mountNew(t, flags...)
			for round := range kills {
				cli.Shell("rm -rf model; cp -a mnt model")
				before, op, after := killDuringEdits(t, r, m, &edittest.Dir{Root: cli.Path("model")})
				m.Unmount()
				// A folder is whole only once recovery has finished its renames.
				if !slices.Contains(c.write, "--shard-size") {
					cli.Must(append([]string{"verify", "t.parquet"}, c.read...)...)
				}
				if round%2 == 0 {
					cli.Must(append([]string{"commit", "t.parquet"}, c.read...)...)
					wantNoStaging(t, cli.Dir)
				}
				m = mountAgain(cli, flags...)
				got := treeOf(t, &edittest.Dir{Root: m.Dir})
				if op.Kind == edittest.Write {
					// The kernel may have sent part of it.
					before[op.Path] = got[op.Path]
				}
				if diff := got.Diff(before); diff != "" && got.Diff(after) != "" {
					t.Fatalf("after kill %d, during %v:\n%s", round, op, diff)
				}
			}
		})
	}
}

// killDuringEdits returns the edit that the kill cut short, between the trees
// before and after it.
func killDuringEdits(t *testing.T, r *rand.Rand, m *clitest.Mount, model *edittest.Dir) (edittest.Tree, edittest.Op, edittest.Tree) {
	mount, fatal := &edittest.Dir{Root: m.Dir}, r.IntN(25)
	delay := time.Duration(r.Int64N(int64(8 * time.Millisecond)))
	before := treeOf(t, model)
	for step := 0; ; step++ {
		if step == fatal {
			time.AfterFunc(delay, func() { _ = unix.Kill(m.PID, unix.SIGKILL) })
		}
		op := edittest.Next(r, before)
		if op.Kind == edittest.Hold || model.Apply(op) != nil {
			continue
		}
		after := treeOf(t, model)
		if err := mount.Apply(op); err != nil {
			if step < fatal {
				t.Fatalf("%v: %v", op, err)
			}
			m.Wait()
			return before, op, after
		}
		before = after
	}
}

func TestRecoversFormat1Journal(t *testing.T) {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(dir, os.DirFS(testutil.Testdata("format1", "journal"))))
	cli := clitest.New(t)
	for name, flags := range map[string][]string{"plain.parquet": nil, "encrypted.parquet": {"--keys", filepath.Join(dir, "keys.txt")}} {
		source := filepath.Join(dir, name)
		var o fs.Options
		if flags != nil {
			o.Read.KeyFile = flags[1]
		}
		if done, err := fs.Recover(source, o); err != nil || !done.Changed {
			t.Fatalf("%s: got %+v and %v", name, done, err)
		}
		out := t.TempDir()
		cli.Must(append([]string{"extract", source, filepath.Join(out, "tree")}, flags...)...)
		got := cli.Shell("cd " + out + `/tree; find . -mindepth 1 -printf '%p %y %m %l\n' | LC_ALL=C sort; cat moved/* new.txt; stat -c %.9Y new.txt`).Stdout
		want := "./link l 777 new.txt\n./moved d 755 \n./moved/kept.txt f 644 \n./moved/patched.txt f 644 \n./new.txt f 600 \n" +
			"kept\n01AB45new\n1000000000.123456789\n"
		value := make([]byte, 1)
		if _, err := unix.Getxattr(filepath.Join(out, "tree", "new.txt"), "user.k", value); err != nil || string(value) != "v" {
			t.Errorf("%s: the attribute is %q (%v)", name, value, err)
		}
		if got != want {
			t.Errorf("%s holds\n%s\nwant\n%s", name, got, want)
		}
	}

	// A commit removed row 0 of this table of another writer. Then 000002.png was
	// overwritten, which only the journal's pins tie to what is now row 1.
	cli.Must("commit", filepath.Join(dir, "foreign.parquet"))
	wantStored(t, cli, "000001.txt", []byte("third row"), filepath.Join(dir, "foreign.parquet"))
	wantNoStaging(t, dir)
}

func TestFullDisk(t *testing.T) {
	cli, disk := clitest.New(t), smallDisk(t)
	source, ballast := filepath.Join(disk, "t.parquet"), filepath.Join(disk, "ballast")
	m := cli.Mount("--rw", source)
	want := noise(1, 2<<20)
	put(t, m.Path("kept"), want)

	// The disk fills with staged data, and removing that makes room again.
	wantErrno(t, "writing too much", os.WriteFile(m.Path("huge"), noise(2, 10<<20), 0o644), syscall.ENOSPC)
	wantFailure(t, cli.Run("commit", m.Dir), "no space left")
	testutil.Check(t, os.Remove(m.Path("huge")))
	commit(t, cli, m)

	// Someone else fills it.
	put(t, m.Path("second"), want[:1000])
	wantErrno(t, "filling the disk", os.WriteFile(ballast, make([]byte, 8<<20), 0o644), syscall.ENOSPC)
	wantFailure(t, cli.Run("unmount", m.Dir), "no space left", "still mounted")
	wantStored(t, cli, "kept", want, source)
	m.Signal(unix.SIGTERM)
	wantFailure(t, cli.Run("commit", source), "no space left")
	testutil.Check(t, os.Remove(ballast))
	cli.Must("commit", source)
	wantStored(t, cli, "kept", want, source)
	wantStored(t, cli, "second", want[:1000], source)
	wantNoStaging(t, disk)
}

func TestSecondWriterIsRefused(t *testing.T) {
	cli, m := mountNew(t)
	put(t, m.Path("f"), []byte("first"))
	commit(t, cli, m)
	put(t, m.Path("f"), []byte("second"))
	testutil.Check(t, os.Symlink("t.parquet", cli.Path("link.parquet")))
	for _, source := range []string{"t.parquet", "link.parquet"} {
		wantFailure(t, cli.Run("mount", "--rw", source, "other"), "already mounted", m.Dir)
	}
	wantStored(t, cli, "f", []byte("first"), "t.parquet")
}

func TestReplacedSourceIsNotOverwritten(t *testing.T) {
	cli, m := mountNew(t)
	put(t, m.Path("ours"), []byte("ours"))
	cli.Shell("mkdir src; printf theirs > src/theirs; parquetfs pack src theirs.parquet; cp theirs.parquet new; mv new t.parquet")
	wantFailure(t, cli.Run("unmount", m.Dir), "someone else", "unmerged.parquet", "reapply")
	m.Signal(unix.SIGTERM)
	wantFailure(t, cli.Run("commit", "t.parquet"), "someone else")
	cli.Shell("cmp t.parquet theirs.parquet")
	wantStored(t, cli, "ours", []byte("ours"), ".t.parquet.parquetfs/unmerged.parquet")

	cli.Must("commit", "--reapply", "t.parquet")
	wantStored(t, cli, "ours", []byte("ours"), "t.parquet")
	wantStored(t, cli, "theirs", []byte("theirs"), "t.parquet")
	wantNoStaging(t, cli.Dir)
}

func TestFileTooLargeToCommitBlocksNothing(t *testing.T) {
	reading, encrypting := keyFlags(t)
	cli, m := mountNew(t, encrypting...)
	f, err := os.Create(m.Path("huge"))
	testutil.Check(t, err)
	_, err = f.WriteAt([]byte("x"), 1<<31)
	wantErrno(t, "write", err, syscall.EFBIG)
	wantErrno(t, "truncate", f.Truncate(1<<31), syscall.EFBIG)
	wantErrno(t, "fallocate", unix.Fallocate(int(f.Fd()), 0, 0, 1<<31), syscall.EFBIG)
	testutil.Check(t, f.Close())
	put(t, m.Path("small"), []byte("fine"))
	m.Unmount()
	wantStored(t, cli, "small", []byte("fine"), append(reading, "t.parquet")...)
}

func TestEditingLeavesNoPlaintext(t *testing.T) {
	reading, encrypting := keyFlags(t)
	cli, m := mountNew(t, append(encrypting, "--codec", "none")...)
	const secret = "Classified"
	search := func(when string) {
		searched := 0
		for _, dir := range []string{cli.Dir, cli.TempDir, cli.CacheDir} {
			testutil.Check(t, filepath.WalkDir(dir, func(path string, e os.DirEntry, err error) error {
				if path == m.Dir || errors.Is(err, os.ErrNotExist) {
					return filepath.SkipDir
				}
				data, _ := os.ReadFile(path)
				searched += len(data)
				if bytes.Contains(append(data, path...), []byte(secret)) {
					t.Errorf("%s, %s holds plaintext", when, path)
				}
				return err
			}))
		}
		if searched < 1<<20 {
			t.Errorf("%s, the search covered only %d bytes", when, searched)
		}
	}
	content := bytes.Repeat([]byte(secret), 300_000)
	testutil.Check(t, os.Mkdir(m.Path(secret), 0o755))
	put(t, m.Path(secret, secret), content)
	testutil.Check(t, os.Symlink(secret, m.Path("link")))
	testutil.Check(t, unix.Setxattr(m.Path(secret), "user."+secret, []byte(secret), 0))
	search("before a commit")
	commit(t, cli, m)
	testutil.Check(t, os.Rename(m.Path(secret, secret), m.Path(secret+".moved")))
	testutil.Check(t, os.Truncate(m.Path(secret+".moved"), 2<<20))
	search("after a commit")
	m.Signal(unix.SIGKILL)
	m.Unmount()
	wantFailure(t, cli.Run("commit", "t.parquet"), "--keys")
	cli.Must(append([]string{"commit", "t.parquet"}, reading...)...)
	search("after recovery")
	wantStored(t, cli, secret+".moved", content[:2<<20], append(reading, "t.parquet")...)
}

func TestMountNeverHidesItsOwnFiles(t *testing.T) {
	cli := clitest.New(t)
	testutil.NeedFUSE(t)
	cli.Shell("mkdir src dir; echo x > src/f; parquetfs pack src dir/t.parquet; parquetfs pack --shard-size 1M src shards; ln -s dir alias")
	for _, args := range [][]string{
		{"dir/t.parquet", "dir"}, {"dir", "dir"}, {"alias/t.parquet", "dir"}, {"--rw", "dir/new.parquet", "alias"},
		{"--rw", "--staging", "dir/staging", "new.parquet", "dir"}, {"--rw", "shards", "shards/mnt"},
	} {
		wantFailure(t, cli.Run(append([]string{"mount"}, args...)...), "mount on")
	}
}
