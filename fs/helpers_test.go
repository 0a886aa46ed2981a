package fs_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// noise returns bytes that do not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// mountNew mounts a new table, t.parquet, on mnt in the working directory.
func mountNew(t *testing.T, flags ...string) (*clitest.CLI, *clitest.Mount) {
	cli := clitest.New(t)
	return cli, mountAgain(cli, flags...)
}

func mountAgain(cli *clitest.CLI, flags ...string) *clitest.Mount {
	return cli.MountAt("mnt", append([]string{"--rw", cli.Path("t.parquet")}, flags...)...)
}

// keyFlags writes a key file, and returns the flags that read with it and that
// encrypt with it.
func keyFlags(t *testing.T) (read, write []string) {
	keys := filepath.Join(t.TempDir(), "keys")
	testutil.Check(t, os.WriteFile(keys, []byte("k=000102030405060708090a0b0c0d0e0f\n"), 0o600))
	return []string{"--keys", keys}, []string{"--keys", keys, "--footer-key", "k"}
}

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	testutil.Check(t, os.WriteFile(path, data, 0o644))
}

func treeOf(t *testing.T, d *edittest.Dir) edittest.Tree {
	t.Helper()
	tree, err := d.Tree()
	testutil.Check(t, err)
	return tree
}

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}

func wantErrno(t *testing.T, what string, err error, want syscall.Errno) {
	t.Helper()
	if errnoOf(err) != want {
		t.Errorf("%s gave %v, want %v", what, err, want)
	}
}

func wantFailure(t *testing.T, r clitest.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if r.Status != 1 || !strings.Contains(r.Stderr, part) {
			t.Fatalf("got status %d and %q, want a failure that says %q", r.Status, r.Stderr, part)
		}
	}
}

// wantStored checks a file in the version last committed. source ends with the
// table, after any flags.
func wantStored(t *testing.T, cli *clitest.CLI, name string, want []byte, source ...string) {
	t.Helper()
	if got := cli.Must(append(append([]string{"cat"}, source...), name)...).Stdout; got != string(want) {
		t.Errorf("%s holds %d bytes, %.30q; want %d, %.30q", name, len(got), got, len(want), want)
	}
}

func wantNoStaging(t *testing.T, dir string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(dir, ".*parquetfs*")); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// commit commits a mount, and returns the counters.
func commit(t *testing.T, cli *clitest.CLI, m *clitest.Mount) (compressed, copied int) {
	t.Helper()
	said := cli.Must("commit", m.Dir).Stdout
	found := regexp.MustCompile(`(\d+) bytes compressed, (\d+) bytes copied`).FindStringSubmatch(said)
	if found == nil {
		t.Fatalf("commit said %q", said)
	}
	compressed, _ = strconv.Atoi(found[1])
	copied, _ = strconv.Atoi(found[2])
	return compressed, copied
}
