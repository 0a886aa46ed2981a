package datafile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func pack(t testing.TB, files map[string][]byte, write option.Write) []byte {
	dir, out := t.TempDir(), filepath.Join(t.TempDir(), "t.parquet")
	for name, data := range files {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	testutil.Must(job.Pack(t.Context(), dir, out, job.Options{Read: option.Read{CacheDir: t.TempDir()}, Write: write}))
	return testutil.Must(os.ReadFile(out))
}

// trickyTable holds captions, which look like names, and a table of its own kind,
// whose names sort into place.
func trickyTable(t testing.TB, write option.Write) []byte {
	random := rand.NewChaCha8([32]byte{1})
	noise := func(size uint64) []byte {
		data := make([]byte, size)
		testutil.Must(random.Read(data))
		return data
	}
	files, inner := map[string][]byte{}, map[string][]byte{}
	for i := range 16 {
		files[fmt.Sprintf("f%02d.jpg", i)] = noise(random.Uint64() % 3000)
		files[fmt.Sprintf("f%02d.txt", i)] = fmt.Append(nil, "a picture of ", i)
		inner[fmt.Sprintf("g%02d.png", i/2)] = noise(2000)
	}
	files["f08.parquet"] = pack(t, inner, write)
	return pack(t, files, write)
}

func salvage(data []byte) (*parquet.File, error) {
	return parquet.Salvage(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{}, schema.Layouts()...)
}

// groupsOf returns each row group's entries as text, or "" if it cannot be read.
func groupsOf(f *parquet.File) (groups []string) {
	for _, group := range f.RowGroups() {
		var text []byte
		var failure error
		for _, column := range f.Schema().Columns() {
			cursor := f.Cursor(column)
			for row := range min(group.Rows, 1000) {
				entries, err := cursor.Row(group.FirstRow + row)
				failure = errors.Join(failure, err)
				for _, e := range entries {
					text = append(append(text, byte(e.Def), byte(e.Rep), byte(len(e.Value))), e.Value...)
				}
			}
		}
		if failure != nil {
			text = nil
		}
		groups = append(groups, string(text))
	}
	return groups
}

func extent(f *parquet.File, group int) (start, end int) {
	columns := f.Schema().Columns()
	last := testutil.Must(f.Chunk(group, columns[len(columns)-1])).Info()
	return int(testutil.Must(f.Chunk(group, columns[0])).Info().Offset), int(last.Offset + last.Size)
}

var salvageCases = map[string]option.Write{
	"portable":    {PageRowLimit: 3},
	"file":        {Format: "file", SelfRefThreshold: new(int64(1500)), PageVersion: 2},
	"none":        {Codec: "none", SelfRefThreshold: new(int64(1500))},
	"snappy":      {Codec: "snappy", PageSize: 1024},
	"gzip":        {Codec: "gzip", PageRowLimit: 2},
	"huggingface": {Format: "huggingface", PageSize: 1024},
	"paired":      {Format: "huggingface", PageRowLimit: 2, Codec: "lz4_raw", Chunking: "off"},
}

func TestSalvageFindsEveryWholeRowGroupAndNoOther(t *testing.T) {
	for name, write := range salvageCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			write.RowGroupSize = 12 << 10
			data := trickyTable(t, write)
			whole := testutil.Must(salvage(data))
			want, random := groupsOf(whole), rand.New(rand.NewPCG(1, 2))
			_, dataEnd := extent(whole, len(want)-1)
			trials := testutil.Repeats(24, 3000)
			for trial := range trials {
				// Each trial cuts the file, and every other one flips a bit too.
				cut, flip := random.IntN(dataEnd+40), -1
				if trial%2 == 1 {
					cut, flip = dataEnd+1, 4+random.IntN(dataEnd-4)
				}
				damaged := slices.Clone(data[:cut])
				if flip >= 0 {
					damaged[flip] ^= 1 << random.IntN(8)
				}
				var got []string
				if f, err := salvage(damaged); err == nil {
					got = groupsOf(f)
					if f.Incomplete() == nil {
						t.Errorf("cut at %d: it claims to be complete", cut)
					}
				}
				for _, group := range got {
					if group != "" && !slices.Contains(want, group) {
						t.Fatalf("cut at %d, flip at %d: a row group was made up", cut, flip)
					}
				}
				for i, group := range want {
					start, end := extent(whole, i)
					// Damage to the frames around a table can make all after it suspect.
					if end <= cut && (flip < start || flip >= end) && !slices.Contains(got, group) && (flip < 0 || flip >= end || len(got) < i-1) {
						t.Fatalf("cut at %d, flip at %d: row group %d (%d to %d) was not found", cut, flip, i, start, end)
					}
				}
			}
		})
	}
}

