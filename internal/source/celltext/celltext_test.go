package celltext_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func openFile(t *testing.T, path string) *parquet.File {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// wantTexts compares a field in the first rows. A null is "NULL".
func wantTexts(t *testing.T, file *parquet.File, field string, want ...string) {
	t.Helper()
	for row, w := range want {
		features, _ := card.FooterFeatures(file.Value(card.FooterKey))
		text, null, err := celltext.NewReader(file, celltext.LabelsOf(file.Schema(), features), nil).Text(file.Schema().Find(field), int64(row))
		if null {
			text = []byte("NULL")
		}
		if err != nil || string(text) != w {
			t.Errorf("%s in row %d: got %s (%v), want %s", field, row, text, err, w)
		}
	}
}

func TestTextOfPyarrowColumns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	out, err := exec.Command(testutil.Python(t), "-c", testutil.WithoutPandas+`
import datetime as dt, decimal, json, sys, uuid
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
label = {"_type": "ClassLabel", "names": ["cat", "dog"]}
features = {"label": label, "labels": {"_type": "List", "feature": label}, "old": [label],
            "objects": {"_type": "Sequence", "feature": {"kind": label}}}
pq.write_table(pa.table({
    "text": ["a\"\n\u2028é", None], "bytes": [b"\xff", b""], "flag": [True, False], "small": pa.array([-3, None], pa.int8()),
    "u32": pa.array([2**32 - 1, 0], pa.uint32()), "u64": pa.array([2**64 - 1, 0], pa.uint64()),
    "floats": pa.array([[0.1, 2, float("nan")], []], pa.list_(pa.float32())), "half": pa.array(np.array([-1.5, np.inf], "float16")),
    "decimal": [decimal.Decimal("-0.05"), decimal.Decimal("12.30")], "date": [dt.date(1969, 12, 31), None],
    "time": [dt.time(1, 2, 3, 4000), None], "stamp": [dt.datetime(1969, 12, 31, 23, 59, 59, 500000), None],
    "uuid": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
    "nested": [{"a": [[1, None], [], None], "b": {"s": "\"\n\u2028", "raw": b"\xff"}}, {"a": None, "b": None}],
    "map": pa.array([[(1, ["x"]), (2, None)], []], pa.map_(pa.int32(), pa.list_(pa.string()))),
    "items": [[{"n": 1}, None, {"n": 3}], None],
    "label": [1, -1], "labels": [[0, 1, -1], None], "old": [[1], []], "objects": [{"kind": [1]}, None],
}, metadata={"huggingface": json.dumps({"info": {"features": features}})}), sys.argv[1])`, path).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	file := openFile(t, path)
	for field, want := range map[string][]string{
		"text": {"a\"\n\u2028é", "NULL"}, "bytes": {"\xff", ""}, "flag": {"true", "false"}, "small": {"-3", "NULL"},
		"u32": {"4294967295"}, "u64": {"18446744073709551615"}, "floats": {"[0.1,2.0,null]", "[]"}, "half": {"-1.5", "+Inf"},
		"decimal": {"-0.05", "12.30"}, "date": {"1969-12-31"}, "time": {"01:02:03.004"}, "stamp": {"1969-12-31T23:59:59.5Z"},
		"uuid":   {"00000000-0000-0000-0000-000000000001"},
		"nested": {`{"a":[[1,null],[],null],"b":{"s":"\"\n\u2028","raw":"/w=="}}`, `{"a":null,"b":null}`}, "nested.b.raw": {"\xff", "NULL"},
		"map": {`{"1":["x"],"2":null}`, "{}"}, "items": {`[{"n":1},null,{"n":3}]`, "NULL"}, "items.list.element.n": {"[1,null,3]", "NULL"},
		"label": {"dog", "-1"}, "labels": {`["cat","dog",null]`}, "old": {`["dog"]`}, "objects": {`{"kind":["dog"]}`},
	} {
		wantTexts(t, file, field, want...)
	}
}

func TestOlderSpellingsOfLists(t *testing.T) {
	data := testutil.ParquetTesting(t)
	wantTexts(t, openFile(t, filepath.Join(data, "old_list_structure.parquet")), "a", "[[1,2],[3,4]]")
	wantTexts(t, openFile(t, filepath.Join(data, "repeated_no_annotation.parquet")), "phoneNumbers",
		"NULL", "NULL", `{"phone":[]}`, `{"phone":[{"number":5555555555,"kind":null}]}`)
}

func TestTimesSurviveWriting(t *testing.T) {
	late, early := time.Unix(1_700_000_000, 123_456_789), time.Unix(-86_401, 5)
	for _, c := range []struct {
		column     parquet.Node
		like       int64
		time, want time.Time
	}{
		{parquet.Node{Type: parquet.Int96}, 0, late, late},
		{parquet.Node{Type: parquet.Int96}, 0, early, early},
		{parquet.Node{Type: parquet.Int64, Annotation: parquet.AsTimestamp, Unit: time.Millisecond}, 0, early, time.Unix(-86_401, 0)},
		{parquet.Node{Type: parquet.Int32}, 0, late, late.Truncate(time.Second)},
		{parquet.Node{Type: parquet.Int64}, 1.6e12, late, late.Truncate(time.Millisecond)},
		{parquet.Node{Type: parquet.Int64}, 1.6e18, late, late},
		{parquet.Node{Type: parquet.Double}, 0, late, late.Round(time.Microsecond)},
	} {
		if got := celltext.Time(&c.column, celltext.TimeValue(&c.column, c.time, celltext.IntValue(&c.column, c.like))); !got.Equal(c.want) {
			t.Errorf("%v: got %v, want %v", c.column.Type, got, c.want)
		}
	}
}
