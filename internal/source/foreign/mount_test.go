package foreign_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/option"
)

func TestDatasetsLoadsAMount(t *testing.T) {
	cli, table := clitest.New(t), testutil.Testdata("tables", "hf_imagefolder_duplicate_names.parquet")
	flat, byClass := cli.Mount("--metadata", table), cli.Mount("--name", "{label}/{name}", table)
	tabletest.Python(t, cli.Dir, fmt.Sprintf(`
import datasets
names = ["bird", "cat", "dog"]
want = sorted((row["image"]["bytes"], names[row["label"]]) for row in pq.read_table(%q).to_pylist())
for mount, name in (%q, lambda label: label), (%q, lambda label: names[label]):
    loaded = datasets.load_dataset("imagefolder", data_dir=mount, split="train")
    assert loaded[0]["image"].size[0] > 0
    rows = loaded.cast_column("image", datasets.Image(decode=False))
    assert sorted((open(row["image"]["path"], "rb").read(), name(row["label"])) for row in rows) == want`, table, flat.Dir, byClass.Dir))
}

func TestShellEditsOfAPyarrowTable(t *testing.T) {
	cli, dir := clitest.New(t), tabletest.Shapes(t)
	tabletest.Python(t, dir, `import shutil; shutil.copy("mixed.parquet", "before.parquet")`)
	mount := cli.Mount("--rw", filepath.Join(dir, "mixed.parquet"))
	cli.Shell(fmt.Sprintf(`
mkdir -p extra/empty && echo copied > extra/c.txt && chmod 600 extra/c.txt && echo synced > f3.txt
cp -a extra %[1]s/
rsync f3.txt %[1]s/d1/
cd %[1]s
sed -i s/text/edited/ d0/f2.txt
parquetfs commit %[1]s
echo more >> d1/f1.txt
mv d1/f7.txt seven
rm d0/f4.txt
test -d extra/empty && test "$(stat -c %%a extra/c.txt)" = 600
if ln -s seven link; then exit 1; fi`, mount.Dir))
	mount.Unmount()
	if log := mount.Log(); strings.Count(log, "last only until unmount") != 1 || !strings.Contains(log, "no place for symbolic links") {
		t.Errorf("the log is:\n%s", log)
	}
	tabletest.Python(t, dir, `
before, after = pq.ParquetFile("before.parquet"), pq.ParquetFile("mixed.parquet")
assert after.schema.equals(before.schema) and after.metadata.metadata == before.metadata.metadata
want, got = before.read().to_pylist(), after.read().to_pylist()
def changed(data): return dict(data=data, length=len(data), mtime=None)
for row, data in (1, b"text 1\nmore\n"), (2, b"edited 2\n"), (3, b"synced\n"): want[row].update(changed(data))
want[7].update(path="seven")
del want[4]
want.append(dict.fromkeys(want[0]) | changed(b"copied\n") | dict(path="extra/c.txt"))
got = [row | dict(mtime=None) if row["mtime"].year > 2020 else row for row in got]
assert got == want, [(g, w) for g, w in zip(got, want) if g != w]`)
}

func TestSecondMountDecodesNoPayloads(t *testing.T) {
	cli := clitest.New(t)
	tabletest.Python(t, cli.Dir, `
import os
table = pa.table({"name": [str(i) for i in range(200)], "data": [os.urandom(50000 + i) for i in range(200)]})
pq.write_table(table, "t.parquet", compression="zstd", row_group_size=30)`)
	list := func() (listing string, cost int64) {
		mount := cli.Mount("t.parquet")
		defer mount.Unmount()
		return cli.Shell("ls -li " + mount.Dir).Stdout, bytesRead(t, mount.PID)
	}
	want, cost := list()
	if got, again := list(); got != want || cost < 10e6 || again > 1e6 {
		t.Errorf("read %d bytes, then %d; same listing: %t", cost, again, got == want)
	}
}

func TestExtractStaysInItsTarget(t *testing.T) {
	cli, random := clitest.New(t), rand.New(rand.NewPCG(1, 4))
	outside := cli.Path("outside")
	testutil.Check(t, os.Mkdir(outside, 0o755))
	var rows [][][]byte
	for row := range 400 {
		name := []string{"", "a/", "../", "../outside/", outside + "/"}[random.IntN(5)] + awkwardName(random)
		if row%2 == 0 {
			rows = append(rows, treeRow(name, syscall.S_IFLNK|0o777, []byte(outside), nil))
		} else {
			rows = append(rows, treeRow(name, syscall.S_IFREG|0o644, nil, []byte("x")))
		}
	}
	cli.Must("extract", "--column", "data", writeTreeRows(t, rows...), "target")
	if got := cli.Shell("ls -A . outside; find target -type f -printf x | wc -c").Stdout; got != ".:\noutside\ntarget\n\noutside:\n200\n" {
		t.Errorf("got %q", got)
	}
}

