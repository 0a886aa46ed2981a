package card_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/parquet"
)

// footerValue returns a key of a shard that datasets wrote.
func footerValue(key string, path ...string) string {
	data := testutil.Must(os.ReadFile(testutil.Testdata(path...)))
	return testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{})).Value(key)
}

// The patch changes the length and one offset, and adds the footer at the end.
func FuzzArrowSchema(f *testing.F) {
	for _, name := range []string{"hf_image_named.parquet", "polars_large_binary_zstd.parquet"} {
		schema := testutil.Must(base64.StdEncoding.DecodeString(footerValue(card.ArrowKey, "tables", name)))
		f.Add(schema, `{"info": {}}`)
		f.Add(schema[4:], "") // as before Arrow 0.15
	}
	f.Fuzz(func(t *testing.T, schema []byte, footer string) {
		arrow := base64.StdEncoding.EncodeToString(schema)
		patched, err := card.WithFooter(arrow, footer)
		if err != nil || patched == arrow {
			return
		}
		got, start := testutil.Must(base64.StdEncoding.DecodeString(patched)), 4
		if bytes.HasPrefix(schema, []byte("\xff\xff\xff\xff")) {
			start = 8
		}
		if size := int(binary.LittleEndian.Uint32(got[start-4:])); size != len(got)-start || size%8 != 0 {
			t.Fatalf("a message of %d bytes claims %d", len(got)-start, size)
		}
		stored := append(binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), footer+"\x00"...)
		if !bytes.Contains(got[len(schema):], stored) {
			t.Fatalf("the new bytes are %q", got[len(schema):])
		}
		var changed []int
		for i := start; i < len(schema); i++ {
			if got[i] != schema[i] {
				changed = append(changed, i)
			}
		}
		if len(changed) > 0 && changed[len(changed)-1]-changed[0] >= 4 {
			t.Fatalf("the bytes at %v have changed", changed)
		}
	})
}

// The patch gives the names to a reader for which, as for Python's, the last of two
// equal keys counts.
func FuzzFooterClasses(f *testing.F) {
	f.Add(footerValue(card.FooterKey, "troubles", "hub-repo", "data", "test-00000-of-00001.parquet"), "bird")
	f.Add(`{"info":{"features":{"label":{"num_classes" : 1,"names" : ["a"] }}}}`, `"<`)
	f.Fuzz(func(t *testing.T, footer, name string) {
		patched, err := card.WithClasses(footer, "label", []string{"cat", name})
		if err != nil || !json.Valid([]byte(footer)) || !utf8.ValidString(name) {
			return
		}
		value := json.RawMessage(patched)
		for key := range strings.FieldsSeq("info features label names") {
			var object map[string]json.RawMessage
			testutil.Check(t, json.Unmarshal(value, &object))
			if value = object[key]; key == "names" && object["num_classes"] != nil && string(object["num_classes"]) != "2" {
				t.Fatalf("got %s", patched)
			}
		}
		var names []string
		if json.Unmarshal(value, &names) != nil || len(names) != 2 || names[1] != name {
			t.Fatalf("got %s", patched)
		}
	})
}
