package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// damagedTable packs 400 files in pages of 14 rows, and flips a bit in one page of a column.
func damagedTable(t *testing.T, column string, nth int) *clitest.CLI {
	cli := clitest.New(t)
	cli.Shell(`mkdir -p tree/{a,b}; for i in {100..299}; do echo a $i > tree/a/$i; echo b $i > tree/b/$i; done
		parquetfs pack --page-row-limit 14 tree t.parquet; cp t.parquet sound.parquet`)
	data := testutil.Must(os.ReadFile(cli.Path("t.parquet")))
	f := testutil.Must(parquet.Open(strings.NewReader(string(data)), int64(len(data)), parquet.ReaderOptions{}))
	pages := testutil.Must(f.Pages(0, f.Schema().Find(column)))
	for range nth {
		testutil.Must(pages.NextHeader())
	}
	page := testutil.Must(pages.NextHeader())
	data[page.Offset+page.HeaderSize+page.BodySize-1] ^= 1
	testutil.Check(t, os.WriteFile(cli.Path("t.parquet"), data, 0o644))
	return cli
}

func damageSays(t *testing.T, r clitest.Result, want string) {
	t.Helper()
	if r.Status != 1 || !strings.Contains(r.Stderr, want) {
		t.Errorf("exit status %d, and no %q in:\n%s", r.Status, want, r.Stderr)
	}
}

func damageCounts(t *testing.T, cli *clitest.CLI, script string, want int) {
	t.Helper()
	if got := strings.TrimSpace(cli.Shell("(" + script + " || true) | wc -l").Stdout); got != fmt.Sprint(want) {
		t.Errorf("%s gives %s lines, want %d", script, got, want)
	}
}

func TestLostNamesCostOnlyTheirFiles(t *testing.T) {
	t.Parallel()
	cli := damagedTable(t, "path", 14) // the last six files of a, the directory b, and its first seven
	damageSays(t, cli.Run("extract", "t.parquet", "out"), "13 entries could not be extracted; 1 entry got default attributes")
	damageCounts(t, cli, "find out -type f", 387)
	damageSays(t, cli.Run("ls", "-R", "t.parquet"), "convert --salvage")
	damageCounts(t, cli, "parquetfs ls -R t.parquet", 389)
	damageSays(t, cli.Run("cat", "t.parquet", "b/100"), "names lost: 14")
	if r := cli.Run("diff", "sound.parquet", "t.parquet"); r.Status == 0 || !strings.HasPrefix(r.Stdout, "no changes found in what could be read") {
		t.Errorf("diff ends with %d and says:\n%s", r.Status, r.Stdout)
	}
	damageSays(t, cli.Run("extract", "--salvage", "t.parquet", "all"), "13 entries had no name, so see lost+found")
	damageCounts(t, cli, "find all -type f -exec cat {} + | sort -u", 400)

	m := cli.Mount("--rw", "t.parquet")
	damageCounts(t, cli, "ls -U "+m.Path("a"), 194)
	for _, script := range []string{"ls a", "cat b/100", "touch b/100x"} {
		if r := cli.Finish(cli.Program("sh", "-c", "cd "+m.Dir+"; LC_ALL=C "+script)); r.Status == 0 || !strings.Contains(r.Stderr, "Input/output error") {
			t.Errorf("%s: %d, %s", script, r.Status, r.Stderr)
		}
	}
	cli.Shell("cd " + m.Dir + "; echo new > b/new; rm a/100")
	m.Unmount()
	damageSays(t, cli.Run("verify", "t.parquet"), "names lost: 14")
	damageSays(t, cli.Run("extract", "t.parquet", "later"), "13 entries could not be extracted")
	damageCounts(t, cli, "find later/b -type f", 194)
	if r := cli.Run("convert", "--salvage", "t.parquet", "mended.parquet"); r.Status != 1 || strings.Count(r.Stderr, "names lost") != 1 {
		t.Errorf("convert ends with %d and says:\n%s", r.Status, r.Stderr)
	}
	cli.Must("verify", "mended.parquet")
	damageCounts(t, cli, "parquetfs ls mended.parquet lost+found", 13)
	damageCounts(t, cli, "parquetfs ls mended.parquet b", 194)
}

func TestAMountRepairsATableWhoseAttributesAreLost(t *testing.T) {
	t.Parallel()
	cli := damagedTable(t, "mtime", 0) // the top directory, a, and its first twelve files
	damageSays(t, cli.Run("extract", "t.parquet", "out"), "12 entries could not be extracted; 2 entries got default attributes")
	damageSays(t, cli.Run("ls", "-l", "t.parquet"), "attributes lost")
	damageSays(t, cli.Run("extract", "--salvage", "t.parquet", "all"), "14 entries got default attributes")
	cli.Shell("diff -r tree all")

	m := cli.Mount("--rw", "t.parquet")
	cli.Shell("cd " + m.Dir + "; echo more >> b/100; parquetfs commit .; ! cat a/100")
	damageSays(t, cli.Run("verify", "t.parquet"), "a/100")
	cli.Shell(fmt.Sprintf("rm -f %[1]s/a/{100..111}; cp tree/a/100 %[1]s/a; touch %[1]s", m.Dir))
	m.Unmount()
	cli.Must("verify", "t.parquet")
	damageCounts(t, cli, "parquetfs ls t.parquet a", 189)
}

func TestACommitThatDamageStopsGivesOnlyTheWayOutThatWorks(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ column, edit, advice, repair string }{
		{"file.inline", "echo more >> a/113", "remove it or replace all of it", "echo new > a/113"},
		{"mtime", "mv a c", "give it its old name back", "mv c a"},
	} {
		cli := damagedTable(t, c.column, 1)
		m := cli.Mount("--rw", "t.parquet")
		cli.Shell("cd " + m.Dir + "; " + c.edit)
		r := cli.Run("commit", m.Dir)
		damageSays(t, r, c.advice)
		if strings.Contains(r.Stderr, "backup") || strings.Contains(r.Stderr, "again") {
			t.Errorf("there is other advice in:\n%s", r.Stderr)
		}
		cli.Shell("cd " + m.Dir + "; " + c.repair)
		m.Unmount()
	}
}

func TestAWrongCardIsNotToBeSalvaged(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell(`mkdir photos; echo 1 > photos/a.jpg; parquetfs pack --format hub photos dataset
		sed -i 's/num_examples: 1/num_examples: 2/' dataset/README.md`)
	damageSays(t, cli.Run("verify", "dataset"), "1 problem in its card")
}
