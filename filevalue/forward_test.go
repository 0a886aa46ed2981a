package filevalue

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/parquet"
)

// The names come from the engine, so this fails if its numbers and ours part.
func TestConstantsHaveTheirNames(t *testing.T) {
	got := fmt.Sprint(Inline, SelfReference, External, Invalid, Unreadable, Detect, Raw, Inherited)
	if want := "inline self-reference external invalid unreadable none raw inherited"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func open(stored []byte, options Options) (*Cursor, *Column) {
	file := testutil.Must(parquet.Open(bytes.NewReader(stored), int64(len(stored)), parquet.ReaderOptions{}))
	column := testutil.Must(Find(file.Schema()))[0]
	return NewResolver(file, options).Cursor(column), column
}

func read(cursor *Cursor, value Value) ([]byte, error) {
	content, err := cursor.Open(value)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
}

func write(t *testing.T, fill func(*Writer)) []byte {
	schema := testutil.Must(parquet.NewSchema(Group("file", true)))
	var stored bytes.Buffer
	file := testutil.Must(parquet.NewWriter(&stored, schema, parquet.WriterOptions{Codec: "none"}))
	fill(NewWriter(file, testutil.Must(Find(schema))[0], WriterOptions{Threshold: new(int64(4))}))
	testutil.Check(t, file.Close())
	return stored.Bytes()
}

func TestValuesAreCopiedAndChecked(t *testing.T) {
	const text = "longer than the threshold"
	sum := sha256.Sum256([]byte(text))
	old, _ := open(write(t, func(w *Writer) {
		testutil.Check(t, w.WriteNull(0, 0))
		placed := testutil.Must(w.Write(Payload{Reader: strings.NewReader(text), Size: int64(len(text)), ContentType: "text/plain"}))
		if want := (Placed{SelfReference, 4, int64(len(text)), sum}); placed != want {
			t.Errorf("got %+v, want %+v", placed, want)
		}
	}), Options{})
	stored := write(t, func(w *Writer) { testutil.Check(t, w.CopyRows(old, 0, 2)) })

	cursor, _ := open(stored, Options{})
	value := testutil.Must(cursor.Row(1))[0]
	want := Value{Row: 1, Placement: SelfReference, Offset: 4, Size: int64(len(text)), ContentType: "text/plain", Checksum: fmt.Sprintf("SHA-256:%x", sum)}
	if got, err := read(cursor, value); value != want || string(got) != text || err != nil {
		t.Errorf("got %+v, with %q, %v", value, got, err)
	}

	stored[value.Offset]++
	cursor, _ = open(stored, Options{})
	if _, err := read(cursor, value); !errors.Is(err, parquet.ErrCorrupt) {
		t.Errorf("reading a damaged value: %v", err)
	}
	cursor, _ = open(stored, Options{NoVerify: true})
	if _, err := read(cursor, value); err != nil {
		t.Errorf("under NoVerify: %v", err)
	}
}

func TestListsOfHuggingFaceImages(t *testing.T) {
	cursor, column := open(testutil.Must(os.ReadFile(testutil.Testdata("tables", "hf_list_of_images.parquet"))), Options{})
	if group := column.Node.Path(); column.Inline.Path() != group+".bytes" || column.Path.Path() != group+".path" {
		t.Errorf("%s has %s and %s", group, column.Inline.Path(), column.Path.Path())
	}
	values := testutil.Must(cursor.Row(0))
	first, second := testutil.Must(read(cursor, values[0])), testutil.Must(read(cursor, values[1]))
	if values[1].Entry != 1 || len(first) == 0 || bytes.Equal(first, second) {
		t.Errorf("got %+v, with %d and %d bytes", values, len(first), len(second))
	}
}
