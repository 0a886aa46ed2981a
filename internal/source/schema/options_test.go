package schema_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestOptionsKeepTheJSONOfFormat1(t *testing.T) {
	const want = `{"format":"file","self_ref_threshold":0,"codec":"gzip","level":0,"page_size":1,"page_row_limit":2,"page_version":2,` +
		`"row_group_size":3,"shard_size":4,"chunking":"arrow","chunk_min":5,"chunk_max":6,"chunk_norm_level":-1}`
	stored := schema.Options{
		Format: "file", SelfRefThreshold: new(int64(0)), Codec: "gzip", Level: new(0), PageSize: 1, PageRowLimit: 2, PageVersion: 2,
		RowGroupSize: 3, ShardSize: 4, Chunking: "arrow", ChunkMin: new(int64(5)), ChunkMax: new(int64(6)), ChunkNormLevel: new(-1),
	}
	given := stored
	given.FooterKey, given.ColumnKeys, given.Cipher, given.Decrypt = "kf", map[string]string{"file": "kc"}, "ctr", true
	if got := string(testutil.Must(json.Marshal(given))); got != want {
		t.Errorf("got %s", got)
	}
	var read schema.Options
	testutil.Check(t, json.Unmarshal([]byte(`{"Decrypt":true,"FooterKey":"kf",`+want[1:]), &read))
	if !reflect.DeepEqual(read, stored) {
		t.Errorf("read back %+v", read)
	}
}

func TestFlagsGoOverWhatATableStored(t *testing.T) {
	stored := schema.Options{Format: "file", SelfRefThreshold: new(int64(9)), Level: new(7), PageSize: 100}
	for want, flags := range map[string]schema.Options{
		`{"format":"file","self_ref_threshold":9,"level":7,"page_size":100}`:              {},
		`{"format":"file","self_ref_threshold":0,"codec":"zstd","level":7,"page_size":5}`: {SelfRefThreshold: new(int64(0)), Codec: "zstd", PageSize: 5},
		`{"format":"portable","codec":"gzip","page_size":100}`:                            {Format: "portable", Codec: "gzip"},
	} {
		if got := string(testutil.Must(json.Marshal(flags.Over(stored)))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
