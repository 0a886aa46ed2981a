package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func mounted(dir string) bool {
	_, top, _ := daemon.Find(dir)
	return top
}

func writeSynced(t *testing.T, path, data string) {
	t.Helper()
	file, err := os.Create(path)
	testutil.Check(t, err)
	defer file.Close()
	_, err = file.WriteString(data)
	testutil.Check(t, err)
	testutil.Check(t, file.Sync())
}

func TestTheDaemonLetsGoOfItsCaller(t *testing.T) {
	cli := packSample(t, "--keys=keys", "--footer-key=k1")
	mount := cli.MountAt("new/mnt", "--keys=keys", "t.parquet")
	for link, want := range map[string]string{"cwd": "/", "fd/0": os.DevNull, "fd/1": mount.LogFile, "fd/2": mount.LogFile} {
		if got, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", mount.PID, link)); got != want {
			t.Errorf("%s is %s, want %s", link, got, want)
		}
	}
	if group, err := syscall.Getpgid(mount.PID); group != mount.PID {
		t.Errorf("the daemon is in process group %d: %v", group, err)
	}
	expectSame(t, describe(t, mount.Dir), describe(t, cli.Path("src")))
	mount.Unmount()
}

func TestKeysMayComeFromAPipe(t *testing.T) {
	testutil.NeedFUSE(t)
	cli := packSample(t, "--keys=keys", "--footer-key=k1")
	r := cli.Shell(`trap 'parquetfs unmount mnt' EXIT
		parquetfs mount --rw --keys <(cat keys) t.parquet mnt
		echo new > mnt/new; parquetfs commit mnt >&2; cat mnt/new mnt/notes.txt
		parquetfs diff --keys <(cat keys) t.parquet t.parquet`)
	contains(t, r.Stdout, "new\nhello\n", "no changes")
}

func TestMountSaysWhatToDoNext(t *testing.T) {
	cli := packSample(t)
	mount := cli.MountAt("mnt", "--log=my.log", "--keys=keys", "--codec=gzip", "t.parquet")
	contains(t, mount.Notices, "t.parquet is not encrypted", "add --rw", cli.Path("my.log"))
	fails(t, cli.Run("t.parquet", "mnt"), "already mounted", "parquetfs unmount mnt")
	fails(t, cli.Run("mount", "mnt", "t.parquet"), "the last argument is where to mount")
	fails(t, cli.Run("mount", "t.parquet", "."), "would hide")
	fails(t, cli.Run("commit", "mnt"), "read-only", "--rw")
	fails(t, cli.Run("unmount", "mnt/media"), "inside a mount", "parquetfs unmount "+mount.Dir)
	fails(t, cli.Run("unmount", "src"), "not a parquetfs mount")
	fails(t, cli.Run("commit", "src"), "neither a parquetfs mount")

	fails(t, cli.Run("mount", testutil.Testdata("tables", "lfs_pointer.parquet"), "fresh"), "LFS")
	if _, err := os.Stat(cli.Path("fresh")); err == nil {
		t.Error("a failed mount left its directory")
	}

	file, err := os.Open(mount.Path("notes.txt"))
	testutil.Check(t, err)
	fails(t, cli.Run("unmount", "mnt"), "mnt is busy", fmt.Sprintf("(pid %d)", os.Getpid()))
	testutil.Check(t, file.Close())
	cli.Must("unmount", "mnt/")
	if mounted(mount.Dir) {
		t.Error("still mounted")
	}
}

func TestCommitByDirectoryOrSource(t *testing.T) {
	cli := clitest.New(t)
	mount := cli.MountAt("a b", "--rw", "--commit-after=never", "new.parquet")
	for _, target := range []string{"a b", "new.parquet", "a b/."} {
		write(t, mount.Path("file"), target)
		contains(t, cli.Must("commit", target).Stdout, "committed: ", " bytes compressed, ", " bytes copied")
		if got := cli.Must("cat", "new.parquet", "file").Stdout; got != target {
			t.Errorf("got %q, want %q", got, target)
		}
		contains(t, cli.Must("commit", target).Stdout, "nothing to commit")
	}
	mount.Unmount()
	contains(t, cli.Must("commit", "new.parquet").Stdout, "nothing to commit")
	fails(t, cli.Run("commit", "typo.parquet"), "typo.parquet")
}

func TestUnmountFailsIfItsCommitDoes(t *testing.T) {
	cli := packSample(t)
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	write(t, mount.Path("mine"), "edit")
	cli.Shell("parquetfs pack src/bin theirs.parquet; mv theirs.parquet t.parquet")
	fails(t, cli.Run("unmount", "mnt"), "the commit failed", "still mounted")
	if string(read(t, mount.Path("mine"))) != "edit" {
		t.Error("the edit is gone")
	}
}

