package edit_test

import (
	"path/filepath"
	"testing"

	fstree "github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
)

func TestACategoricalKeepsItsCategoriesInOrder(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `
sizes = pd.Categorical(["low", "high", "low"], ["low", "mid", "high"], ordered=True)
frame = pd.DataFrame(dict(name=list("abc"), data=[b"1", b"2", b"3"], size=sizes))
for name in "set", "deleted", "renamed":
    frame.to_parquet(name + ".parquet", row_group_size=2)`)
	c.Shell(`parquetfs convert --format hub --where "name != 'a'" set.parquet converted
		parquetfs edit --set size=high --where "name = 'a'" set.parquet
		parquetfs edit --delete --where "name = 'a'" deleted.parquet
		parquetfs edit --rename-column size=s --set s=huge --where "name = 'a'" renamed.parquet`)
	python(t, c, `
for name, values in ("set.parquet", "high high low"), ("deleted.parquet", "high low"), ("converted/data", "high low"), ("renamed.parquet", "huge high low"):
    column = pd.read_parquet(name).iloc[:, 2]
    assert list(column) == values.split() and column.cat.ordered, (name, column)
    assert list(column.cat.categories) == ["low", "mid", "high"] + ["huge"] * ("huge" in values), (name, column)`)
}

func TestACategoricalTakesNoMoreThanItsTypeCanNumber(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `
kinds = pd.Categorical(["0", "0"], [str(i) for i in range(126)])
pd.DataFrame(dict(name=["a", "b"], data=[b"1", b"2"], kind=kinds)).to_parquet("t.parquet", row_group_size=1)`)
	c.Must("edit", "--set", "kind=x", "--where", "name = 'b'", "t.parquet")
	wantFailure(t, c.Run("edit", "--set", "kind=y", "--where", "name = 'a'", "t.parquet"), "128 categories in kind")
	python(t, c, `assert list(pd.read_parquet("t.parquet").kind) == ["0", "x"]`)
}

func TestConvertDoesNotLoseAnIndexThatIsOnlyARange(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	python(t, c, `pd.DataFrame(dict(name=["a", "b"], data=[b"1", b"2"]), pd.RangeIndex(7, 9, name="id")).to_parquet("t.parquet")`)
	wantFailure(t, c.Run("convert", "--format", "hub", "--where", "name = 'b'", "t.parquet", "out"), `index "id"`, "index=True")
	wantFailure(t, c.Run("convert", "t.parquet", "out.parquet"), `index "id"`, "index=True")
	c.Must("convert", "--format", "hub", "t.parquet", "out")
	python(t, c, `assert list(pd.read_parquet("out/data").index) == [7, 8]`)
}

func TestFilesThatDescribeAShardDoNotGoStale(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `
rows = pa.table(dict(name=["a", "b"], data=[b"1", b"2"], id=[0, 1], day=[1, 2]))
pq.write_to_dataset(rows, "t", partition_cols=["day"], basename_template="part-{i}.parquet")
pq.write_metadata(rows.schema, "t/_metadata")
for day in "12":
    open(f"t/day={day}/.part-0.parquet.crc", "wb").write(b"crc\0")`)
	for _, source := range []string{"t", "t/day=1", "t/day=1/part-0.parquet"} {
		wantFailure(t, c.Run("edit", "--set", "id=5", source), "t/_metadata describes the shards")
	}
	mount := c.MountAt("mnt", "--rw", "t")
	c.Shell("echo new > mnt/day=1/a")
	wantFailure(t, c.Run("commit", "mnt"), "remove _metadata")
	c.Shell("rm t/_metadata")
	mount.Unmount()
	c.Shell(`test "$(parquetfs cat t day=1/a)" = new && test ! -e t/day=1/.part-0.parquet.crc && test -e t/day=2/.part-0.parquet.crc`)
}

func TestGeoParquetMetadataStaysTrue(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `
import json, os
os.mkdir("t")
for x, split in enumerate(["train", "test"]):
    geo = dict(columns=dict(shape=dict(bbox=[x, x, x, x], covering=dict(bbox=dict(xmin=["box", "xmin"])))))
    rows = pa.table(dict(name=[split], data=[b"1"], shape=[dict(x=x, y=x)], box=[dict(xmin=x)], id=[x]))
    pq.write_table(rows.replace_schema_metadata(dict(geo=json.dumps(geo))), f"t/{split}.parquet")`)
	for _, flag := range []string{`--set=shape={"x":5,"y":5}`, "--rename-column=shape=s", "--drop-column=box"} {
		wantFailure(t, c.Run("edit", flag, "t"), "GeoParquet")
	}
	wantFailure(t, c.Run("edit", "--move-to", "test", "--where", "id = 0", "t"), "GeoParquet")
	c.Must("edit", "--move-to", "val", "--set", "id=9", "--where", "id = 0", "t")
}

