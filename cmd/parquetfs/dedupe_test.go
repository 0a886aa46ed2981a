package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestDuplicatesTakeOnlyTheirRows(t *testing.T) {
	t.Parallel()
	const files, contents, size, perRow = 1000, 20, 10_000, 150
	cli := clitest.New(t)
	for i := range files {
		write(t, cli.Path("src", fmt.Sprintf("%d/file-%d.bin", i%7, i)), noise(i%contents, size))
	}
	if said := cli.Must("pack", "src", "plain.parquet").Stderr; strings.Count(said, "--dedupe") != 1 {
		t.Errorf("want one notice:\n%s", said)
	}
	if said := cli.Must("pack", "--dedupe", "src", "packed.parquet").Stderr; strings.Contains(said, "--dedupe") {
		t.Errorf("want no notice:\n%s", said)
	}
	cli.Must("convert", "--dedupe", "plain.parquet", "converted.parquet")

	// The option is recorded, and holds within a commit and across commits.
	cli.Shell("mkdir nothing; parquetfs pack --dedupe nothing written.parquet")
	mount := cli.MountAt("mnt", "--rw", "written.parquet")
	cli.Shell("cp -a src/[0-2] mnt; parquetfs commit mnt; cp -a src/[3-6] mnt; touch -r src mnt")
	mount.Unmount()
	for _, table := range []string{"packed.parquet", "converted.parquet", "written.parquet"} {
		if got := len(read(t, cli.Path(table))); got > contents*size+files*perRow {
			t.Errorf("%s has %d bytes", table, got)
		}
		cli.Shell("parquetfs verify " + table + "; parquetfs diff plain.parquet " + table)
	}
	cli.Shell("parquetfs extract packed.parquet out; parquetfs convert --dedupe=false packed.parquet expanded.parquet")
	expectSame(t, describe(t, cli.Path("out")), describe(t, cli.Path("src")))
	expectLinks(t, cli.Path("out"), "")
	expectVersion(t, cli.Path("expanded.parquet"), "1")
}

func TestFewDuplicatesGetNoNotice(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	cli.Shell("cp src/deep/er/with* src/again")
	if said := cli.Must("pack", "--force", "src", "t.parquet").Stderr; strings.Contains(said, "--dedupe") {
		t.Errorf("want no notice:\n%s", said)
	}
}

// packDuplicates has a large and a small holder that sort before their duplicates.
func packDuplicates(t *testing.T, flags ...string) *clitest.CLI {
	cli := clitest.New(t)
	for _, name := range []string{"a.bin", "b.bin", "c/d.bin"} {
		write(t, cli.Path("src", name), noise(1, 3<<20))
	}
	for _, name := range []string{"e.txt", "f.json", "g.txt"} {
		write(t, cli.Path("src", name), "{}")
	}
	cli.Must(append([]string{"pack", "--dedupe", "src", "t.parquet"}, flags...)...)
	return cli
}

func TestDuplicatesAreFilesHoweverTheTableIsRead(t *testing.T) {
	t.Parallel()
	cli := packDuplicates(t)
	const reorder = `import duckdb
duckdb.sql("copy (from 't.parquet' order by path desc) to 'reordered.parquet'")
duckdb.sql("copy (from 't.parquet' where path != 'a.bin') to 'cut.parquet'")`
	if r := cli.Finish(cli.Program(testutil.Python(t), "-c", reorder)); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	cli.Shell(`parquetfs extract reordered.parquet out; diff -r src out; parquetfs verify reordered.parquet
		parquetfs convert reordered.parquet again.parquet; parquetfs diff t.parquet again.parquet
		parquetfs cat --where "path = 'c/d.bin'" t.parquet c/d.bin | cmp - src/a.bin
		parquetfs cat --name 'x/{name}' t.parquet x/g.txt | cmp - src/g.txt
		head -c -300 t.parquet >cut-off.parquet; parquetfs extract --salvage cut-off.parquet saved || true; diff -r src saved`)
	fails(t, cli.Run("extract", "cut.parquet", "rest"), "b.bin", "the row that has its bytes", "--dedupe=false")
	fails(t, cli.Run("mount", "--rw", "reordered.parquet", "out"), "duplicates", "parquetfs convert")
	fails(t, cli.Run("convert", "--format=hub", "t.parquet", "hub"), "--dedupe=false")
	cli.Shell("parquetfs convert --dedupe=false t.parquet whole.parquet; parquetfs convert --format=hub whole.parquet hub")
	cli.Shell("parquetfs convert --format=huggingface t.parquet hf.parquet; parquetfs cat hf.parquet c/d.bin | cmp - src/a.bin")
}

func TestDuplicatesOutliveTheirHolder(t *testing.T) {
	t.Parallel()
	for _, script := range []string{
		"rm a.bin e.txt", "mv a.bin z.bin; mv e.txt c", "echo more | tee -a a.bin >>e.txt", "mv b.bin a.bin; mv e.txt f.json",
		"cp a.bin z.bin; rm a.bin b.bin", "ln a.bin 0.bin; chmod 600 a.bin e.txt",
	} {
		cli := packDuplicates(t, "--shard-size=1M")
		mount := cli.MountAt("mnt", "--rw", "t.parquet")
		cli.Shell("(cd mnt; " + script + "); cd src; " + script)
		mount.Unmount()
		cli.MountAt("mnt", "t.parquet")
		cli.Shell("diff -r src mnt; parquetfs verify t.parquet")
		most := 4 << 20
		if strings.Contains(script, "more") {
			most *= 2
		}
		if stored := len(cli.Shell("cat t.parquet/*").Stdout); stored > most {
			t.Errorf("after %s, the table has %d bytes", script, stored)
		}
		if script == "rm a.bin e.txt" {
			contains(t, cli.Shell("getfattr -n user.mime_type mnt/f.json mnt/g.txt").Stdout, "application/json", "text/plain")
		}
	}
}

func TestASoundCopyIsNotGivenUpForADamagedOne(t *testing.T) {
	t.Parallel()
	cli := packDuplicates(t)
	damage(t, cli.Path("t.parquet"), read(t, cli.Path("src", "a.bin")))
	fails(t, cli.Run("cat", "t.parquet", "b.bin"), "t.parquet")
	mount := cli.MountAt("mnt", "--rw", "t.parquet")
	cli.Shell("cp src/a.bin mnt/restored.bin")
	mount.Unmount()
	cli.Shell("parquetfs cat t.parquet restored.bin | cmp - src/a.bin")
}
