package catalog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

// icebergWith returns a table whose metadata files all have a, but for the one that is current.
func icebergWith(t *testing.T, current string, others ...string) string {
	dir := t.TempDir()
	put(t, dir, "x", dataFile(t, "a"))
	writeIceberg(t, dir, manifestEntry{0, 1, "x", "1", "PARQUET", 1})
	testutil.Check(t, os.Rename(filepath.Join(dir, "metadata", "v1.gz.metadata.json"), filepath.Join(dir, "metadata", current)))
	for i, name := range others {
		put(t, dir, "metadata/"+name, fmt.Sprintf(`{"format-version":2,"schemas":[{"fields":[]}],"last-updated-ms":%d}`, 100-i))
	}
	return dir
}

func TestAHintIsFollowedToTheLastVersionInARow(t *testing.T) {
	for _, hint := range []string{"8", "9\r\n", "10", "v8", "v9.metadata.json"} {
		dir := icebergWith(t, "v10.gz.metadata.json", "v8.metadata.json", "v9.metadata.json", "v12.metadata.json", "00009-x.metadata.json")
		put(t, dir, "metadata/version-hint.text", hint)
		expectPaths(t, dir, option.Read{}, "day=1/a")
	}
	for _, hint := range []string{"", "7", "-1", "eight", "\x00"} {
		dir := icebergWith(t, "v8.metadata.json")
		put(t, dir, "metadata/version-hint.text", hint)
		expectRefusal(t, dir, option.Read{}, "version-hint.text says")
	}
}

func TestWithoutAHintOnlyALoneMetadataFileIsShown(t *testing.T) {
	expectPaths(t, icebergWith(t, "any.metadata.json"), option.Read{}, "day=1/a")
	dir := icebergWith(t, "v1.metadata.json", "00002-x.metadata.json", "00003-x.metadata.json")
	put(t, dir, "metadata/00004-cut.metadata.json", `{"location":`)
	expectRefusal(t, dir, option.Read{}, "the newest file: "+filepath.Join(dir, "metadata", "00002-x.metadata.json"))
}

func TestDeltaWinsOverIcebergOnlyIfItKeepsBoth(t *testing.T) {
	dir := icebergWith(t, "v1.metadata.json")
	put(t, dir, "y", dataFile(t, "b"))
	commit(t, dir, 0, deltaStart(plainFields, "none", ""), add("y"))
	expectRefusal(t, dir, option.Read{}, "_delta_log for the Delta table")
	expectPaths(t, dir+"/_delta_log/", option.Read{}, "b")
	expectPaths(t, dir+"/metadata/v1.metadata.json", option.Read{}, "day=1/a")
	commit(t, dir, 1, fmt.Sprintf(`{"metaData":{"schemaString":%q,"configuration":{"delta.universalFormat.enabledFormats":"hudi,iceberg"}}}`,
		`{"type":"struct","fields":[`+plainFields+`]}`))
	expectPaths(t, dir, option.Read{}, "b")
	expectPaths(t, dir, option.Read{Snapshot: "0"}, "b")

	plain := twoCommits(t)
	put(t, plain, "metadata", "a file of the user's")
	expectPaths(t, plain, option.Read{}, "a", "b")
}

func TestADataFileThatIsLiveTwiceIsAnError(t *testing.T) {
	dir := twoCommits(t)
	for _, again := range []string{
		add("x/../b.parquet"), add("file://" + dir + "/b.parquet"),
		`{"add":{"path":"b.parquet","deletionVector":{"storageType":"i"}}}`,
	} {
		commit(t, dir, 2, again)
		expectRefusal(t, dir, option.Read{}, "twice")
	}
	dir = icebergWith(t, "v1.gz.metadata.json")
	writeIceberg(t, dir, manifestEntry{0, 1, "x", "1", "PARQUET", 1}, manifestEntry{0, 2, "x", "2", "PARQUET", 1})
	expectRefusal(t, dir, option.Read{}, "the data file x twice")
}
