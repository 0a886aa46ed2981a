package arrow_test

import (
	"bytes"
	"encoding/base64"
	"os"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/arrow"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// storedSchema returns one that Arrow wrote. That Arrow reads ours is tested in interop.
func storedSchema(path ...string) string {
	data := testutil.Must(os.ReadFile(testutil.Testdata(path...)))
	return testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{})).Value("ARROW:schema")
}

func TestFixedLengthsFollowARename(t *testing.T) {
	schema := testutil.Must(arrow.Decode(storedSchema("edits", "boxes", "data", "train-00000-of-00001.parquet")))
	schema.Rename("objects", "things")
	schema = testutil.Must(arrow.Decode(schema.Encode()))
	if got := schema.Lengths("things", "bbox"); !slices.Equal(got, []int{0, 4}) || schema.Lengths("objects", "bbox") != nil {
		t.Errorf("got %v", got)
	}
}

// Whatever is read can be written, and then reads as the same.
func FuzzSchema(f *testing.F) {
	for _, name := range []string{"hf_image_named.parquet", "hf_list_of_images.parquet", "polars_large_binary_zstd.parquet"} {
		data := testutil.Must(base64.StdEncoding.DecodeString(storedSchema("tables", name)))
		f.Add(data)
		f.Add(data[4:]) // as before Arrow 0.15
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		schema, err := arrow.Decode(base64.StdEncoding.EncodeToString(data))
		if err != nil {
			return
		}
		schema.Lengths("images", "bytes")
		schema.Drop("image")
		schema.Add(arrow.List("new", testutil.Must(arrow.Scalar("element", "timestamp[s, tz=UTC]"))))
		encoded := schema.Encode()
		if again := testutil.Must(arrow.Decode(encoded)).Encode(); again != encoded {
			t.Errorf("%s became %s", encoded, again)
		}
	})
}
