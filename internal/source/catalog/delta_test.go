package catalog_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

const plainFields = `{"name":"path","type":"string"},{"name":"content","type":"binary"}`

func deltaStart(fields, mapping, features string) string {
	return fmt.Sprintf(`{"protocol":{"minReaderVersion":3,"readerFeatures":[%s]}}`+"\n"+
		`{"metaData":{"schemaString":%q,"configuration":{"delta.columnMapping.mode":%q}}}`,
		features, `{"type":"struct","fields":[`+fields+`]}`, mapping)
}

func commit(t testing.TB, dir string, version int, actions ...string) {
	put(t, dir, fmt.Sprintf("_delta_log/%020d.json", version), strings.Join(actions, "\n")+"\n")
}

func add(path string) string { return fmt.Sprintf(`{"add":{"path":%q}}`, path) }

// twoCommits returns a table that has a in version 0, and a and b in version 1.
func twoCommits(t *testing.T) string {
	dir := t.TempDir()
	put(t, dir, "a 1", dataFile(t, "a"))
	put(t, dir, "b.parquet", dataFile(t, "b"))
	commit(t, dir, 0, deltaStart(plainFields, "none", ""), add("a%201"))
	commit(t, dir, 1, add("b.parquet"))
	return dir
}

func TestADeltaLogIsWholeOrRefused(t *testing.T) {
	const log = "_delta_log/0000000000000000000"
	expectPaths(t, twoCommits(t), option.Read{}, "a", "b")
	expectPaths(t, twoCommits(t), option.Read{Snapshot: "0"}, "a")
	for _, c := range []struct{ file, content, want string }{
		{log + "1.json", "", "it is empty"},
		{log + "1.json", add("b.parquet")[:12], "1.json is damaged or cut short"},
		{log + "1.json", `{"add":{"path":"b.parquet","size":5}}`, "the table's log says 5"},
		{log + "1.json", add(strings.Repeat("x", 5000)), "5000 bytes"},
		{log + "1.json", add("gone.parquet"), "gone.parquet"},
		{log + "1.json", deltaStart(plainFields, "none", `"catalogManaged"`), `"catalogManaged"`},
		{log + "1.crc", `{"numFiles":3}`, "counts 3"},
		{log + "3.json", add("b.parquet"), "2.json, which is missing"},
		{log + "2.checkpoint.0000000001.0000000002.parquet", "", "gap"},
		{log + "1.checkpoint.parquet", "PAR1 and no more", "1.checkpoint.parquet"},
		{"_delta_log/_last_checkpoint", `{"version":2}`, "gap"},
	} {
		dir := twoCommits(t)
		put(t, dir, c.file, c.content)
		expectRefusal(t, dir, option.Read{}, c.want)
	}
}

func TestACheckpointInPartsCountsOnlyWhenItIsComplete(t *testing.T) {
	const part = "_delta_log/00000000000000000001.checkpoint.000000000%d.0000000002.parquet"
	dir := twoCommits(t)
	put(t, dir, fmt.Sprintf(part, 1), table(t, []*parquet.Node{{Name: "add", Children: []*parquet.Node{textColumn("path")}}},
		[]string{"a%201"}, []string{"b.parquet"}))
	expectPaths(t, dir, option.Read{}, "a", "b")
	testutil.Check(t, os.Remove(dir+"/_delta_log/00000000000000000000.json"))
	expectRefusal(t, dir, option.Read{}, "gap")
	put(t, dir, fmt.Sprintf(part, 2), table(t, []*parquet.Node{
		{Name: "protocol", Children: []*parquet.Node{{Name: "minReaderVersion", Type: parquet.Int32}}},
		{Name: "metaData", Children: []*parquet.Node{textColumn("schemaString")}},
	}, []string{"\x01\x00\x00\x00", `{"type":"struct","fields":[` + plainFields + `]}`}))
	expectPaths(t, dir, option.Read{}, "a", "b")
}

func TestAPathOutsideATableNeedsPermission(t *testing.T) {
	outside := t.TempDir()
	put(t, outside, "c.parquet", dataFile(t, "c"))
	for _, path := range []string{outside + "/c.parquet", "file://" + outside + "/c.parquet", "../" + filepath.Base(outside) + "/c.parquet", "link"} {
		dir := twoCommits(t)
		testutil.Check(t, os.Symlink(outside+"/c.parquet", dir+"/link"))
		commit(t, dir, 2, add(path))
		expectRefusal(t, dir, option.Read{}, "option AllowExternal")
		expectPaths(t, dir, option.Read{AllowExternal: []string{outside}}, "a", "b", "c")
	}
}

// pyiceberg's data files have field ids.
func TestDeltaColumnsAreMappedByID(t *testing.T) {
	stored := testutil.Must(filepath.Glob(testutil.Testdata("lake", "made", "iceberg-history", "data", "*")))[0]
	data := testutil.Must(os.ReadFile(stored))
	var fields []string
	var o option.Read
	for _, column := range testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{})).Schema().Columns() {
		id, _ := column.FieldID()
		name := fmt.Sprint("column", id)
		if column.Type == parquet.ByteArray && column.Annotation == parquet.Unannotated {
			o.Columns = []string{name}
		} else if column.Annotation == parquet.AsString && o.NameColumn == "" {
			o.NameColumn = name
		}
		fields = append(fields, fmt.Sprintf(
			`{"name":%q,"type":"binary","metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"unused"}}`, name, id))
	}
	dir := t.TempDir()
	put(t, dir, "data", data)
	commit(t, dir, 0, deltaStart(strings.Join(fields, ","), "id", `"columnMapping"`), add("data"))
	want := testutil.Must(show(t, stored, option.Read{}))
	if got, err := show(t, dir, o); err != nil || len(want) == 0 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	put(t, dir, "data", dataFile(t, "a"))
	expectRefusal(t, dir, o, "no field ids")
}

func TestAPartitionValueHasOneFolderHoweverItIsSpelt(t *testing.T) {
	for _, c := range []struct{ kind, first, second, want string }{
		{"decimal(12,2)", "1", "1.00", "1.00"},
		{"double", "1000000", "1.0E6", "1000000.0"},
		{"timestamp_ntz", "2024-03-01", "2024-03-01 00:00:00.000000", "2024-03-01 00%3A00%3A00"},
		{"timestamp", "2024-03-01T10:00:00.500000Z", "2024-03-01 10:00:00.5", "2024-03-01 10%3A00%3A00.5"},
		{"string", "01", "01", "01"},
	} {
		dir := t.TempDir()
		put(t, dir, "x", dataFile(t, "a"))
		put(t, dir, "y", dataFile(t, "b"))
		start := deltaStart(plainFields+`,{"name":"p","type":"`+c.kind+`"}`, "none", "")
		commit(t, dir, 0, strings.Replace(start, `"configuration"`, `"partitionColumns":["p"],"configuration"`, 1),
			fmt.Sprintf(`{"add":{"path":"x","partitionValues":{"p":%q}}}`, c.first), fmt.Sprintf(`{"add":{"path":"y","partitionValues":{"p":%q}}}`, c.second))
		expectPaths(t, dir, option.Read{}, "p="+c.want+"/a", "p="+c.want+"/b")
	}
}
