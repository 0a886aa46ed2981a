package parquet_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/keys"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// corpus lists the Apache Parquet project's test files, but for the one that
// expands past 2 GB.
func corpus(t *testing.T) (dir string, names []string) {
	dir = testutil.ParquetTesting(t)
	for _, pattern := range []string{"*.parquet", "*.encrypted", "aes256/*.encrypted"} {
		for _, path := range testutil.Must(filepath.Glob(filepath.Join(dir, pattern))) {
			if name := testutil.Must(filepath.Rel(dir, path)); !strings.HasPrefix(name, "large_string_map") {
				names = append(names, name)
			}
		}
	}
	if len(names) < 70 {
		t.Fatalf("%s has only %d files", dir, len(names))
	}
	return dir, names
}

func corpusOptions(t *testing.T, dir, name string) parquet.ReaderOptions {
	ids := map[string]string{"kf": "0123456789012345", "kc1": "1234567890123450", "kc2": "1234567890123451"}
	if strings.HasPrefix(name, "aes256/") {
		ids = map[string]string{"kf": "01234567890123456789012345678901"}
		for i := range 8 {
			ids["kc"+string(rune('1'+i))] = "1234567890123456789012345678901" + string(rune('2'+i))
		}
	}
	var lines string
	for id, key := range ids {
		lines += id + "=" + hex.EncodeToString([]byte(key)) + "\n"
	}
	keyFile := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(keyFile, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	ring := testutil.Must(keys.Load(keyFile, "", nil))
	material := func() ([]byte, error) { return os.ReadFile(filepath.Join(dir, "_KEY_MATERIAL_FOR_"+name+".json")) }
	options := parquet.ReaderOptions{Name: name, Keys: func(metadata []byte) ([][]byte, error) { return ring.Candidates(metadata, material) }}
	if strings.Contains(name, "disable_aad_storage") {
		options.AADPrefix = []byte("tester")
	}
	return options
}

func openBytes(t testing.TB, data []byte, options parquet.ReaderOptions) *parquet.File {
	t.Helper()
	f, err := parquet.Open(bytes.NewReader(data), int64(len(data)), options)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// decodeAll returns every entry of every column.
func decodeAll(f *parquet.File) ([][]parquet.Entry, error) {
	columns := make([][]parquet.Entry, len(f.Schema().Columns()))
	for decoder := f.Decoder(); ; {
		batch, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return columns, nil
		}
		if err != nil {
			return nil, err
		}
		for i, vector := range batch.Columns {
			columns[i] = slices.AppendSeq(slices.Grow(columns[i], int(batch.Rows)), vector.Entries())
		}
	}
}

func sameEntries(a, b []parquet.Entry) bool {
	return slices.EqualFunc(a, b, func(x, y parquet.Entry) bool {
		return x.Def == y.Def && x.Rep == y.Rep && bytes.Equal(x.Value, y.Value)
	})
}

func TestCorpusDecodesAsPyarrowDoes(t *testing.T) {
	t.Parallel()
	dir, names := corpus(t)
	var expected map[string]struct {
		Rows    int64
		Columns map[string]struct {
			Values int
			SHA256 string
		}
	}
	if err := json.Unmarshal(testutil.Must(os.ReadFile(filepath.Join(dir, "expected.json"))), &expected); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			f := openBytes(t, testutil.Must(os.ReadFile(filepath.Join(dir, name))), corpusOptions(t, dir, name))
			columns, err := decodeAll(f)
			if strings.Contains(name, "corrupt-checksum") {
				if !errors.Is(err, parquet.ErrCorrupt) || !strings.Contains(err.Error(), "CRC") {
					t.Fatalf("got %v, want a CRC failure", err)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			want, listed := expected[name]
			if listed && f.Rows() != want.Rows {
				t.Errorf("%d rows, want %d", f.Rows(), want.Rows)
			}
			for path, summary := range want.Columns {
				column, hash, count := f.Schema().Find(path), sha256.New(), 0
				for _, e := range columns[column.Index()] {
					if e.Def == column.MaxDef() {
						hash.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(e.Value))), e.Value...))
						count++
					}
				}
				if got := hex.EncodeToString(hash.Sum(nil)); count != summary.Values || got != summary.SHA256 {
					t.Errorf("column %s: %d values hash to %s, want %+v", path, count, got, summary)
				}
			}
			checkCursors(t, f, columns)
		})
	}
	for name := range expected {
		if !slices.Contains(names, name) {
			t.Errorf("%s was not read", name)
		}
	}
}