func TestADeadMountIsExplainedAndCleared(t *testing.T) {
	cli := packSample(t)
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	writeSynced(t, mount.Path("new"), "kept")
	mount.Signal(syscall.SIGKILL)

	fails(t, cli.Run("mount", "t.parquet", "mnt"), "dead mount", "parquetfs unmount mnt")
	fails(t, cli.Run("commit", "mnt"), "dead mount", "parquetfs commit "+cli.Path("t.parquet"))
	contains(t, cli.Must("unmount", "mnt").Stderr, "cleared", "parquetfs commit "+cli.Path("t.parquet"))
	for _, args := range [][]string{{"ls", "t.parquet"}, {"verify", "t.parquet"}, {"convert", "t.parquet", "u.parquet"}} {
		contains(t, cli.Must(args...).Stderr, "are waiting", "parquetfs commit t.parquet")
	}
	fails(t, cli.Run("pack", "--force", "src", "t.parquet"), "edits waiting")
	contains(t, cli.Must("commit", "t.parquet").Stdout, "committed")
	if r := cli.Must("cat", "t.parquet", "new"); r.Stdout != "kept" || r.Stderr != "" {
		t.Errorf("got %+v", r)
	}
}

func TestSignalsCommitThenUnmount(t *testing.T) {
	testutil.NeedFUSE(t)
	cli := clitest.New(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		command := cli.Command("mount", "-f", "--rw", "t.parquet", "mnt")
		stderr, err := command.StderrPipe()
		testutil.Check(t, err)
		testutil.Check(t, command.Start())
		for lines := bufio.NewScanner(stderr); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		}
		open, err := os.Create(cli.Path("mnt", signal.String())) // which keeps the mount busy
		if err == nil {
			_, err = open.WriteString("saved")
		}
		testutil.Check(t, command.Process.Signal(signal))
		testutil.Check(t, command.Wait())
		testutil.Check(t, err)
		_ = open.Close()
		if got := cli.Must("cat", "t.parquet", signal.String()).Stdout; got != "saved" || mounted(cli.Path("mnt")) {
			t.Errorf("%v: got %q", signal, got)
		}
	}
}

func TestCommandsWaitForTheCommitAfterAPlainUnmount(t *testing.T) {
	testutil.Need(t, "fusermount3")
	cli := clitest.New(t)
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	write(t, mount.Path("big"), noise(1, 32<<20))
	contains(t, cli.Shell("fusermount3 -u mnt; parquetfs cat t.parquet big | wc -c").Stdout, fmt.Sprint(32<<20))
}

func TestCopyingATreeIntoAMount(t *testing.T) {
	for _, format := range []string{"portable", "file"} {
		t.Run(format, func(t *testing.T) { copyTreeIn(t, format, "src/encoding", 5<<20) })
		t.Run(format+"-long", func(t *testing.T) {
			testutil.Long(t)
			copyTreeIn(t, format, "src", 300<<20)
		})
	}
}

func copyTreeIn(t *testing.T, format, below string, bigSize int) {
	cli := clitest.New(t)
	tree := strings.TrimSpace(cli.Shell("go env GOROOT").Stdout) + "/" + below
	cli.Env = append(cli.Env, "TREE="+tree)
	write(t, cli.Path("big"), noise(1, bigSize))
	mount := cli.MountAt("mnt", "--rw", "--format", format, "t.parquet")
	cli.Shell(`cp -r "$TREE" mnt/tree; cp big mnt/`)
	mount.Unmount()
	cli.MountAt("mnt", "t.parquet")
	cli.Shell(`diff -r "$TREE" mnt/tree; cmp big mnt/big; parquetfs verify t.parquet`)
	if format != "portable" {
		return
	}
	write(t, cli.Path("check.py"), testutil.WithoutPandas+`
import os, pyarrow.parquet
want = {"tree" + os.path.join(d, f)[len(os.environ["TREE"]):]: os.path.join(d, f) for d, _, fs in os.walk(os.environ["TREE"]) for f in fs}
want["big"] = "big"
for row in pyarrow.parquet.read_table("t.parquet", columns=["path", "file"]).to_pylist():
    if row["file"] is not None:
        assert row["file"]["inline"] == open(want.pop(row["path"]), "rb").read(), row["path"]
assert not want, want
`)
	cli.Shell(naming.ShellWord(testutil.Python(t)) + " check.py")
}
