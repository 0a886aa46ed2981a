package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/sparsetest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func writeSparse(t *testing.T, dir string, files map[string]*sparsetest.Content) {
	testutil.Check(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		content.Write(t, dir+"/"+name)
	}
}

// requireSparse compares the data and what is around it. Little else has room in the file.
func requireSparse(t *testing.T, path string, want *sparsetest.Content) {
	file := testutil.Must(os.Open(path))
	defer file.Close()
	room := int64(16 << 10)
	for _, s := range want.Stretches {
		off, got := max(s.Off-8192, 0), make([]byte, s.Size+16384)
		if n, _ := file.ReadAt(got, off); !bytes.Equal(got[:n], want.Bytes(off, s.Size+16384)) {
			t.Errorf("%s has other bytes around %v", path, s)
		}
		room += s.Size + 8192
	}
	if info := testutil.Must(file.Stat()); info.Size() != want.Size || sys.Allocated(info) > room {
		t.Errorf("%s has %d bytes and takes %d, want %d in %d", path, info.Size(), sys.Allocated(info), want.Size, room)
	}
}

// Reading the holes of the largest file would take each command an hour.
func TestSparseFilesStaySparse(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	files := map[string]*sparsetest.Content{
		"disk":   {Size: 200 << 30, Stretches: []view.Range{{Off: 5<<30 + 1, Size: 1 << 20}}},
		"inline": {Size: 900 << 20, Stretches: []view.Range{{Size: 10}, {Off: 900<<20 - 5000, Size: 5000}}},
		"hole":   {Size: 5<<20 + 3},
		"small":  {Size: 1 << 20, Stretches: []view.Range{{Off: 300_000, Size: 10}}},
	}
	writeSparse(t, cli.Path("tree"), files)
	cli.Shell(`parquetfs pack tree a.parquet; parquetfs convert a.parquet b.parquet; cmp a.parquet b.parquet
		parquetfs verify b.parquet; parquetfs diff a.parquet b.parquet; parquetfs extract b.parquet out`)
	for name, content := range files {
		requireSparse(t, cli.Path("out", name), content)
	}
	changed := cli.Shell(`printf x | dd of=tree/disk bs=1 seek=100G conv=notrunc status=none
		head -c 5242883 /dev/zero >tree/hole; parquetfs pack tree c.parquet; parquetfs diff a.parquet c.parquet || true`).Stdout
	if !strings.Contains(changed, "disk") || strings.Contains(changed, "hole") {
		t.Errorf("one file changed, and another has zeros for a hole, but diff says:\n%s", changed)
	}
}

func TestOtherReadersAndCodecsReadHolesAsZeros(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	files := map[string]*sparsetest.Content{
		"a": {Size: 7<<20 + 1, Stretches: []view.Range{{Off: 3 << 20, Size: 70_000}}},
		"b": {Size: 3 << 20, Stretches: []view.Range{{Size: 1 << 20}, {Off: 2 << 20, Size: 1 << 20}}},
	}
	writeSparse(t, cli.Path("tree"), files)
	cli.Shell(`for flag in --format=huggingface --codec=snappy --codec=zstd; do
		rm -rf out t.parquet; parquetfs pack $flag tree t.parquet; parquetfs verify t.parquet; parquetfs extract t.parquet out; diff -r tree out; done`)
	const script = `
import duckdb, polars, pyarrow.parquet
for rows in (pyarrow.parquet.read_table("t.parquet").to_pylist(), polars.read_parquet("t.parquet").to_dicts(),
             [dict(path=p, file=f) for p, f in duckdb.sql("select path, file from 't.parquet'").fetchall()]):
    print([r["file"]["inline"] == open("tree/" + r["path"], "rb").read() for r in rows if r["file"]])`
	if r := cli.Finish(cli.Program(testutil.Python(t), "-c", script)); r.Stdout != strings.Repeat("[True, True]\n", 3) {
		t.Errorf("pyarrow, Polars and DuckDB say:\n%s%s", r.Stdout, r.Stderr)
	}
}

// stretchesOf asks the kernel where a file's data is.
func stretchesOf(t *testing.T, path string) (found []view.Range) {
	f := testutil.Must(os.Open(path))
	defer f.Close()
	for end := int64(0); ; {
		start, err := f.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return found
		}
		testutil.Check(t, err)
		end = testutil.Must(f.Seek(start, unix.SEEK_HOLE))
		found = append(found, view.Range{Off: start, Size: end - start})
	}
}

func TestAMountShowsAndPunchesHoles(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	content := &sparsetest.Content{Size: 200 << 30, Stretches: []view.Range{{Off: 1 << 30, Size: 4 << 20}, {Off: 50 << 30, Size: 1 << 20}}}
	writeSparse(t, cli.Path("tree"), map[string]*sparsetest.Content{"disk": content})
	cli.Must("pack", "tree", "t.parquet")
	const edit = `fallocate -p -o 1025M -l 2M disk; fallocate -p -o 50G -l 1G disk; fallocate -z -o 199G -l 2G disk
		head -c 1M /dev/zero | tr '\0' x | dd of=disk bs=1M seek=102400 conv=notrunc iflag=fullblock status=none`
	want := []view.Range{{Off: 1 << 30, Size: 1 << 20}, {Off: 1027 << 20, Size: 1 << 20}, {Off: 100 << 30, Size: 1 << 20}}
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	cli.Shell("cd mnt; " + edit)
	for _, when := range []string{"staged", "committed"} {
		if got := stretchesOf(t, mount.Path("disk")); !slices.Equal(got, want) {
			t.Errorf("%s, the data is at %v, want %v", when, got, want)
		}
		cli.Shell(`cp mnt/disk copy; test $(stat -c %s copy) = $((201<<30)); test $(stat -c %b copy) -lt 7000; test $(stat -c %b mnt/disk) -lt 14000
			cmp -i 1G -n 1M copy tree/disk; cmp -i 1027M -n 2M copy tree/disk; cmp -i 1025M:0 -n 2M mnt/disk /dev/zero; rm copy`)
		mount.Unmount()
		mount = cli.MountAt("mnt", "t.parquet")
	}
	cli.Must("verify", "t.parquet")
}

func TestAPageThatIsOnlyMappedIsNoHole(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("mkdir tree; truncate -s 8M tree/f; parquetfs pack tree t.parquet")
	cli.MountAt("mnt", "--rw", "t.parquet")
	const script = `import mmap, os
f = os.open("mnt/f", os.O_RDWR); m = mmap.mmap(f, 0); m[5 << 20] = 1
print(os.lseek(f, 5 << 20, os.SEEK_DATA))`
	if r := cli.Finish(cli.Program(testutil.Python(t), "-c", script)); r.Stdout != fmt.Sprintln(5<<20) {
		t.Errorf("SEEK_DATA gave %s%s", r.Stdout, r.Stderr)
	}
}
