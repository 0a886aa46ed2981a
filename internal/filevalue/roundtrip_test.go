package filevalue_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// roundTripPayloads straddle a threshold, and the sizes of blocks, frames and pages.
func roundTripPayloads(threshold int) [][]byte {
	noise := make([]byte, 1<<18+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := bytes.Repeat(fmt.Appendf(nil, "%x\n", noise[:500]), 2100)
	payloads := [][]byte{nil, {}, noise[:threshold], noise[:threshold+1], text[:threshold], text[:threshold+1], noise, text[:1<<21]}
	for size := 1; size <= 1<<20; size *= 2 {
		payloads = append(payloads, text[:size])
		if size < len(noise) {
			payloads = append(payloads, noise[:size])
		}
	}
	return append(payloads, nil)
}

// roundTrip expects exactly the payloads over limit to become self-references.
func roundTrip(t *testing.T, payloads [][]byte, options parquet.WriterOptions, threshold *int64, limit int64) {
	schema := testutil.Must(parquet.NewSchema(filevalue.Group("file", true)))
	column := testutil.Must(filevalue.Find(schema))[0]
	options.Columns = map[string]parquet.ColumnOptions{"file.inline": {Payload: true, Anchors: true}}
	var out bytes.Buffer
	file := testutil.Must(parquet.NewWriter(&out, schema, options))
	values := filevalue.NewWriter(file, column, filevalue.WriterOptions{Threshold: threshold})
	var placed []filevalue.Placed
	for i, data := range payloads {
		payload := filevalue.Payload{Bytes: data}
		if i%2 == options.PageVersion%2 {
			payload = filevalue.Payload{Reader: bytes.NewReader(data), Size: int64(len(data))}
		}
		placed = append(placed, testutil.Must(values.Write(payload)))
		testutil.Check(t, values.WriteNull(0, 0))
		if i%16 == 15 {
			testutil.Check(t, file.EndRowGroup())
		}
	}
	testutil.Check(t, file.Close())

	keys := func([]byte) ([][]byte, error) { return [][]byte{options.Encryption.FooterKey.Bytes}, nil }
	read := testutil.Must(parquet.Open(bytes.NewReader(out.Bytes()), int64(out.Len()), parquet.ReaderOptions{Keys: keys}))
	cursor := filevalue.NewResolver(read, filevalue.Options{}).Cursor(testutil.Must(filevalue.Find(read.Schema()))[0])
	for i, want := range payloads {
		if null := testutil.Must(cursor.Row(int64(2*i + 1))); len(null) > 0 {
			t.Fatalf("the null after %d bytes is %+v", len(want), null)
		}
		v, p, sum := testutil.Must(cursor.Row(int64(2 * i)))[0], placed[i], sha256.Sum256(want)
		if (v.Placement == filevalue.SelfReference) != (int64(len(want)) > limit) || v.Checksum != fmt.Sprintf("SHA-256:%x", sum) ||
			p != (filevalue.Placed{Placement: v.Placement, Offset: v.Offset, Size: v.Size, Sum: sum}) {
			t.Fatalf("%d bytes were placed as %+v, and are read as %+v", len(want), p, v)
		}
		content, err := cursor.Open(v)
		testutil.Check(t, err)
		got := make([]byte, len(want)+1)
		if n, err := content.ReadAt(got, 0); !errors.Is(err, io.EOF) || content.Size() != int64(len(want)) || !bytes.Equal(got[:n], want) {
			t.Fatalf("%d bytes, %v, came back as %d others: %v", len(want), v.Placement, n, err)
		}
	}
}

func TestPayloadsRoundTripInEveryCodecAndCipher(t *testing.T) {
	const pageSize = 5000
	payloads := roundTripPayloads(pageSize)
	key := parquet.Key{Bytes: bytes.Repeat([]byte{7}, 16)}
	for _, codec := range []string{"zstd", "snappy", "gzip", "lz4_raw", "brotli", "none"} {
		for cipher, encryption := range map[string]*parquet.Encryption{"plain": nil, "gcm": {FooterKey: key}, "ctr": {FooterKey: key, CTR: true}} {
			// A cipher sees only a codec's output, so two codecs are enough for each.
			if encryption != nil && codec != "zstd" && codec != "none" && !testutil.IsLong() {
				continue
			}
			for name, c := range map[string]struct {
				threshold *int64
				version   int
			}{
				"inline V1": {new(int64(math.MaxInt64)), 1}, "inline V2": {new(int64(math.MaxInt64)), 2},
				"self-references": {new(int64(-1)), 1}, "by the page size": {nil, 2},
			} {
				t.Run(codec+" "+cipher+" "+name, func(t *testing.T) {
					t.Parallel()
					options := parquet.WriterOptions{Codec: codec, Encryption: encryption, PageSize: pageSize, PageVersion: c.version}
					roundTrip(t, payloads, options, c.threshold, *cmp.Or(c.threshold, new(int64(pageSize))))
				})
			}
		}
	}
}
