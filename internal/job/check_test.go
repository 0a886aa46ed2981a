package job_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func TestAMessageNeedsAHistory(t *testing.T) {
	dir, out := packDir(t, map[string][]byte{"a": {1}}), filepath.Join(t.TempDir(), "t.parquet")
	pack := func(w option.Write) error {
		_, err := job.Pack(t.Context(), dir, out, job.Options{Write: w, Force: true})
		return err
	}
	testutil.WantError(t, pack(option.Write{Message: "First"}), "has no history")
	if _, err := os.Stat(out); err == nil {
		t.Error("the table was written all the same")
	}
	testutil.Check(t, pack(option.Write{Message: "First", History: true}))
	testutil.Check(t, pack(option.Write{Message: "Second"}))
}

func TestNothingIsPackedIntoALake(t *testing.T) {
	dir := packDir(t, map[string][]byte{"a.png": {1}})
	for format, log := range map[string]string{"Delta": "_delta_log/00000000000000000000.json", "Iceberg": "metadata/v1.metadata.json"} {
		lake, link := packDir(t, map[string][]byte{log: []byte("{}"), "part=1/data": {}}), filepath.Join(t.TempDir(), "link")
		testutil.Check(t, os.Symlink(filepath.Join(lake, "part=1"), link))
		for out, w := range map[string]option.Write{
			filepath.Join(lake, "new.parquet"): {},
			filepath.Join(link, "new.parquet"): {},
			filepath.Join(lake, "shards"):      {ShardSize: 1 << 20},
			filepath.Join(lake, "dataset"):     {Format: job.Hub},
			lake:                               {Format: job.Hub},
		} {
			_, err := job.Pack(t.Context(), dir, out, job.Options{Write: w, Force: true})
			testutil.WantError(t, err, "inside the "+format+" table")
		}
		if entries := testutil.Must(os.ReadDir(lake)); len(entries) != 2 {
			t.Errorf("the %s table's folder holds %v", format, entries)
		}
	}
}

func TestAnOutputMayHaveARelativePath(t *testing.T) {
	dir := packDir(t, map[string][]byte{"a": {1}})
	t.Chdir(packDir(t, map[string][]byte{"lake/_delta_log/00000000000000000000.json": []byte("{}")}))
	testutil.Must(job.Pack(t.Context(), dir, "t.parquet", job.Options{}))
	t.Chdir("lake")
	_, err := job.Pack(t.Context(), dir, "t.parquet", job.Options{})
	testutil.WantError(t, err, "inside the Delta table")
}
