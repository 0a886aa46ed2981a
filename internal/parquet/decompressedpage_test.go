package parquet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

type countingReader struct {
	io.ReaderAt
	bytes atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes.Add(int64(len(p)))
	return r.ReaderAt.ReadAt(p, offset)
}

func TestOnlyAReaderInOrderIsDecryptedAheadOf(t *testing.T) {
	const pages, size, damaged = 40, 64 << 10, 20
	key := Key{Bytes: bytes.Repeat([]byte{7}, 16)}
	schema, values := shapeSchema(t, "required binary"), make([]byte, pages*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(values)
	var out bytes.Buffer
	w, err := NewWriter(&out, schema, WriterOptions{
		Encryption: &Encryption{FooterKey: key},
		Columns:    map[string]ColumnOptions{schema.Columns()[0].Path(): {Payload: true, Anchors: true}},
	})
	failOn(t, err)
	for row := range pages {
		appendEntries(t, w.columns[0], Entry{Value: values[row*size:][:size]})
	}
	failOn(t, w.Close())
	out.Bytes()[damaged*size+size/2] ^= 1

	synctest.Test(t, func(t *testing.T) {
		source := &countingReader{ReaderAt: bytes.NewReader(out.Bytes())}
		file, err := Open(source, int64(out.Len()), ReaderOptions{Keys: func([]byte) ([][]byte, error) { return [][]byte{key.Bytes}, nil }})
		failOn(t, err)
		cursor, got := file.Cursor(file.Schema().Columns()[0]), make([]byte, size)
		// read returns how many pages' worth was fetched for a row, ahead or not.
		read := func(row int) int64 {
			source.bytes.Store(0)
			page, _, _, err := cursor.DecompressedPage(int64(row))
			if err == nil {
				_, err = page.ReadAt(got, page.Size()-size)
			}
			if errors.Is(err, ErrCorrupt) != (row == damaged) || err == nil && !bytes.Equal(got, values[row*size:][:size]) {
				t.Fatalf("row %d: %v", row, err)
			}
			synctest.Wait()
			return source.bytes.Load() / size
		}
		for _, row := range []int{30, 5, 35, 10, 11} {
			if fetched := read(row); fetched != 1 {
				t.Errorf("row %d, out of order, fetched %d pages", row, fetched)
			}
		}
		if ahead, next := read(12), read(13); ahead < 4 || next != 0 {
			t.Errorf("the third page in order fetched %d pages, and the fourth %d", ahead, next)
		}
		for row := 14; row < pages; row++ {
			read(row)
		}
	})
}
