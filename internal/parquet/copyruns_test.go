package parquet_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// copyingSource notes what it is asked to read and to copy, as a server would see it.
type copyingSource struct {
	data   []byte
	read   int
	copies []int64
}

func (s *copyingSource) ReadAt(p []byte, offset int64) (int, error) {
	s.read += len(p)
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

func (s *copyingSource) CopyTo(w io.Writer, offset, size int64) error {
	s.copies = append(s.copies, size)
	_, err := w.Write(s.data[offset : offset+size])
	return err
}

func TestAWholeRowGroupIsOneCopyAndNoPageOfItIsRead(t *testing.T) {
	const groups, rows, pagesInGroup = 3, 200, 200
	schema := testutil.Must(parquet.NewSchema(&parquet.Node{Name: "kind", Type: parquet.ByteArray}, &parquet.Node{Name: "blob", Type: parquet.ByteArray}))
	options := parquet.WriterOptions{PageRowLimit: 2, Columns: map[string]parquet.ColumnOptions{"blob": {Payload: true}}}
	var first, second bytes.Buffer
	w, random, value := testutil.Must(parquet.NewWriter(&first, schema, options)), rand.NewChaCha8([32]byte{}), make([]byte, 500)
	for row := 1; row <= groups*rows; row++ {
		_, _ = random.Read(value)
		testutil.Check(t, w.Append(schema.Columns()[0], parquet.Entry{Value: value[:1]}))
		testutil.Check(t, w.Append(schema.Columns()[1], parquet.Entry{Value: value}))
		if row%rows == 0 {
			testutil.Check(t, w.EndRowGroup())
		}
	}
	testutil.Check(t, w.Close())

	source := &copyingSource{data: first.Bytes()}
	old := testutil.Must(parquet.Open(source, int64(first.Len()), parquet.ReaderOptions{}))
	w, source.read = testutil.Must(parquet.NewRewriter(&second, old, options)), 0
	for _, group := range old.RowGroups() {
		for _, column := range old.Schema().Columns() {
			testutil.Check(t, w.Column(column).CopyRows(old.Cursor(column), group.FirstRow, group.Rows))
		}
		testutil.Check(t, w.EndRowGroup())
	}
	testutil.Check(t, w.Close())
	const indexEntry = 16 // bytes, where a page header takes a read of 128
	if len(source.copies) > groups || source.read > groups*pagesInGroup*indexEntry || !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Errorf("copies of %v bytes and reads of %d made %d bytes from %d", source.copies, source.read, second.Len(), first.Len())
	}
}

func TestAppendLeavesTheEntriesOfACopiedCursorAlone(t *testing.T) {
	schema := testutil.Must(parquet.NewSchema(&parquet.Node{Name: "words", Type: parquet.ByteArray, Repetition: parquet.Repeated}))
	var first, second bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&first, schema, parquet.WriterOptions{}))
	for i, word := range []string{"a", "b", "c", "d"} {
		testutil.Check(t, w.Append(schema.Columns()[0], parquet.Entry{Def: 1, Rep: i % 2, Value: []byte(word)}))
	}
	testutil.Check(t, w.Close())

	old := openBytes(t, first.Bytes(), parquet.ReaderOptions{})
	column := old.Schema().Columns()[0]
	w, cursor := testutil.Must(parquet.NewRewriter(&second, old, parquet.WriterOptions{})), old.Cursor(column)
	// The first row is only part of its page, so it is decoded when the first Append comes.
	testutil.Check(t, w.Column(column).CopyRows(cursor, 0, 1))
	for _, e := range testutil.Must(cursor.Row(1)) {
		testutil.Check(t, w.Append(column, e))
	}
	testutil.Check(t, w.Close())
	got := testutil.Must(decodeAll(openBytes(t, second.Bytes(), parquet.ReaderOptions{})))[0]
	if want := testutil.Must(decodeAll(old))[0]; !sameEntries(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
