package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// endlessCommit mounts a table whose next commit would take many minutes: unlike zstd,
// gzip has to compress a hole.
func endlessCommit(t *testing.T) (*clitest.CLI, *clitest.Mount) {
	cli := clitest.New(t)
	m := cli.MountAt("mnt", "--rw", "--codec", "gzip", "--commit-after", "never", cli.Path("t.parquet"))
	cli.Shell("echo kept > mnt/kept; truncate -s 250G mnt/zeros")
	t.Cleanup(func() { _ = os.Remove(m.Path("zeros")) })
	return cli, m
}

func hasDraft(cli *clitest.CLI) bool {
	drafts, _ := filepath.Glob(cli.Path(".t.parquet.parquetfs", ".parquetfs-draft-*"))
	return len(drafts) > 0
}

// onTerminal starts a command whose standard error is a terminal. shows waits for
// text to appear there.
func onTerminal(t *testing.T, cmd *exec.Cmd) (shows func(text string)) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testutil.Check(t, err)
	t.Cleanup(func() { _ = screen.Close() })
	testutil.Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	testutil.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testutil.Check(t, err)
	defer terminal.Close()
	cmd.Stderr = terminal
	testutil.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	var seen []byte
	return func(text string) {
		t.Helper()
		for buffer := make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
			n, err := screen.Read(buffer)
			seen = append(seen, buffer[:n]...)
			if err != nil {
				t.Fatalf("the terminal shows %q, without %q", seen, text)
			}
		}
	}
}

// interruptOnce signals a command once its terminal shows something.
func interruptOnce(t *testing.T, cli *clitest.CLI, text string, signal unix.Signal, args ...string) {
	t.Helper()
	cmd := cli.Command(args...)
	shows := onTerminal(t, cmd)
	shows(text)
	testutil.Check(t, cmd.Process.Signal(signal))
	shows("interrupted; no edit is lost")
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != exitFailed {
		t.Errorf("%s ended with %v", args[0], cmd.ProcessState)
	}
}

func TestASignalEndsACommitAndLosesNothing(t *testing.T) {
	t.Parallel() // it waits for progress to show
	cli, m := endlessCommit(t)
	for i, command := range []string{"commit", "unmount"} {
		interruptOnce(t, cli, "iB", []unix.Signal{unix.SIGINT, unix.SIGTERM}[i], command, "mnt")
		eventually(t, "the daemon gives up", func() bool { return strings.Count(m.Log(), "a commit was interrupted") == i+1 })
	}

	testutil.Check(t, unix.Kill(m.PID, unix.SIGSTOP))
	defer func() { _ = unix.Kill(m.PID, unix.SIGCONT) }()
	interruptOnce(t, cli, "committing", unix.SIGTERM, "commit", "t.parquet")
	interruptOnce(t, cli, "committing", unix.SIGINT, "unmount", "mnt")

	m.Signal(unix.SIGKILL)
	m.Unmount()
	interruptOnce(t, cli, "iB", unix.SIGTERM, "commit", "t.parquet")

	m = cli.MountAt("mnt", "--rw", cli.Path("t.parquet"))
	testutil.Check(t, os.Remove(m.Path("zeros")))
	m.Unmount()
	contains(t, cli.Must("cat", "t.parquet", "kept").Stdout, "kept")
}

func TestUnmountGivesUpOnARemovedFile(t *testing.T) {
	t.Parallel()
	cli, m := endlessCommit(t)
	cmd := cli.Command("unmount", "mnt")
	onTerminal(t, cmd)("iB")
	testutil.Check(t, os.Remove(m.Path("zeros")))
	testutil.Check(t, cmd.Wait())
	if listed := cli.Must("ls", "t.parquet").Stdout; listed != "kept\n" || hasDraft(cli) {
		t.Errorf("the table holds %q", listed)
	}
}

func TestACommitsNoticeReachesItsCaller(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	m := cli.MountAt("mnt", "--rw", "--format", "file", "--self-ref-threshold", "1K", cli.Path("t.parquet"))
	for i, command := range []string{"commit", "unmount"} {
		write(t, m.Path(command), noise(i, 100<<10))
		contains(t, cli.Must(command, "mnt").Stderr, "self-references")
	}
}
