package interop

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// withSpark runs a check where Spark can reach no other machine. It makes the test a
// long one, since it needs Spark and Java installed.
func withSpark(t *testing.T, check func(*testing.T)) {
	testutil.Long(t)
	testutil.OnlyLoopback(t, func() { check(t) })
}

func sparkPython(t testing.TB) string {
	python := os.Getenv("PARQUETFS_SPARK")
	if python == "" {
		testutil.Missing(t, "run interop/spark.sh to test with Spark")
	}
	return python
}

func TestSparkAndDuckDBAgreeWithTheMount(t *testing.T) { withSpark(t, checkEditedShards) }
func TestSparkGetsEveryByte(t *testing.T)              { withSpark(t, checkEveryCodec) }
func TestSparkBinaryFileTableMounts(t *testing.T)      { withSpark(t, checkBinaryFileTable) }

func checkEditedShards(t *testing.T) {
	cli := clitest.New(t)
	makeTree(t, cli.Path("tree"))
	shards := packShards(t, cli)
	edit(t, cli, shards)
	want := rowsOf(t, cli.Mount(shards.Path).Dir)
	for _, name := range []string{"spark", "duckdb"} {
		t.Run(name, func(t *testing.T) { expectShards(t, inPython(name, sparkPython), shards, want) })
	}
}

func checkEveryCodec(t *testing.T) {
	cli := clitest.New(t)
	want := makeTree(t, cli.Path("tree"))
	var sources []source
	for _, codec := range codecs {
		if codec != "brotli" { // Spark comes without it
			sources = append(sources, pack(cli, manyPages+"--codec="+codec), pack(cli, manyPages+"--page-version=2 --codec="+codec))
		}
	}
	annotated := pack(cli, "--format=file --self-ref-threshold=never")
	// Spark is the one reader here that skips pages by the page index.
	edited := pack(cli, manyPages)
	narrowed, rows := somePaths(edited, edit(t, cli, edited))
	found := inPython("spark", sparkPython)(t, append(sources, narrowed, annotated)...)
	for i, s := range sources {
		sorted(found[i].Entries)
		compareRows(t, s.Path, found[i], want)
	}
	compareRows(t, "some paths", found[len(sources)], rows)
	last := found[len(sources)+1]
	t.Logf("the file format: %d rows; %.200s", len(last.Entries), last.Error)
}

func checkBinaryFileTable(t *testing.T) {
	python, cli := sparkPython(t), clitest.New(t)
	// Spark leaves out empty files, and keeps times to the millisecond.
	names := []string{"a.txt", "with space.bin", "100%.txt", "猫.png", "sub/deep/b.txt", "sub/c#d?.txt", "other/a.txt"}
	for i, name := range names {
		write(t, cli.Path("tree", name), noise(i, 1+i*200_000))
		testutil.Check(t, os.Chtimes(cli.Path("tree", name), time.Time{}, time.UnixMilli(1_600_000_000_123+int64(i)*86_400_007)))
	}
	runScript(t, cli, python, nil, "localspark.py", cli.Path("tree"), cli.Path("table"))
	mount := cli.Mount("table")
	files := func(dir string) (lines string) {
		for _, e := range rowsOf(t, dir) {
			if e.Inline != "" {
				lines += fmt.Sprintln(e.Path, e.Length, e.Mtime, e.Inline)
			}
		}
		return lines
	}
	if got, want := files(mount.Path(cli.Path("tree"))), files(cli.Path("tree")); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
