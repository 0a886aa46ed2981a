package parquet_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// withRows writes a new version of a file that has these of its rows.
func withRows(t *testing.T, data []byte, rows []int64) []byte {
	old := openBytes(t, data, parquet.ReaderOptions{})
	options := parquet.WriterOptions{PageSize: 64 << 10, Columns: map[string]parquet.ColumnOptions{"image.bytes": {Payload: true, Anchors: true}}}
	var out bytes.Buffer
	w := testutil.Must(parquet.NewRewriter(&out, old, options))
	for _, column := range old.Schema().Columns() {
		from := old.Cursor(column)
		for _, row := range rows {
			testutil.Check(t, w.Column(column).CopyRows(from, row, 1))
		}
	}
	testutil.Check(t, w.Close())
	return out.Bytes()
}

// bytesNotIn counts the bytes of data that are in no long run which old has too. A
// run must be longer than a value, since noise is the same however it is compressed.
func bytesNotIn(old, data []byte) (count int) {
	const run = 32 << 10
	rest := old
	for part := range slices.Chunk(data, run) {
		if !bytes.HasPrefix(rest, part) {
			at := bytes.Index(old, part)
			if at < 0 {
				count += len(part)
				continue
			}
			rest = old[at:]
		}
		rest = rest[len(part):]
	}
	return count
}

func countFromZero(n int) (rows []int64) {
	for row := range int64(n) {
		rows = append(rows, row)
	}
	return rows
}

// checkDamageIsRefused flips a bit in the first page, whose CRC a splice would replace.
func checkDamageIsRefused(t *testing.T, data []byte) {
	data = slices.Clone(data)
	data[500_000] ^= 1
	old := openBytes(t, data, parquet.ReaderOptions{})
	w := testutil.Must(parquet.NewRewriter(io.Discard, old, parquet.WriterOptions{PageSize: 64 << 10}))
	column := old.Schema().Columns()[0]
	err := errors.Join(w.Column(column).CopyRows(old.Cursor(column), 1, old.Rows()-1), w.Close())
	if !errors.Is(err, parquet.ErrCorrupt) {
		t.Errorf("got %v, want a CRC failure", err)
	}
}

func TestEditsKeepTheStoredBytesOfLargePages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := func(verb string) string {
		source := testutil.WithoutPandas + string(testutil.Must(os.ReadFile("testdata/largepages.py")))
		out, err := exec.CommandContext(t.Context(), testutil.Python(t), "-c", source, verb, dir).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return string(out)
	}
	script("write")
	checkDamageIsRefused(t, testutil.Must(os.ReadFile(dir+"/plain-with-crc.parquet")))
	paths := testutil.Must(filepath.Glob(dir + "/*.parquet"))
	for seed, path := range paths {
		name, r := strings.TrimSuffix(path, ".parquet"), rand.New(rand.NewPCG(uint64(seed), 0))
		data := testutil.Must(os.ReadFile(path))
		original := countFromZero(120) // the row of the first version that each row is
		for edit := range testutil.Scale(2, 30) {
			// A row is deleted, and every other time it comes back somewhere else.
			at := r.Int64N(int64(len(original)))
			rows := slices.Delete(countFromZero(len(original)), int(at), int(at)+1)
			if edit%2 == 1 {
				rows = slices.Insert(rows, r.IntN(len(rows)), at)
			}
			edited := withRows(t, data, rows)
			if added := bytesNotIn(data, edited); added > len(data)/4 {
				t.Errorf("%s, edit %d: %d of %d bytes are new", name, edit, added, len(edited))
			}
			if edit == 0 {
				old := openBytes(t, data, parquet.ReaderOptions{})
				image := testutil.Must(old.Cursor(old.Schema().Columns()[0]).Row(at))[0].Value
				if bytes.Contains(data, image[:32]) && bytes.Contains(edited, image[:32]) {
					t.Errorf("%s still holds the image of the deleted row %d", name, at)
				}
			}
			for i, row := range rows {
				rows[i] = original[row]
			}
			data, original = edited, rows
		}
		last := openBytes(t, data, parquet.ReaderOptions{})
		checkCursors(t, last, testutil.Must(decodeAll(last)))
		testutil.Check(t, os.WriteFile(name+".edited", data, 0o600))
		testutil.Check(t, os.WriteFile(name+".rows", testutil.Must(json.Marshal(original)), 0o600))
	}
	if checked := strings.Count(script("check"), "\n"); checked != len(paths) || checked == 0 {
		t.Errorf("%d of %d files were checked", checked, len(paths))
	}
}
