package catalog_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hamba/avro/v2/ocf"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

const recorded = "s3a://elsewhere/table/"

type manifestEntry struct {
	content, sequence int
	path, day, format string
	rows              int
}

func avroFile(t *testing.T, schema string, codec ocf.CodecName, records ...map[string]any) []byte {
	var out bytes.Buffer
	encoder := testutil.Must(ocf.NewEncoder(schema, &out, ocf.WithCodec(codec), ocf.WithBlockLength(1)))
	for _, record := range records {
		testutil.Check(t, encoder.Encode(record))
	}
	testutil.Check(t, encoder.Close())
	return out.Bytes()
}

// writeIceberg describes files without field ids, partitioned by a column that they lack.
func writeIceberg(t *testing.T, dir string, entries ...manifestEntry) {
	var records []map[string]any
	for _, e := range entries {
		records = append(records, map[string]any{"status": 1, "sequence_number": e.sequence, "data_file": map[string]any{
			"content": e.content, "file_path": recorded + e.path, "file_format": e.format, "record_count": e.rows,
			"partition": map[string]any{"day": e.day}, "equality_ids": []int{1},
		}})
	}
	put(t, dir, "metadata/m.avro", avroFile(t, `{"type":"record","name":"e","fields":[{"name":"status","type":"int"},
		{"name":"sequence_number","type":"int"},{"name":"data_file","type":{"type":"record","name":"f","fields":[
		{"name":"content","type":"int"},{"name":"file_path","type":"string"},{"name":"file_format","type":"string"},
		{"name":"record_count","type":"int"},{"name":"equality_ids","type":{"type":"array","items":"int"}},
		{"name":"partition","type":{"type":"record","name":"p","fields":[{"name":"day","type":"string"}]}}]}}]}`, ocf.Snappy, records...))
	put(t, dir, "metadata/list.avro", avroFile(t, `{"type":"record","name":"m","fields":[{"name":"manifest_path","type":"string"},
		{"name":"added_files_count","type":"int"},{"name":"existing_files_count","type":"int"}]}`, ocf.ZStandard,
		map[string]any{"manifest_path": recorded + "metadata/m.avro", "added_files_count": len(entries), "existing_files_count": 0}))
	var metadata bytes.Buffer
	stream := gzip.NewWriter(&metadata)
	fmt.Fprintf(stream, `{"format-version":2,"location":%q,"current-snapshot-id":7,"refs":{"first":{"snapshot-id":7,"type":"tag"}},
		"snapshots":[{"snapshot-id":7,"manifest-list":"%[1]smetadata/list.avro","summary":{"total-data-files":"1"}}],
		"schemas":[{"fields":[{"id":1,"name":"name","type":"string"},{"id":2,"name":"data","type":"binary"},{"id":3,"name":"day","type":"string"}]}],
		"partition-specs":[{"fields":[{"source-id":3,"transform":"identity"}]}],"properties":{"schema.name-mapping.default":%q}}`,
		recorded, `[{"field-id":1,"names":["path"]},{"field-id":2,"names":["content"]}]`)
	testutil.Check(t, stream.Close())
	put(t, dir, "metadata/v1.gz.metadata.json", metadata.Bytes())
}

func positions(t *testing.T, file string, row uint64) []byte {
	return table(t, []*parquet.Node{textColumn("file_path"), {Name: "pos", Type: parquet.Int64}},
		[]string{recorded + file, string(binary.LittleEndian.AppendUint64(nil, row))})
}

func TestIcebergDeletesFollowSequenceNumbersAndPartitions(t *testing.T) {
	const data, position, equality = 0, 1, 2
	dir := t.TempDir()
	put(t, dir, "x", dataFile(t, "a", "b", "c"))
	put(t, dir, "y", dataFile(t, "b"))
	put(t, dir, "first-of-x", positions(t, "x", 0))
	put(t, dir, "past-x", positions(t, "x", 3))
	put(t, dir, "every-b", dataFile(t, "b"))
	write := func(deletes manifestEntry) {
		writeIceberg(t, dir, manifestEntry{data, 5, "x", "1/2", "PARQUET", 3}, manifestEntry{data, 5, "y", "3", "PARQUET", 1}, deletes)
	}
	const a, b, c, otherB = "day=1%2F2/a", "day=1%2F2/b", "day=1%2F2/c", "day=3/b"
	for deletes, want := range map[manifestEntry][]string{
		{position, 4, "first-of-x", "1/2", "PARQUET", 1}: {a, b, c, otherB},
		{position, 5, "first-of-x", "1/2", "PARQUET", 1}: {b, c, otherB},
		{equality, 5, "every-b", "1/2", "PARQUET", 1}:    {a, b, c, otherB},
		{equality, 6, "every-b", "1/2", "PARQUET", 1}:    {a, c, otherB},
		{equality, 6, "every-b", "3", "PARQUET", 1}:      {a, b, c},
	} {
		write(deletes)
		expectPaths(t, dir, option.Read{Snapshot: "first"}, want...)
	}
	write(manifestEntry{position, 5, "first-of-x", "1/2", "PARQUET", 1})
	got, err := show(t, dir, option.Read{Name: "{row}"})
	if len(got) != 3 || got["day=1%2F2/"+naming.RowName(2)] != "c" {
		t.Errorf("a deleted row must leave its number unused: got %q, %v", got, err)
	}
	write(manifestEntry{position, 5, "past-x", "1/2", "PARQUET", 1})
	expectRefusal(t, dir, option.Read{}, "deletes row 3")
	write(manifestEntry{data, 5, "z", "3", "ORC", 1})
	expectRefusal(t, dir, option.Read{}, `"ORC"`)
}

func TestIcebergMetadataIsWholeOrRefused(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "x", dataFile(t, "a"))
	put(t, dir, "y", dataFile(t, "b"))
	writeIceberg(t, dir, manifestEntry{0, 1, "x", "1", "PARQUET", 1}, manifestEntry{0, 1, "y", "1", "PARQUET", 1})
	for _, name := range []string{"m.avro", "list.avro", "v1.gz.metadata.json"} {
		whole := testutil.Must(os.ReadFile(filepath.Join(dir, "metadata", name)))
		for size := range whole {
			// The ends of blocks matter most, and each ends as the file does.
			if size%50 == 0 || bytes.HasSuffix(whole[:size], whole[len(whole)-16:]) {
				put(t, dir, "metadata/"+name, whole[:size])
				expectRefusal(t, dir, option.Read{}, name+" is damaged or cut short")
			}
		}
		put(t, dir, "metadata/"+name, whole)
	}
	put(t, dir, "metadata/00001-other.metadata.json", "{}")
	expectRefusal(t, dir, option.Read{}, "only its catalog knows")
	expectPaths(t, dir+"/metadata/v1.gz.metadata.json", option.Read{}, "day=1/a", "day=1/b")
	put(t, dir, "metadata/version-hint.text", "2\n")
	expectRefusal(t, dir, option.Read{}, "no such metadata file")
}
