package edit_test

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
)

func TestStatusTellsOfAnotherWriter(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	d.Shell("cp -r repo theirs; parquetfs edit --set caption=theirs --where 'label = 0' theirs")
	d.MountAt("mnt", "--rw", "repo")
	d.Shell("rm mnt/data/train/tr1.png; parquetfs status mnt; cp theirs/data/train* repo/data/new; mv repo/data/new " + trainShard)
	status := d.Run("status", "mnt")
	if status.Status != 1 {
		t.Errorf("status exited %d", status.Status)
	}
	testutil.WantParts(t, status.Stdout+status.Stderr, "changed by someone else", "parquetfs commit --reapply")
	d.Shell(`eval "$(parquetfs status mnt 2>&1 | grep -o 'parquetfs commit --reapply [^` + "`" + `]*')"`)
	d.wantRows("train|tr0 => train|tr0.png:#2|apple|theirs", "train|tr1 => gone", "train|tr3 => train|tr3.png:#5|apple|theirs")
}

func TestAConversionThatWasCommittedIsNotListedAsRemoved(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	mount := d.MountAt("mnt", "--rw", "repo")
	d.Shell("cd mnt/data/train; echo converted > tr0.jpg; parquetfs commit $TOP/mnt; rm tr0.png")
	if status := d.Must("status", "mnt").Stdout; strings.Contains(status, "removed") || !strings.Contains(status, "1 renamed, 1 modified") {
		t.Errorf("status says:\n%s", status)
	}
	mount.Unmount()
	d.wantRows("train|tr0 => train|tr0.jpg:converted|apple|fruit 0")
}

func TestUnlabelledIsNotNull(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	testutil.WantParts(t, d.Must("edit", "--dry-run", "--set", "label=-1", "--where", "label = 'plum'", "repo").Stdout, "label: plum -> -1")
	d.Must("edit", "--set", "label=-1", "--where", "label = 'plum'", "repo")
	testutil.WantParts(t, d.Must("edit", "--dry-run", "--set", "label=NULL", "--where", "label = -1", "repo").Stdout, "label: -1 -> null")
}

func TestSavingJSONKeepsWhatItShowsAsNull(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	tabletest.Python(t, d.Dir, `pq.write_table(pa.table({"name": ["a.bin"], "data": [b"x"], "v": [[1.0, float("nan"), None, float("-inf")]]}), "t.parquet")`)
	mount := d.MountAt("mnt", "--rw", asJSON, "t.parquet")
	d.Shell(`sed -i 's/1\.0/2.0/' mnt/a.json`)
	testutil.WantParts(t, d.Must("status", "mnt").Stdout, `[2.0,"NaN",null,"-Inf"]`)
	mount.Unmount()
	tabletest.Python(t, d.Dir, `v = pq.read_table("t.parquet")["v"].to_pylist()
assert repr(v) == "[[2.0, nan, None, -inf]]", v`)
}

func TestDuckDBReadsAVariantThatWasCleared(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	tabletest.Python(t, d.Dir, `import duckdb
duckdb.execute("""copy (select name, 'x'::blob as data, 7::variant as plain, {'a': 1}::variant as shredded
	from (values ('a.bin'), ('b.bin')) t(name)) to 't.parquet'""")`)
	mount := d.MountAt("mnt", "--rw", "--sidecar=v=plain", "t.parquet")
	d.Shell("rm mnt/a.v")
	mount.Unmount()
	d.Must("edit", "--set", "shredded=NULL", "--where", "name = 'b.bin'", "t.parquet")
	tabletest.Python(t, d.Dir, `import duckdb
rows = duckdb.execute("select plain::text, shredded.a::text from 't.parquet'").fetchall()
assert rows == [(None, '1'), ('7', None)], rows`)
}

func TestCodesStayTextInANewColumn(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	said := d.Shell(`printf 'file_name,phone,gene,vote,rate\ntr0.png,+44,2310009E13,+1,1e5\ntr1.png,33,7,-1,0.5\n' > new.csv
		parquetfs edit --from new.csv repo; parquetfs cat --metadata repo data/train/metadata.jsonl`)
	testutil.WantParts(t, said.Stdout, `"phone":"+44","gene":"2310009E13","vote":1,"rate":100000.0}`, `"phone":"33","gene":"7","vote":-1,"rate":0.5}`)
	testutil.WantParts(t, said.Stderr, `"phone" stays text`, `"gene" stays text`)
}
