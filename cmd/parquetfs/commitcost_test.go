package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// costDisk mounts a filesystem of its own on the directory "disk", for one test.
func costDisk(t *testing.T, cli *clitest.CLI, kind string, size int64) {
	testutil.NeedRoot(t, "mount a filesystem")
	script := fmt.Sprintf("mkdir disk; mount -t tmpfs -o size=%d none disk", size)
	if kind != "tmpfs" {
		script = fmt.Sprintf("mkdir disk; truncate -s %d image; %s -q image; mount -o loop image disk", size, testutil.Need(t, "mkfs."+kind))
	}
	if r := cli.Finish(cli.Program("sh", "-ec", script)); r.Status != 0 {
		testutil.Missing(t, "cannot mount "+kind+": "+r.Stderr)
	}
	t.Cleanup(func() { testutil.Check(t, unix.Unmount(cli.Path("disk"), unix.MNT_DETACH)) })
}

func costNoise(t *testing.T, name string, size int64) {
	testutil.Check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	file := testutil.Must(os.Create(name))
	defer file.Close()
	var seed [32]byte
	copy(seed[:], filepath.Base(name))
	testutil.Must(io.CopyN(file, rand.NewChaCha8(seed), size))
}

func costUsed(t *testing.T, cli *clitest.CLI) int64 {
	cli.Shell("sync -f disk")
	var fs unix.Statfs_t
	testutil.Check(t, unix.Statfs(cli.Path("disk"), &fs))
	return int64(fs.Blocks-fs.Bfree) * fs.Bsize
}

func TestACommitNeedsLittleMoreSpaceThanItsFile(t *testing.T) {
	const slack = 16 << 20
	size := int64(96 << 20) // of which a spool holds 64 MiB in memory
	if testutil.IsLong() {
		size = 200 << 20
	}
	cli := clitest.New(t)
	costDisk(t, cli, "tmpfs", 2*size+slack)
	costNoise(t, cli.Path("tree", "big"), size)
	// A new file has no old frames to copy, so all of it passes through the spool.
	cli.Shell(fmt.Sprintf("fallocate -l %d disk/filler; parquetfs pack tree disk/t.parquet; rm disk/filler", size))
	m := cli.Mount("--rw", "disk/t.parquet")
	cli.Shell(fmt.Sprintf(`for file in tree/big %s; do printf x | dd of=$file bs=1 seek=5000000 conv=notrunc status=none; done`, m.Path("big")))
	m.Unmount()
	cli.Shell("parquetfs cat disk/t.parquet big | cmp - tree/big")
}

func TestACommitSharesUnchangedRowGroupsByReflink(t *testing.T) {
	files, group := testutil.Scale(48, 2048), testutil.Scale[int64](8<<20, 128<<20)
	const fileSize = 512<<10 + 1
	for kind, format := range map[string]string{"xfs": "portable", "btrfs": "file"} {
		t.Run(kind, func(t *testing.T) {
			cli := clitest.New(t)
			costDisk(t, cli, kind, 3<<30)
			for i := range files {
				costNoise(t, cli.Path("tree", fmt.Sprintf("f%04d", i)), fileSize)
			}
			cli.Shell(fmt.Sprintf("echo > tree/f0003.txt; parquetfs pack --format %s --page-size 256KiB --row-group-size %d tree disk/t.parquet", format, group))
			m, first := cli.Mount("--rw", "disk/t.parquet"), testutil.Must(os.Stat(cli.Path("disk/t.parquet"))).Size()
			for round := range testutil.Scale(3, 6) {
				cli.Shell(fmt.Sprintf("ln disk/t.parquet disk/old%d; seq 999 | tee -a tree/f0003.txt >> %s", round, m.Path("f0003.txt")))
				before := costUsed(t, cli)
				cli.Must("commit", m.Dir)
				taken, size := costUsed(t, cli)-before, testutil.Must(os.Stat(cli.Path("disk/t.parquet"))).Size()
				t.Logf("%d new bytes for a table of %d", taken, size)
				if taken > group+group/4 || size-first > 64<<10 {
					t.Errorf("commit %d took %d new bytes, and the table has grown from %d to %d", round, taken, first, size)
				}
			}
			m.Unmount()
			cli.Shell("parquetfs verify disk/t.parquet; parquetfs extract disk/t.parquet out; diff -r tree out")
			if format != "portable" {
				return
			}
			// Each reader holds the table twice over, so each has a process of its own.
			for _, rows := range []string{
				"import pyarrow.parquet; rows = pyarrow.parquet.read_table(name).to_pylist()",
				"import polars; rows = polars.read_parquet(name).to_dicts()",
				"import duckdb; rows = duckdb.read_parquet(name).to_arrow_table().to_pylist()",
			} {
				cli.Shell(testutil.Python(t) + ` -c '` + testutil.WithoutPandas + `
name = "disk/t.parquet"
` + rows + `
assert len(rows) > 48
for row in rows[1:]:
    assert row["file"]["inline"] == open("tree/" + row["path"], "rb").read()'`)
			}
		})
	}
}
