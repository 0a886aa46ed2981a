package foreign_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

func rewriteFile(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	testutil.Check(t, err)
	testutil.Check(t, os.WriteFile(path, change(data), 0o644))
}

func TestDamagedPageSparesTheOthers(t *testing.T) {
	damaged := func(marker string) (map[string]*item, *testutil.Notices) {
		path := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{Codec: "none", PageRowLimit: 1, Columns: map[string]parquet.ColumnOptions{
			"name": {NoDictionary: true}, "data": {Payload: true},
		}}, "first", "1", "second", "content", "third", "3")
		rewriteFile(t, path, func(data []byte) []byte { return bytes.Replace(data, []byte(marker), bytes.ToUpper([]byte(marker)), 1) })
		said := new(testutil.Notices)
		items := snapshot(t, open(t, path, option.Read{Notify: said.Add}))
		if len(items) != 4 || items["first"].data != "1" || items["third"].data != "3" {
			t.Fatalf("got %v", items)
		}
		return items, said
	}
	items, _ := damaged("content")
	testutil.WantError(t, items["second"].err, "row 1", "CRC")
	items, said := damaged("second")
	testutil.WantError(t, items["000001.bin"].err, "column name", "CRC")
	said.WantOnce(t, "1 name was not readable")
}

func TestClaimedRowsAreNotAllocated(t *testing.T) {
	limit := uint64(16 << 20)
	if testutil.Race() { // which makes slices.Grow allocate the index's buffers twice
		limit *= 2
	}
	for _, rows := range []int64{1_000_000, 40_000_000, 1 << 39} {
		path := tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "a", "1")
		rewriteFile(t, path, func(data []byte) []byte {
			start := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
			var footer format.FileMetaData
			_, err := thrift.Unmarshal(data[start:], &footer)
			testutil.Check(t, err)
			footer.CreatedBy, footer.KeyValues, footer.RowGroups[0].NumRows = nil, nil, rows
			encoded := thrift.Marshal(&footer)
			return append(binary.LittleEndian.AppendUint32(append(data[:start:start], encoded...), uint32(len(encoded))), "PAR1"...)
		})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := tryOpen(t, path, option.Read{})
		runtime.ReadMemStats(&after)
		testutil.WantError(t, err, "t.parquet", "limit of")
		if after.TotalAlloc-before.TotalAlloc > limit {
			t.Errorf("%d rows: allocated %d bytes", rows, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestExpansionIsBounded(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import numpy as np
def repeated(value, n): return pa.DictionaryArray.from_arrays(np.zeros(n, "int32"), pa.array([value]))
pq.write_table(pa.table({"name": repeated("." * 1000000 + "x", 5000), "data": repeated(b"x", 5000)}), "long.parquet", compression="zstd", dictionary_pagesize_limit=1 << 30, write_statistics=False)
pq.write_table(pa.table({"data": pa.ListArray.from_arrays([0, 3000000], repeated(b"x", 3000000))}), "list.parquet")
pq.write_table(pa.table({"note": repeated("x" * 1000000, 5000), "data": repeated(b"x", 5000)}), "notes.parquet", compression="zstd", dictionary_pagesize_limit=1 << 30, write_statistics=False)`)
	_, err := tryOpen(t, filepath.Join(dir, "long.parquet"), option.Read{})
	testutil.WantError(t, err, "names take more than the limit")
	_, err = tryOpen(t, filepath.Join(dir, "list.parquet"), option.Read{})
	testutil.WantError(t, err, "limit of", "entries in one payload column")
	notes := open(t, filepath.Join(dir, "notes.parquet"), option.Read{Metadata: true})
	testutil.WantError(t, snapshot(t, notes)["metadata.jsonl"].err, "would be over the limit")
}

// A flipped bit may change anything that the file does not protect, but the tree
// must stay a tree.
func TestFlippedBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	dir, opened := tabletest.Shapes(t), 0
	sources := []string{testutil.Testdata("tables", "hf_list_of_images.parquet")}
	for _, name := range []string{"mixed", "map", "deep", "attachments", "required_group"} {
		sources = append(sources, filepath.Join(dir, name+".parquet"))
	}
	o, path, flips := option.Read{Metadata: true, CacheDir: t.TempDir()}, temporary(t), testutil.Repeats(80, 250)
	for _, source := range sources {
		whole, err := os.ReadFile(source)
		testutil.Check(t, err)
		for range flips {
			data := bytes.Clone(whole)
			data[random.IntN(len(data))] ^= 1 << random.IntN(8)
			testutil.Check(t, os.WriteFile(path, data, 0o644))
			if tree, err := tryOpen(t, path, o); err == nil {
				opened++
				snapshot(t, tree)
				testutil.Check(t, tree.Close())
			}
		}
	}
	if opened < 2*flips {
		t.Errorf("only %d files opened", opened)
	}
}

func indexFiles(t *testing.T, cacheDir string) (paths []string) {
	err := filepath.WalkDir(filepath.Join(cacheDir, "index"), func(path string, e fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, _ := e.Info(); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if !e.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	if !errors.Is(err, fs.ErrNotExist) {
		testutil.Check(t, err)
	}
	return paths
}

// bytesRead is what a process has read so far.
func bytesRead(t *testing.T, pid int) (n int64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	if err != nil {
		testutil.Missing(t, err.Error())
	}
	_, err = fmt.Sscanf(string(text), "rchar: %d", &n)
	testutil.Check(t, err)
	return n
}

func TestSecondOpenDecodesNoPayloads(t *testing.T) {
	dir := t.TempDir()
	tabletest.Python(t, dir, `
import random
r = random.Random(1)
def blob(i): return None if i % 7 == 3 else b"%PDF-1.4\n" * (i % 2) + r.randbytes(20000 + i)
for codec in "zstd", "gzip", "brotli", "lz4":
    options = dict(compression=codec, row_group_size=40, compression_level=1)
    pq.write_table(pa.table({"data": [blob(i) for i in range(100)]}), f"{codec}-nameless.parquet", **options)
pq.write_table(pa.table({"name": [str(i) for i in range(100)], "data": [blob(0) for i in range(100)]}), "named.parquet", **options)
pq.write_table(pa.table({"data": [[blob(i), blob(i + 1)][: i % 3] for i in range(100)]}), "list.parquet", **options)`)
	paths, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	for _, path := range paths {
		o := option.Read{CacheDir: t.TempDir()}
		list := func() (listing string, cost int64) {
			before, source := bytesRead(t, os.Getpid()), open(t, path, o)
			testutil.Check(t, view.Walk(t.Context(), source, view.Root, ".", func(name string, e view.Entry) error {
				attr, err := source.Stat(t.Context(), e.ID)
				listing += fmt.Sprintln(name, attr)
				return err
			}))
			return listing, bytesRead(t, os.Getpid()) - before
		}
		want, cost := list()
		if got, again := list(); got != want || cost < 1<<20 || again > cost/8 {
			t.Errorf("%s: read %d bytes, then %d; same listing: %t", path, cost, again, got == want)
		}
		wantSame(t, snapshot(t, open(t, path, o)), snapshot(t, open(t, path, option.Read{})))

		for _, index := range indexFiles(t, o.CacheDir) {
			rewriteFile(t, index, func(data []byte) []byte { data[len(data)-9]++; return data })
		}
		if got, again := list(); got != want || again < cost/2 {
			t.Errorf("%s: a damaged index was believed", path)
		}
		if _, again := list(); again > cost/8 {
			t.Errorf("%s: a damaged index was not rebuilt", path)
		}
	}
}

func TestIndexIsNeverStaleOrSecret(t *testing.T) {
	path, o := temporary(t), option.Read{CacheDir: t.TempDir()}
	for _, data := range []string{"short", "rather longer"} {
		wantFiles(t, open(t, tabletest.WriteNamed(t, path, parquet.WriterOptions{}, "", data), o), map[string]string{"000000.txt": data})
	}
	if got := len(indexFiles(t, o.CacheDir)); got != 2 {
		t.Errorf("got %d indexes", got)
	}

	o = fixtureNamed(t, "file-values", "enc-ctr.parquet").Options(t)
	o.CacheDir = t.TempDir()
	files(t, open(t, testutil.Testdata("file-values", "enc-ctr.parquet"), o))
	if got := indexFiles(t, o.CacheDir); got != nil {
		t.Errorf("an encrypted file has the indexes %v", got)
	}
}

func treeRow(path string, mode uint32, target, data []byte) [][]byte {
	return [][]byte{[]byte(path), binary.LittleEndian.AppendUint32(nil, mode), target, data}
}

func writeTreeRows(t *testing.T, rows ...[][]byte) string {
	fields := []*parquet.Node{tabletest.Binary("path"), {Name: "mode", Type: parquet.Int32}, tabletest.Binary("link_target"), tabletest.Binary("data")}
	return tabletest.Write(t, temporary(t), parquet.WriterOptions{}, fields, rows...)
}

func TestNothingHangsUnderALinkOrAFile(t *testing.T) {
	items := snapshot(t, open(t, writeTreeRows(t,
		treeRow("link", syscall.S_IFLNK|0o777, []byte("/etc"), nil),
		treeRow("link/passwd", syscall.S_IFREG|0o600, nil, []byte("1")),
		treeRow("../up", syscall.S_IFDIR|0o700, nil, nil),
		treeRow(`back\slash`, syscall.S_IFREG|0o600, nil, []byte("2")),
		treeRow("gone", syscall.S_IFREG|0o600, nil, nil),
	), option.Read{Columns: []string{"data"}}))
	var got []string
	for _, name := range []string{"link~0", "link", "link/passwd", "%2E%2E/up", `back\slash`} {
		got = append(got, fmt.Sprintf("%o %s", items[name].attr.Mode, items[name].data))
	}
	if want := "120777 /etc,40755 ,100600 1,40700 ,100600 2"; strings.Join(got, ",") != want || len(items) != 7 {
		t.Errorf("got %q of %d entries, want %q", got, len(items), want)
	}
}
