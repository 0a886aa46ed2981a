package parquet

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// trap is a source, an output and a hash that panics once it is armed.
type trap struct {
	io.ReaderAt
	hash.Hash
	armed atomic.Bool
}

func (t *trap) ReadAt(p []byte, offset int64) (int, error) {
	// Headers are short, and are read on the caller's goroutine.
	if t.armed.Load() && len(p) > 4<<10 {
		panic("trapped")
	}
	return t.ReaderAt.ReadAt(p, offset)
}

func (t *trap) Write([]byte) (int, error) { panic("trapped") }

// A bubble also fails the test if a goroutine is left waiting.
func TestAPanicOnAnotherGoroutineBecomesAnError(t *testing.T) {
	const pages, size = 40, 64 << 10
	key := Key{Bytes: bytes.Repeat([]byte{7}, 16)}
	schema, values := shapeSchema(t, "required binary"), make([]byte, pages*size)
	column := schema.Columns()[0]
	_, _ = rand.NewChaCha8([32]byte{}).Read(values)
	start := func(t *testing.T, out io.Writer, encryption *Encryption) *Writer {
		w, err := NewWriter(out, schema, WriterOptions{Encryption: encryption, Columns: map[string]ColumnOptions{column.Path(): {Payload: true, Anchors: true}}})
		failOn(t, err)
		t.Cleanup(w.Abort)
		return w
	}
	write := func(t *testing.T, out io.Writer) error {
		w := start(t, out, &Encryption{FooterKey: key})
		for row := range pages {
			appendEntries(t, w.columns[0], Entry{Value: values[row*size:][:size]})
		}
		return w.Close()
	}
	var stored bytes.Buffer
	failOn(t, write(t, &stored))
	open := func(t *testing.T) (*Cursor, *trap) {
		source := &trap{ReaderAt: bytes.NewReader(stored.Bytes())}
		file, err := Open(source, int64(stored.Len()), ReaderOptions{Keys: func([]byte) ([][]byte, error) { return [][]byte{key.Bytes}, nil }})
		failOn(t, err)
		return file.Cursor(column), source
	}
	selfReference := func(w *Writer, from io.ReaderAt, sum hash.Hash) error {
		_, _, err := w.Column(column).WriteSelfReference(io.NewSectionReader(from, 0, pages*size), pages*size, sum)
		return err
	}

	for name, run := range map[string]func(*testing.T) error{
		"decrypting ahead": func(t *testing.T) error {
			cursor, source := open(t)
			read := func(row int64) error {
				defer synctest.Wait()
				_, _, _, err := cursor.DecompressedPage(row)
				return err
			}
			// With these cached, only the pages ahead of them are fetched.
			for _, row := range []int64{12, 11, 10} {
				failOn(t, read(row))
			}
			source.armed.Store(true)
			failOn(t, read(11))
			failOn(t, read(12))
			err := read(13)
			source.armed.Store(false)
			failOn(t, read(13))
			if cursor.chunk.ahead.running {
				t.Error("decrypting ahead has stopped for good")
			}
			return err
		},
		"encrypting a copied page": func(t *testing.T) error {
			cursor, source := open(t)
			source.armed.Store(true)
			w := start(t, io.Discard, &Encryption{FooterKey: key})
			failOn(t, w.Column(column).CopyRows(cursor, 0, pages))
			return w.Close()
		},
		"writing a row group": func(t *testing.T) error { return write(t, &trap{}) },
		"writing a stream": func(t *testing.T) error {
			w := start(t, &trap{}, nil)
			if selfReference(w, bytes.NewReader(values), nil) == nil {
				t.Error("the value was taken")
			}
			return w.Err() // the output's length is unknown, so the file is lost
		},
		"hashing a stream": func(t *testing.T) error {
			return selfReference(start(t, io.Discard, nil), bytes.NewReader(values), &trap{Hash: sha256.New()})
		},
		"reading a stream": func(t *testing.T) error {
			source := &trap{}
			source.armed.Store(true)
			return selfReference(start(t, io.Discard, nil), source, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if err := run(t); err == nil || !strings.Contains(err.Error(), "panic: trapped") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