func TestNoSplitIsAddedThatWouldHideRowsFromDatasets(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `
import os
for name in "words/train.parquet", "plain/photos.parquet", "hub/data/train-00000-of-00001.parquet":
    os.makedirs(os.path.dirname(name))
    pq.write_table(pa.table(dict(name=["a", "b"], data=[b"1", b"2"])), name)`)
	move := func(split, source string) clitest.Result {
		return c.Run("edit", "--move-to", split, "--where", "name = 'a'", source)
	}
	wantFailure(t, move("holdout", "words"), "pass over holdout.parquet")
	wantFailure(t, move("test", "plain"), "pass over photos.parquet")
	testutil.WantParts(t, move("holdout", "hub/data").Stdout, "1 renamed")
	c.Shell(`printf -- '---\nconfigs: [{config_name: default}]\n---\n' > words/README.md`)
	testutil.WantParts(t, move("holdout", "words").Stdout, "1 renamed")
	testutil.WantParts(t, c.Shell("cat words/README.md").Stdout, "split: holdout")
}

func TestAClassIsRenamedAlthoughARowOfItShowsNoFile(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `
features = '{"info": {"features": {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}}}'
rows = pa.table(dict(name=list("abc"), data=[b"1", None, b"3"], label=[0, 0, 1]))
pq.write_table(rows.replace_schema_metadata(dict(huggingface=features)), "t.parquet")`)
	mount := c.MountAt("mnt", "--rw", "--name", "{label}/{name}", "t.parquet")
	c.Shell("mv mnt/cat mnt/lion")
	mount.Unmount()
	tabletest.Python(t, c.Dir, `
import json
rows = pq.read_table("t.parquet")
assert json.loads(rows.schema.metadata[b"huggingface"])["info"]["features"]["label"]["names"] == ["lion", "dog"]
assert rows["label"].to_pylist() == [0, 0, 1]`)
}

const numberColumns = `pq.write_table(pa.table(dict(name=["a"], data=[b"1"], n=[1], score=[0.5])), "t.parquet")`

func TestNumbersAreSpelledAsOtherProgramsSpellThem(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, numberColumns)
	for _, cell := range []string{"1_0", "0x1p4"} {
		c.Shell(`printf 'file_name,score\na,` + cell + `\n' > s.csv`)
		wantFailure(t, c.Run("edit", "--from", "s.csv", "t.parquet"), "score takes a number")
	}
	mount := c.MountAt("mnt", "--rw", "--sidecar", "json", "t.parquet")
	c.Shell(`echo '{"n": 6.05}' > mnt/a.json`)
	wantFailure(t, c.Run("commit", "mnt"), "n takes a whole number")
	c.Shell(`echo '{"n": 6.0}' > mnt/a.json`)
	mount.Unmount()
	tabletest.Python(t, c.Dir, `assert pq.read_table("t.parquet")["n"].to_pylist() == [6]`)
}

func TestCommitRefusesAMessageThatWouldBeLost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tabletest.Python(t, dir, numberColumns)
	editor, err := fstree.Edit(t.Context(), filepath.Join(dir, "t.parquet"), fstree.EditOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer editor.Close()
	if err := editor.SetColumn(t.Context(), "a", "n", "2"); err != nil {
		t.Fatal(err)
	}
	_, err = editor.Commit(t.Context(), "Second")
	testutil.WantError(t, err, "the message would be lost")
	if _, err := editor.Commit(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	tabletest.Python(t, dir, `assert pq.read_table("t.parquet")["n"].to_pylist() == [2]`)
}

func TestNoRowIsPutBesideThePartitions(t *testing.T) {
	t.Parallel()
	c := clitest.New(t)
	tabletest.Python(t, c.Dir, `
rows = pa.table(dict(name=["a", "b"], data=[b"1", b"2"], day=[1, 2]))
pq.write_to_dataset(rows, "t/train", partition_cols=["day"], basename_template="part-{i}.parquet")`)
	wantFailure(t, c.Run("edit", "--move-to", "test", "--where", "name = 'a'", "t"), "its folders are partitions")
}
