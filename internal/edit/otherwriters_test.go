package edit_test

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
)

// python runs a script that may use pandas, as pd.
func python(t *testing.T, c *clitest.CLI, script string) {
	t.Helper()
	c.Shell(testutil.Python(t) + " - <<'END'\nimport pandas as pd\n" + script + "\nEND")
}

func wantFailure(t *testing.T, result clitest.Result, parts ...string) {
	t.Helper()
	if result.Status != 1 {
		t.Errorf("it exited %d: %s", result.Status, result.Stdout)
	}
	testutil.WantParts(t, result.Stdout+result.Stderr, parts...)
}

func TestPandasReadsColumnsThatWereRenamedOrReplaced(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `
numbers = pd.array([1, None], dtype="Int64")
frame = pd.DataFrame(dict(name=["a", "b"], data=[b"1", b"2"], n=numbers, m=numbers, ok=[True, False], key=["k", "l"]))
frame.set_index("key").to_parquet("t.parquet")`)
	c.Shell(`printf 'file_name,m\na,text\n' > m.csv
		parquetfs edit --rename-column n=x --rename-column ok=n --rename-column x=ok --rename-column key=id --drop-column m --from m.csv t.parquet`)
	python(t, c, `
frame = pd.read_parquet("t.parquet")
assert frame.index.name == "id" and list(frame.index) == ["k", "l"], frame
assert frame.ok.dtype == "Int64" and list(frame.n) == [True, False] and frame.m["k"] == "text", frame`)
}

func TestAnIndexThatIsOnlyARangeIsNotLost(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `
frame = pd.DataFrame(dict(name=["a", "b"], data=[b"1", b"2"]))
frame.to_parquet("unnamed.parquet")
frame.index = pd.RangeIndex(100, 103, 2, name="id")
frame.to_parquet("range.parquet")
frame.to_parquet("stored.parquet", index=True)`)
	wantFailure(t, c.Run("edit", "--delete", "--where", "name = 'a'", "range.parquet"), `index "id"`, "index=True")
	c.Must("edit", "--delete", "--where", "name = 'a'", "unnamed.parquet")
	c.Must("edit", "--delete", "--where", "name = 'a'", "stored.parquet")
	python(t, c, `assert list(pd.read_parquet("stored.parquet").index) == [102]`)
}

func TestAnEnumOfPolarsTakesOnlyItsValues(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `
import polars as pl
kinds = pl.Enum(["cat", "é;1"])
pl.DataFrame(dict(name=["a"], data=[b"1"], kind=pl.Series(["cat"], dtype=kinds), tags=pl.Series([["cat"]], dtype=pl.List(kinds)))).write_parquet("t.parquet")`)
	wantFailure(t, c.Run("edit", "--set", "kind=fox", "t.parquet"), "kind is a Polars Enum")
	wantFailure(t, c.Run("edit", "--set", `tags=["cat","fox"]`, "t.parquet"), "tags[1] is a Polars Enum")
	wantFailure(t, c.Run("edit", "--rename-column", "kind=k", "--set", "k=fox", "t.parquet"), "k is a Polars Enum")
	testutil.WantParts(t, c.Must("edit", "--set", "kind=é;1", "t.parquet").Stdout, "1 with changed columns")
}

const filelessRows = `
import os
os.mkdir("repo")
pq.write_table(pa.table(dict(name=list("abcd"), data=[None, b"1", None, None], id=[0, 1, 2, 3])), "repo/train.parquet")
pq.write_table(pa.table(dict(name=["e"], data=[b"2"], id=[4])), "repo/test.parquet")`

func TestRowsWithoutFilesAreNotLeftInASplitThatIsGone(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, filelessRows)
	mount := c.MountAt("mnt", "--rw", "repo")
	for _, edit := range []string{"rm -r mnt/train", "mv mnt/train mnt/val"} {
		c.Must("discard", "mnt")
		c.Shell(edit)
		wantFailure(t, c.Run("commit", "mnt"), "train is gone, but rows that show no file are still in it (3)")
	}
	c.Shell("mkdir mnt/train")
	mount.Unmount()
	testutil.WantParts(t, c.Must("edit", "--move-to", "val", "--where", "data is null", "repo").Stdout, "3 renamed")
}

func TestDiffComparesRowsWithoutFiles(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, filelessRows)
	for edit, want := range map[string]string{
		"--delete --where id=0":       "removed train/(row 0) 1 removed;",
		"--delete --where id=1":       "removed train/b 1 removed;",
		"--set id=9 --where id=2":     "columns train/(row 2) id: 2 -> 9 1 with changed columns;",
		"--move-to test --where id=3": "renamed train/(row 3) -> test/(row 1) 1 renamed;",
	} {
		got := c.Shell("rm -rf new; cp -r repo new; parquetfs edit " + edit + " new >&2; parquetfs diff repo new").Stdout
		if !strings.HasPrefix(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("after %s, diff says:\n%s", edit, got)
		}
		testutil.WantParts(t, c.Must("diff", "--where", "id = 4", "repo", "new").Stdout, "no changes found")
	}
}

func TestAPartitionColumnIsNotCalledMissing(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `pq.write_to_dataset(pa.table(dict(name=["a"], data=[b"1"], day=[1])), "t", partition_cols=["day"])`)
	c.Shell(`printf 'file_name,day\na,2\n' > days.csv`)
	for _, flag := range []string{"--set=day=2", "--drop-column=day", "--from=days.csv"} {
		wantFailure(t, c.Run("edit", flag, "t"), "day comes from the names of the shards' folders")
	}
}