// checkCursors compares random access, whole and lazy, with the decoder, and
// verifies every chunk.
func checkCursors(t *testing.T, f *parquet.File, want [][]parquet.Entry) {
	t.Helper()
	for i, column := range f.Schema().Columns() {
		whole, lazy := make([]parquet.Entry, 0, len(want[i])), make([]parquet.Entry, 0, len(want[i]))
		rows, blobs := f.Cursor(column), f.Cursor(column)
		for row := range f.Rows() {
			whole = append(whole, testutil.Must(rows.Row(row))...)
			for nth, e := range slices.Clone(testutil.Must(blobs.Levels(row))) {
				if e.Def == column.MaxDef() {
					blob := testutil.Must(blobs.Blob(row, nth))
					e.Value = make([]byte, blob.Size())
					testutil.Must(io.ReadFull(io.NewSectionReader(blob, 0, blob.Size()), e.Value))
				}
				lazy = append(lazy, e)
			}
		}
		if !sameEntries(whole, want[i]) || !sameEntries(lazy, want[i]) {
			t.Errorf("column %s: a cursor disagrees with the decoder", column.Path())
		}
		for group := range f.RowGroups() {
			testutil.Must(f.Chunk(group, column)).Verify(t.Context(), func(err error) { t.Error(err) })
		}
	}
}

func TestCorpusPagesAreTheBytesOnDisk(t *testing.T) {
	dir, names := corpus(t)
	for _, name := range names {
		data := testutil.Must(os.ReadFile(filepath.Join(dir, name)))
		f := openBytes(t, data, corpusOptions(t, dir, name))
		for group := range f.RowGroups() {
			for _, column := range f.Schema().Columns() {
				chunk := testutil.Must(f.Chunk(group, column))
				var got []byte
				for _, page := range pagesOf(chunk) {
					got = append(append(got, page.RawHeader...), page.Body...)
				}
				info := chunk.Info()
				if name == "nation.dict-malformed.parquet" && int64(len(got)) == info.Size+15 {
					info.Size += 15
				}
				if !bytes.Equal(got, data[info.Offset:][:info.Size]) {
					t.Errorf("%s, column %s: the pages are %d bytes, and not the %d stored", name, column.Path(), len(got), info.Size)
				}
			}
		}
	}
}

func pagesOf(chunk *parquet.Chunk) (pages []*parquet.Page) {
	for stream := chunk.Pages(); ; {
		page, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return pages
		}
		pages = append(pages, testutil.Must(page, err))
	}
}

// Every third row is dropped from the second half, so that some pages are
// copied and the others are decoded and written anew.
func TestCorpusSurvivesRewriting(t *testing.T) {
	t.Parallel()
	dir, names := corpus(t)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "corrupt-checksum") }) {
		t.Run(name, func(t *testing.T) {
			options := corpusOptions(t, dir, name)
			old := openBytes(t, testutil.Must(os.ReadFile(filepath.Join(dir, name))), options)
			for _, keep := range []func(int64) bool{
				func(int64) bool { return true },
				func(row int64) bool { return row < old.Rows()/2 || row%3 != 0 },
			} {
				var out bytes.Buffer
				w := testutil.Must(parquet.NewRewriter(&out, old, parquet.WriterOptions{}))
				want := make([][]parquet.Entry, len(old.Schema().Columns()))
				for i, column := range old.Schema().Columns() {
					from, reference := old.Cursor(column), old.Cursor(column)
					for row := range old.Rows() {
						if keep(row) {
							want[i] = append(want[i], testutil.Must(reference.Row(row))...)
							testutil.Check(t, w.Column(column).CopyRows(from, row, 1))
						}
					}
				}
				testutil.Check(t, w.Close())
				rewritten := openBytes(t, out.Bytes(), options)
				got := testutil.Must(decodeAll(rewritten))
				if !slices.EqualFunc(got, want, sameEntries) {
					t.Fatal("the rewritten file has other values")
				}
				checkCursors(t, rewritten, want)
				if rewritten.CreatedBy() != old.CreatedBy() || !slices.Equal(rewritten.Keys(), old.Keys()) || rewritten.Encrypted() != old.Encrypted() {
					t.Error("the footer was not kept")
				}
			}
		})
	}
}
