// Package clitest runs the real parquetfs binary from tests. A process that
// uses its own mount can deadlock, so tests mount through this package.
//
// A package that uses it calls Main from its TestMain:
//
//	func TestMain(m *testing.M) { clitest.Main(m) }
//
//	cli := clitest.New(t)
//	cli.Must("pack", dir, table)
//	mount := cli.Mount("--rw", table) // unmounted when the test ends
package clitest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// commandTimeout turns a hang into a failure that names the command.
const commandTimeout = 10 * time.Minute

// binDir is where the one binary of this test process goes. Main sets it.
var binDir string

var build = sync.OnceValue(func() error {
	if binDir == "" {
		return errors.New("call clitest.Main from TestMain")
	}
	// The test cache notices only files that the test itself has looked at.
	_ = filepath.WalkDir(testutil.Testdata(".."), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".go") {
			_, _ = os.Stat(path)
		}
		return nil
	})
	// Unlike go build, go run caches what it links, so one link serves every package.
	// Here it hands the binary to install instead of running it.
	args := []string{"run", "-buildvcs=false", "-exec", "install -t '" + binDir + "'"}
	if Race() {
		args = append(args, "-race")
	}
	if said, err := exec.Command("go", append(args, "github.com/parquetfs/parquetfs/cmd/parquetfs")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building parquetfs: %w\n%s", err, said)
	}
	return nil
})

// Main runs a package's tests, and removes the binary afterwards.
func Main(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "parquetfs-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	if err := os.Chmod(binDir, 0o755); err != nil { // tests run it as other users too
		panic(err)
	}
	m.Run()
}

// Race reports whether the test, and so the binary, has the race detector. Its
// memory use then says nothing about a release.
func Race() bool { return testutil.Race() }

// Binary returns the path of parquetfs, which is built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, "parquetfs")
}

// CLI runs commands for one test, with a home of their own.
type CLI struct {
	// Env is the commands' environment, with the binary first in $PATH. Append
	// to it to add or override.
	Env []string
	// Dir is their working directory, empty at first.
	Dir string
	// CacheDir is where parquetfs keeps its cache and logs, and TempDir is $TMPDIR.
	CacheDir, TempDir string

	t testing.TB
}

// New returns a CLI whose files are removed when the test ends.
func New(t testing.TB) *CLI {
	t.Helper()
	home := t.TempDir()
	c := &CLI{t: t, Dir: t.TempDir(), TempDir: t.TempDir(), CacheDir: filepath.Join(home, ".cache", "parquetfs")}
	c.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PARQUETFS_") || strings.HasPrefix(variable, "AWS_") || strings.HasPrefix(variable, "XDG_")
	})
	c.Env = append(c.Env, "HOME="+home, "TMPDIR="+c.TempDir,
		"PATH="+filepath.Dir(Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"),
		"AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0")
	return c
}

// Path returns a path in the working directory.
func (c *CLI) Path(elem ...string) string {
	return filepath.Join(append([]string{c.Dir}, elem...)...)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int   // -1 if a signal ended it
	PeakRSS        int64 // in bytes
}

// Command prepares parquetfs, for a test that starts and signals it itself.
func (c *CLI) Command(args ...string) *exec.Cmd { return c.Program(Binary(c.t), args...) }

// Program prepares any program, in the same environment.
func (c *CLI) Program(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	c.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Dir = c.Env, c.Dir
	return cmd
}

// Finish runs a prepared command. A panic or a data race fails the test.
func (c *CLI) Finish(cmd *exec.Cmd) Result {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		c.t.Fatalf("%s: %v", cmd, err)
	}
	c.checkForCrash(stderr.String())
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), peakRSS(cmd.ProcessState)}
}

// Run runs parquetfs, whatever its exit status.
func (c *CLI) Run(args ...string) Result {
	c.t.Helper()
	return c.Finish(c.Command(args...))
}

// Must runs parquetfs, and ends the test unless it succeeds.
func (c *CLI) Must(args ...string) Result {
	c.t.Helper()
	return c.succeed(c.Command(args...))
}

// Shell runs a bash script that stops at its first failure, and ends the test
// unless it succeeds.
func (c *CLI) Shell(script string) Result {
	c.t.Helper()
	return c.succeed(c.Program("bash", "-euo", "pipefail", "-c", script))
}

func (c *CLI) succeed(cmd *exec.Cmd) Result {
	c.t.Helper()
	r := c.Finish(cmd)
	if r.Status != 0 {
		c.t.Fatalf("%s: exit status %d\n%.4000s\n%.4000s", cmd, r.Status, r.Stdout, r.Stderr)
	}
	return r
}

func (c *CLI) checkForCrash(output string) {
	c.t.Helper()
	if strings.Contains(output, "WARNING: DATA RACE") || strings.Contains(output, "\ngoroutine ") {
		c.t.Errorf("crash or data race:\n%s", output)
	}
}
