package parquet_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestLengthsLastOnlyWithTheirPages(t *testing.T) {
	schema := testutil.Must(parquet.NewSchema(&parquet.Node{Name: "data", Type: parquet.ByteArray, Repetition: parquet.Optional}))
	leaf, want := schema.Columns()[0], []int64{3000, parquet.NullLength, 0, 1000}
	var out bytes.Buffer
	finish := func(w *parquet.Writer) (*parquet.File, []int64) {
		testutil.Check(t, w.Close())
		file := testutil.Must(parquet.Open(bytes.NewReader(bytes.Clone(out.Bytes())), int64(out.Len()), parquet.ReaderOptions{}))
		out.Reset()
		return file, testutil.Must(file.Chunk(0, file.Schema().Columns()[0])).Lengths()
	}
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{}))
	for _, length := range want {
		e := parquet.Entry{}
		if length != parquet.NullLength {
			e = parquet.Entry{Def: 1, Value: make([]byte, length)}
		}
		w.Column(leaf).NoteLength(length)
		testutil.Check(t, w.Column(leaf).Append(e))
	}
	first, got := finish(w)
	if !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
	// Another order has the same count and the same sum.
	for start, want := range [][]int64{want, nil} {
		w := testutil.Must(parquet.NewRewriter(&out, first, parquet.WriterOptions{}))
		column := first.Schema().Columns()[0]
		testutil.Check(t, w.Column(column).CopyRows(first.Cursor(column), int64(start), int64(4-start)))
		testutil.Check(t, w.Column(column).CopyRows(first.Cursor(column), 0, int64(start)))
		if _, got := finish(w); !slices.Equal(got, want) {
			t.Errorf("from row %d: got %v", start, got)
		}
	}
}
