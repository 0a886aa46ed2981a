package fs_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

func TestPosix(t *testing.T) {
	exceptions := map[string]string{
		"FcntlFlockLocksFile": "it expects a process to conflict with its own lock",
		"OpenSymlinkRace":     "it opens the host's /etc/passwd, to test servers that pass paths through",
	}
	cli, m := mountNew(t, "--commit-after", "5ms")
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		if reason, ok := exceptions[name]; ok {
			t.Logf("%s does not apply: %s", name, reason)
			continue
		}
		t.Run(name, func(t *testing.T) {
			testutil.Check(t, os.Mkdir(m.Path(name), 0o755))
			posixtest.All[name](t, m.Path(name))
		})
	}
	m.Unmount()
	cli.Must("verify", "t.parquet")
}

func TestBehavesLikeADirectory(t *testing.T) {
	_, encrypting := keyFlags(t)
	steps := 300
	if testutil.IsLong() {
		steps = 1500
	}
	for seed, flags := range [][]string{
		{"--commit-after", "2ms"},
		{"--format", "file", "--page-size", "16K", "--codec", "snappy"},
		{"--shard-size", "128K", "--commit-after", "2ms"},
		append(encrypting, "--self-ref-threshold", "20K"),
		{"--dedupe", "--shard-size", "128K", "--commit-after", "2ms"},
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			cli, m := mountNew(t, flags...)
			mount, model := &edittest.Dir{Root: m.Dir}, &edittest.Dir{Root: t.TempDir()}
			defer mount.Release()
			defer model.Release()
			testutil.Check(t, os.Chmod(model.Root, 0o755))
			compare := func(after string) {
				if diff := treeOf(t, mount).Diff(treeOf(t, model)); diff != "" {
					t.Fatalf("after %s:\n%s", after, diff)
				}
			}
			for step := range steps {
				op := edittest.Next(r, testutil.Must(model.Outline()))
				if got, want := mount.Apply(op), model.Apply(op); errnoOf(got) != errnoOf(want) {
					t.Fatalf("%v gave %v, want %v", op, got, want)
				}
				switch {
				case step%60 == 59:
					mount.Release()
					model.Release()
					m.Unmount()
					m = mountAgain(cli, flags...)
					compare("a remount")
				case r.IntN(15) == 0:
					cli.Must("commit", m.Dir)
					compare("a commit")
				case r.IntN(10) == 0:
					compare(op.String())
				}
			}
		})
	}
}

func TestUnsupportedCallsSaySo(t *testing.T) {
	_, m := mountNew(t)
	f, err := os.Create(m.Path("f"))
	testutil.Check(t, err)
	defer f.Close()
	wantErrno(t, "mkfifo", unix.Mkfifo(m.Path("fifo"), 0o600), syscall.EPERM)
	wantErrno(t, "mknod", unix.Mknod(m.Path("null"), unix.S_IFCHR, int(unix.Mkdev(1, 3))), syscall.EPERM)
	wantErrno(t, "collapsing a range", unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_COLLAPSE_RANGE, 0, 4096), syscall.ENOTSUP)
	wantErrno(t, "a long name", os.Mkdir(m.Path(string(bytes.Repeat([]byte("n"), 256))), 0o700), syscall.ENAMETOOLONG)
	_, err = unix.Open(m.Dir, unix.O_TMPFILE|unix.O_RDWR, 0o600)
	wantErrno(t, "O_TMPFILE", err, syscall.ENOTSUP)

	var st unix.Statfs_t
	testutil.Check(t, unix.Statfs(m.Dir, &st))
	if always := int64(unix.ST_NOSUID | unix.ST_NODEV); st.Bavail == 0 || st.Namelen != 255 || st.Flags&always != always {
		t.Errorf("statfs gave %+v", st)
	}
}

func TestLocksExclude(t *testing.T) {
	_, m := mountNew(t)
	var fds [2]int
	for i := range fds {
		f, err := os.Create(m.Path("f"))
		testutil.Check(t, err)
		defer f.Close()
		fds[i] = int(f.Fd())
	}
	for i, want := range []syscall.Errno{0, syscall.EAGAIN} {
		wantErrno(t, "flock", unix.Flock(fds[i], unix.LOCK_EX|unix.LOCK_NB), want)
		wantErrno(t, "fcntl", unix.FcntlFlock(uintptr(fds[i]), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}), want)
	}
}

func TestOwnersAndTimesAreStored(t *testing.T) {
	cli, m := mountNew(t)
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		uid, gid = 4_000_000_000, 77
	}
	put(t, m.Path("f"), nil)
	testutil.Check(t, os.Chmod(m.Path("f"), 0o755|os.ModeSetuid))
	testutil.Check(t, os.Chown(m.Path("f"), uid, gid))
	times := map[string]time.Time{"f": time.Unix(1<<33, 123456789), ".": time.Unix(-1000, 1)}
	for name, when := range times {
		testutil.Check(t, os.Chtimes(m.Path(name), when, when))
	}
	m.Unmount()
	m = cli.Mount("t.parquet")
	for name, want := range times {
		info, err := os.Stat(m.Path(name))
		testutil.Check(t, err)
		st := info.Sys().(*syscall.Stat_t)
		// A change of owner clears the set-user-ID bit.
		if !info.ModTime().Equal(want) || name == "f" && (int(st.Uid) != uid || int(st.Gid) != gid || info.Mode() != 0o755) {
			t.Errorf("%s has time %v, mode %v and owner %d:%d", name, info.ModTime(), info.Mode(), st.Uid, st.Gid)
		}
	}
}

func TestCommitTakesMappedPages(t *testing.T) {
	cli, m := mountNew(t)
	f, err := os.Create(m.Path("f"))
	testutil.Check(t, err)
	want := noise(1, 300_000)
	testutil.Check(t, f.Truncate(int64(len(want))))
	mapped, err := unix.Mmap(int(f.Fd()), 0, len(want), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	testutil.Check(t, err)
	testutil.Check(t, f.Close())
	copy(mapped, want)
	commit(t, cli, m)
	wantStored(t, cli, "f", want, "t.parquet")

	want[5]++
	copy(mapped, want)
	testutil.Check(t, unix.Munmap(mapped))
	m.Unmount()
	wantStored(t, cli, "f", want, "t.parquet")
}

func TestOpenFilesOutliveCommits(t *testing.T) {
	for _, flags := range [][]string{nil, {"--shard-size", "256K"}} {
		cli, m := mountNew(t, flags...)
		for i := range 8 {
			put(t, m.Path(fmt.Sprint(i)), noise(byte(i), 200_000))
		}
		m.Unmount()
		m = mountAgain(cli)
		var files []*os.File
		var inodes []os.FileInfo
		for i := range 8 {
			f, err := os.Open(m.Path(fmt.Sprint(i)))
			testutil.Check(t, err)
			defer f.Close()
			info, err := f.Stat()
			testutil.Check(t, err)
			files, inodes = append(files, f), append(inodes, info)
			if i%2 == 0 {
				testutil.Check(t, os.Remove(f.Name()))
			} else {
				testutil.Check(t, os.Rename(f.Name(), f.Name()+".moved"))
			}
			commit(t, cli, m)
		}
		for i, f := range files {
			got := make([]byte, 200_000)
			_, err := f.ReadAt(got, 0)
			info, statErr := f.Stat()
			if err != nil || statErr != nil || !bytes.Equal(got, noise(byte(i), len(got))) || !os.SameFile(info, inodes[i]) {
				t.Errorf("%v: file %d changed (%v, %v)", flags, i, err, statErr)
			}
		}
	}
}