func TestSalvageLosesNothingToDamageAtTheEnd(t *testing.T) {
	data := trickyTable(t, option.Write{RowGroupSize: 30 << 10})
	want := groupsOf(testutil.Must(salvage(data)))
	check := func(what string, damaged []byte, complete bool) {
		f, err := salvage(damaged)
		if err != nil || !slices.Equal(groupsOf(f), want) || complete && f.Incomplete() != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
	flipped := func(at int) []byte {
		damaged := slices.Clone(data)
		damaged[at] ^= 1 << (at % 8)
		return damaged
	}
	digest := bytes.LastIndex(data, []byte("digest.footer")) + len("digest.footer") + 2
	for i := range 8 {
		check(fmt.Sprint("cut by ", i+1), data[:len(data)-i-1], true)
		check(fmt.Sprint("flip in the trailer at ", i), flipped(len(data)-i-1), true)
		check(fmt.Sprint("flip in the digest at ", i), flipped(digest+9*i), true)
	}
	for at := bytes.LastIndex(data, []byte("schema")); at < len(data); at += 97 {
		check(fmt.Sprint("flip at ", at), flipped(at), false)
	}
}

func TestSalvageOfTheFirstRelease(t *testing.T) {
	var checked int
	for _, path := range testutil.Must(filepath.Glob(testutil.Testdata("format1", "*.parquet"))) {
		data := testutil.Must(os.ReadFile(path))
		whole, err := salvage(data)
		if err != nil || whole.Encrypted() {
			continue
		}
		_, end := extent(whole, len(whole.RowGroups())-1)
		if f, err := salvage(data[:end]); err != nil || !slices.Equal(groupsOf(f), groupsOf(whole)) {
			t.Errorf("%s: %v", path, err)
		}
		checked++
	}
	if checked < 3 {
		t.Errorf("only %d files were checked", checked)
	}
}

func TestSalvagePassesPaddingAndFurtherColumns(t *testing.T) {
	layout := schema.Layouts()[1] // the tree without SharingFields
	wide := testutil.Must(parquet.NewSchema(append(schema.TreeFields(false), &parquet.Node{Name: "label", Type: parquet.ByteArray})...))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, wide, parquet.WriterOptions{Columns: map[string]parquet.ColumnOptions{
		"path": {NoDictionary: true}, "label": {NoDictionary: true},
	}}))
	for row := range 6 {
		for _, column := range wide.Columns() {
			var value []byte
			if column.MaxDef() == 0 {
				value = map[parquet.Type][]byte{parquet.ByteArray: fmt.Append(nil, "f", row), parquet.Int32: make([]byte, 4), parquet.Int64: make([]byte, 8)}[column.Type]
			}
			testutil.Check(t, w.Append(column, parquet.Entry{Value: value}))
		}
		if row%2 == 1 {
			testutil.Check(t, w.EndRowGroup())
			testutil.Must(w.WriteRange(bytes.NewReader(make([]byte, 5000)), 5000))
		}
	}
	testutil.Check(t, w.Close())
	f := testutil.Must(salvage(out.Bytes()[:out.Len()-100]))
	if last := testutil.Must(f.Cursor(f.Schema().Columns()[0]).Row(5)); string(last[0].Value) != "f5" ||
		len(f.Schema().Columns()) != len(layout.Schema.Columns()) || f.Incomplete() == nil {
		t.Errorf("%d rows, the last being %q", f.Rows(), last[0].Value)
	}
}

func FuzzSalvage(f *testing.F) {
	for _, write := range salvageCases {
		data := pack(f, map[string][]byte{"a.png": []byte("one"), "b.png": bytes.Repeat([]byte("two"), 600)}, write)
		f.Add(data[:len(data)-5])
		f.Add(data[:len(data)-200])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := salvage(data)
		if errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if err == nil {
			groupsOf(file)
		}
	})
}
