package fs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestRemovalsWorkOnAFullDisk(t *testing.T) {
	cli, disk := clitest.New(t), smallDisk(t)
	source, fills := filepath.Join(disk, "t.parquet"), 0
	fill := func() {
		fills++
		wantErrno(t, "filling the disk", os.WriteFile(filepath.Join(disk, fmt.Sprint(fills)), make([]byte, 8<<20), 0o644), syscall.ENOSPC)
	}
	cli.Shell("mkdir -p src/many; cd src; echo kept > kept; head -c 3M /dev/urandom > large; echo > small; cd many; seq -f %0100g 1000 | xargs touch")
	cli.Must("pack", "src", source)
	m := cli.MountAt("mnt", "--rw", source)

	fill() // before there is a journal
	cli.Shell("rm -r mnt/many mnt/large")
	commit(t, cli, m)
	put(t, m.Path("staged"), noise(1, 2<<20))
	fill()
	testutil.Check(t, os.Remove(m.Path("staged")))
	put(t, m.Path("again"), noise(2, 1<<20))
	testutil.Check(t, os.Remove(m.Path("again")))
	commit(t, cli, m)

	fill() // and right after a commit
	testutil.Check(t, os.Remove(m.Path("small")))
	m.Unmount()
	if listed := cli.Must("ls", source).Stdout; listed != "kept\n" {
		t.Errorf("the table holds %q", listed)
	}
}

func smallDisk(t *testing.T) string {
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=8m"); err != nil {
		testutil.Missing(t, "mounting a small tmpfs needs root: "+err.Error())
	}
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
	return disk
}
