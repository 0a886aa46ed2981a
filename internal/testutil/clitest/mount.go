package clitest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// Mount is a mount served by a daemon in the background.
type Mount struct {
	Dir     string
	PID     int
	LogFile string
	Notices string // what the mount command printed

	cli   *CLI
	pidfd int // unlike PID, it can never name another process
}

var mountedLine = regexp.MustCompile(`\(pid (\d+), log (.*)\)\n`)

// Mount mounts on a new directory. args are the flags and the sources.
func (c *CLI) Mount(args ...string) *Mount {
	c.t.Helper()
	return c.MountAt(c.t.TempDir(), args...)
}

// MountAt mounts on dir. When the test ends, a mount that is still there is
// unmounted, and a panic or data race in its log fails the test.
func (c *CLI) MountAt(dir string, args ...string) *Mount {
	c.t.Helper()
	testutil.NeedFUSE(c.t)
	if !filepath.IsAbs(dir) {
		dir = c.Path(dir)
	}
	said := c.Must(slices.Concat([]string{"mount"}, args, []string{dir})...).Stderr
	found := mountedLine.FindStringSubmatch(said)
	if found == nil {
		c.t.Fatalf("mount named no pid and log: %s", said)
	}
	m := &Mount{Dir: dir, LogFile: found[2], Notices: said, cli: c}
	m.PID, _ = strconv.Atoi(found[1])
	var err error
	m.pidfd, err = unix.PidfdOpen(m.PID, 0)
	if err != nil {
		c.t.Fatalf("the daemon has gone: %v\n%s", err, m.Log())
	}
	c.t.Cleanup(m.cleanUp)
	return m
}

func (m *Mount) cleanUp() {
	defer unix.Close(m.pidfd)
	if !m.exited(0) {
		// SIGTERM gets rid of a mount even if it is busy or cannot commit.
		_ = unix.PidfdSendSignal(m.pidfd, unix.SIGTERM, nil, 0)
		if !m.exited(30 * time.Second) {
			m.cli.t.Errorf("the daemon for %s outlived SIGTERM; is a file still open?", m.Dir)
			m.Signal(unix.SIGKILL)
		}
	}
	if left, top, _ := daemon.Find(m.Dir); top && left.Dead() {
		_ = left.Remove(true)
	}
	log := m.Log()
	m.cli.checkForCrash(log)
	if m.cli.t.Failed() {
		m.cli.t.Logf("log of %s:\n%.8000s", m.Dir, log)
	}
}

func (m *Mount) exited(within time.Duration) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(m.pidfd), Events: unix.POLLIN}}, int(within.Milliseconds()))
		if err != unix.EINTR { //nolint:errorlint // a bare errno
			return n > 0
		}
	}
}

// Path returns a path in the mount.
func (m *Mount) Path(elem ...string) string {
	return filepath.Join(append([]string{m.Dir}, elem...)...)
}

// Log returns what the daemon has logged so far.
func (m *Mount) Log() string {
	log, _ := os.ReadFile(m.LogFile)
	return string(log)
}

// Unmount runs the unmount command, which must succeed, and waits for the
// daemon to end.
func (m *Mount) Unmount() {
	m.cli.t.Helper()
	m.cli.Must("unmount", m.Dir)
	m.Wait()
}

// Signal signals the daemon and waits for it to end. SIGKILL leaves a dead
// mount, as a crash does; Unmount clears it.
func (m *Mount) Signal(signal unix.Signal) {
	m.cli.t.Helper()
	if err := unix.PidfdSendSignal(m.pidfd, signal, nil, 0); err != nil {
		m.cli.t.Fatalf("signalling the daemon: %v", err)
	}
	m.Wait()
}

// Wait waits for the daemon to end.
func (m *Mount) Wait() {
	m.cli.t.Helper()
	if !m.exited(commandTimeout) {
		m.cli.t.Fatalf("the daemon for %s does not end", m.Dir)
	}
}
