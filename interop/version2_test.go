package interop

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestEveryReaderOpensVersion2(t *testing.T) {
	cli := clitest.New(t)
	makeTree(t, cli.Path("tree"))
	upgraded := pack(cli, manyPages)
	mount := cli.Mount("--rw", upgraded.Path)
	const link = "; ln big/noise.bin noise-link; cp big/frames.txt frames-copy"
	cli.Shell("cd " + mount.Dir + link)
	wantUpgraded := rowsOf(t, mount.Dir)
	mount.Unmount()

	cli.Shell("cd tree" + link)
	want := rowsOf(t, cli.Path("tree"))
	sources, wantDeduped, seen := []source{upgraded, pack(cli, ""), pack(cli, manyPages+"--dedupe")}, slices.Clone(want), map[string]bool{}
	for i, e := range want {
		if e.Length > 0 && e.Checksum != "" && seen[e.Checksum] {
			wantDeduped[i].Checksum, wantDeduped[i].Inline = "", ""
		}
		seen[e.Checksum] = true
	}
	forEachReader(t, func(t *testing.T, _ string, read reader) {
		for i, got := range read(t, sources...) {
			compareRows(t, sources[i].Path, got, [][]entry{wantUpgraded, want, wantDeduped}[i])
			if len(got.Entries) == 0 {
				continue
			}
			of := func(column, path string) string {
				return got.Columns[column][slices.IndexFunc(got.Entries, func(e entry) bool { return e.Path == path })]
			}
			if number := of("hard_link", "noise-link"); number != of("hard_link", "big/noise.bin") || number == of("hard_link", "frames-copy") {
				t.Errorf("%s: the hard links have the number %s", sources[i].Path, number)
			}
			if isDuplicate := of("same_as", "frames-copy") != of("same_as", "big/frames.txt"); isDuplicate != (i == 2) {
				t.Errorf("%s: the copy is the same as %s", sources[i].Path, of("same_as", "frames-copy"))
			}
		}
	})
}

func TestTheManualsQueryGivesEveryDuplicateItsBytes(t *testing.T) {
	cli := clitest.New(t)
	cli.Shell("mkdir tree; echo one >tree/a; echo two >tree/b; cp tree/a tree/c; parquetfs pack --dedupe tree t.parquet")
	manual := cli.Shell("cat " + testutil.Testdata("..", "docs", "reference", "format.md")).Stdout
	query := regexp.MustCompile("(?s)```sql\n([^`]*same_as[^`]*)```").FindStringSubmatch(manual)[1]
	r := cli.Finish(cli.Program(testutil.Python(t), "-c", "import duckdb, sys; print(sorted(duckdb.sql(sys.argv[1]).fetchall()))", query))
	if got := strings.TrimSpace(r.Stdout); got != `[('.', None), ('a', b'one\n'), ('b', b'two\n'), ('c', b'one\n')]` {
		t.Errorf("DuckDB says %s%s", got, r.Stderr)
	}
}
