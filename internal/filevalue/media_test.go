package filevalue_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// A frame ends with each value of media, and so does an encrypted page.
func TestReadingMediaReadsLittleOfItsNeighbours(t *testing.T) {
	key := parquet.Key{Bytes: bytes.Repeat([]byte{7}, 16)}
	for _, c := range []struct {
		options parquet.WriterOptions
		most    float64
	}{
		{parquet.WriterOptions{PageVersion: 1}, 1.01},
		{parquet.WriterOptions{PageVersion: 2}, 1.01},
		{parquet.WriterOptions{Encryption: &parquet.Encryption{FooterKey: key}}, 1.01},
	} {
		schema := testutil.Must(parquet.NewSchema(filevalue.Group("file", false)))
		c.options.Columns = map[string]parquet.ColumnOptions{"file.inline": {Payload: true, Anchors: true}}
		var out bytes.Buffer
		file := testutil.Must(parquet.NewWriter(&out, schema, c.options))
		values := filevalue.NewWriter(file, testutil.Must(filevalue.Find(schema))[0], filevalue.WriterOptions{})
		noise, payloads := rand.NewChaCha8([32]byte{}), make([][]byte, 60)
		for i := range payloads {
			payloads[i] = make([]byte, 20<<10+rand.New(noise).IntN(180<<10))
			testutil.Must(noise.Read(payloads[i]))
			testutil.Must(values.Write(filevalue.Payload{Bytes: payloads[i]}))
		}
		testutil.Check(t, file.Close())

		var wanted, read int64
		for row, want := range payloads {
			source := &tracer{ReaderAt: bytes.NewReader(out.Bytes())}
			keys := func([]byte) ([][]byte, error) { return [][]byte{key.Bytes}, nil }
			table := testutil.Must(parquet.Open(source, int64(out.Len()), parquet.ReaderOptions{Keys: keys}))
			cursor := filevalue.NewResolver(table, filevalue.Options{NoVerify: true}).Cursor(testutil.Must(filevalue.Find(table.Schema()))[0])
			value := testutil.Must(cursor.Row(int64(row)))[0]
			source.ranges = nil
			content := testutil.Must(cursor.Open(value))
			if c.options.Encryption == nil {
				source.ranges = nil // Open checks the page's CRC
			}
			got := make([]byte, len(want))
			testutil.Must(content.ReadAt(got, 0))
			if !bytes.Equal(got, want) {
				t.Fatalf("row %d differs", row)
			}
			wanted += int64(len(want))
			for _, r := range source.ranges {
				read += r[1] - r[0]
			}
		}
		if ratio := float64(read) / float64(wanted); ratio > c.most {
			t.Errorf("%+v: read %.2f times the bytes wanted", c.options, ratio)
		}
	}
}