func TestManyShardsWithFewDescriptors(t *testing.T) {
	testutil.NeedFUSE(t)
	shards := testutil.Scale(600, 2000)
	cli := clitest.New(t)
	options := parquet.WriterOptions{Codec: "snappy"}
	for i := range shards {
		tabletest.WriteNamed(t, cli.Path("shards", fmt.Sprintf("train-%05d-of-%05d.parquet", i, shards)), options, "a", strconv.Itoa(i)+"\n", "", "0\n")
	}
	out := cli.Shell(`
ulimit -n 256
mkdir mnt
parquetfs mount shards mnt
trap 'parquetfs unmount mnt' EXIT
find mnt -type f -exec cat {} + | awk '{ sum += $1 } END { print NR, sum }'`).Stdout
	if want := fmt.Sprintln(2*shards, shards*(shards-1)/2); !strings.HasSuffix(out, want) {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestLargePagesInBoundedMemory(t *testing.T) {
	testutil.Long(t)
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import duckdb, hashlib, random
r = random.Random(1)
blobs = [r.randbytes(r.randrange(50_000, 150_000)) for _ in range(5000)]
media = pa.table({"path": [str(i) for i in range(len(blobs))], "data": blobs})
for codec in "snappy", "gzip", "zstd":
    pq.write_table(media, f"pyarrow-{codec}.parquet", compression=codec)
    duckdb.sql(f"copy media to 'duckdb-{codec}.parquet' (compression {codec})")
open("sums", "w").writelines(hashlib.sha256(blob).hexdigest() + " " for blob in blobs)`)
	text, err := os.ReadFile(filepath.Join(dir, "sums"))
	testutil.Check(t, err)
	sums := strings.Fields(string(text))
	tables, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if len(sums) != 5000 || len(tables) != 6 {
		t.Fatalf("got %d sums and %d tables", len(sums), len(tables))
	}
	for _, table := range tables {
		t.Run(filepath.Base(table), func(t *testing.T) {
			mount := clitest.New(t).Mount(table)
			for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(sums)) {
				data, err := os.ReadFile(mount.Path(strconv.Itoa(i)))
				if err != nil || fmt.Sprintf("%x", sha256.Sum256(data)) != sums[i] {
					t.Fatalf("file %d is wrong: %v", i, err)
				}
			}
			peak := mount.PeakRSS() >> 20
			t.Logf("peak RSS: %d MiB", peak)
			if peak >= 300 && !clitest.Race() {
				t.Error("that is over 300 MiB")
			}
		})
	}
}

// BenchmarkRandomValue reads whole values of a file with pyarrow's defaults.
func BenchmarkRandomValue(b *testing.B) {
	const count = 2000
	dir := b.TempDir()
	tabletest.Python(b, dir, fmt.Sprintf(`
import os
pq.write_table(pa.table({"path": [str(i) for i in range(%d)], "data": [os.urandom(100_000) for _ in range(%[1]d)]}), "t.parquet")`, count))
	source, random := open(b, filepath.Join(dir, "t.parquet"), option.Read{}), rand.New(rand.NewPCG(1, 1))
	buffer := make([]byte, 100_000)
	for b.Loop() {
		id, err := source.Resolve(context.Background(), strconv.Itoa(random.IntN(count)))
		testutil.Check(b, err)
		_, err = source.ReadAt(context.Background(), id, buffer, 0)
		testutil.Check(b, err)
	}
}

func TestAMountShowsTheVersionThatItStartedWith(t *testing.T) {
	cli := clitest.New(t)
	for _, name := range []string{"train", "test", "new"} {
		tabletest.WriteNamed(t, cli.Path("repo", name+".parquet"), parquet.WriterOptions{}, "a.txt", name)
	}
	mount := cli.Mount("repo")
	if got := cli.Shell("cp repo/new.parquet t && mv t repo/train.parquet && rm repo/test.parquet && cat " + mount.Dir + "/{train,test}/a.txt").Stdout; got != "traintest" {
		t.Errorf("got %q", got)
	}
}
