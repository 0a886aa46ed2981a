package parquet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// readEverything uses each way of reading, and returns the first error.
func readEverything(t testing.TB, data []byte) error {
	return readEverythingWith(t, data, parquet.ReaderOptions{})
}

func readEverythingWith(t testing.TB, data []byte, options parquet.ReaderOptions) error {
	options.Cache = parquet.NewCache(8<<20, "")
	defer options.Cache.Close()
	f, err := parquet.Open(bytes.NewReader(data), int64(len(data)), options)
	if err != nil {
		return err
	}
	var errs []error
	for decoder := f.Decoder(); err == nil; {
		_, err = decoder.Next()
	}
	if !errors.Is(err, io.EOF) {
		errs = append(errs, err)
	}
	for _, column := range f.Schema().Columns() {
		rows, blobs := f.Cursor(column), f.Cursor(column)
		for row := range min(f.Rows(), 40) {
			_, rowErr := rows.Row(row)
			blobs.Nullability(row)
			entries, err := blobs.Levels(row)
			if err == nil && len(entries) > 0 && entries[0].Def == column.MaxDef() {
				var blob parquet.Blob
				blob, err = blobs.Blob(row, 0)
				if err == nil {
					_, err = blob.ReadAt(make([]byte, min(blob.Size(), 1<<16)), 0)
				}
			}
			errs = append(errs, rowErr, err)
		}
		for group := range f.RowGroups() {
			if chunk, err := f.Chunk(group, column); err == nil {
				chunk.Verify(t.Context(), func(err error) { errs = append(errs, err) })
			}
		}
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// allocatedBy returns how many bytes a function asked for, freed or not.
func allocatedBy(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestTheCorpusCutShortOrWithABitFlippedDoesNoHarm(t *testing.T) {
	dir, names := corpus(t)
	trials := testutil.Repeats(3, 300)
	for _, name := range names {
		data, options, random := testutil.Must(os.ReadFile(filepath.Join(dir, name))), corpusOptions(t, dir, name), rand.New(rand.NewPCG(5, 5))
		for range trials {
			if cut := random.IntN(len(data)); !errors.Is(readEverythingWith(t, data[:cut], options), parquet.ErrCorrupt) {
				t.Errorf("%s: cut at %d bytes, it is not called corrupt", name, cut)
			}
			flipped, bit := bytes.Clone(data), random.IntN(8*len(data))
			flipped[bit/8] ^= 1 << (bit % 8)
			// A file without checksums may well read, with another value.
			if allocated := allocatedBy(func() { _ = readEverythingWith(t, flipped, options) }); allocated > 256<<20 {
				t.Errorf("%s: bit %d made it allocate %d bytes", name, bit, allocated)
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	paths := testutil.Must(filepath.Glob(testutil.Testdata("tables", "*.parquet")))
	if dir := os.Getenv("PARQUET_TESTING"); dir != "" {
		paths = append(paths, testutil.Must(filepath.Glob(filepath.Join(dir, "*.parquet")))...)
	}
	for _, path := range paths {
		if data := testutil.Must(os.ReadFile(path)); len(data) < 4000 {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The input is in memory, so no failure may pass for one of I/O.
		if err := readEverything(t, data); errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, parquet.ErrCorrupt) {
			t.Fatal(err)
		}
	})
}

// crafted is a file of one uncompressed page, whose parts a test can falsify.
type crafted struct {
	footer format.FileMetaData
	header format.PageHeader
	body   []byte
}

func newCrafted(physical parquet.Type, repetition parquet.Repetition, how format.Encoding, count int32, body []byte) *crafted {
	return &crafted{
		body: body,
		header: format.PageHeader{
			UncompressedSize: int32(len(body)), CompressedSize: int32(len(body)),
			V1: &format.DataPageHeader{NumValues: count, Encoding: how, DefinitionEncoding: format.RLE, RepetitionEncoding: format.RLE},
		},
		footer: format.FileMetaData{
			Schema: []format.SchemaElement{
				{Name: "schema", NumChildren: new(int32(1))},
				{Name: "value", Type: new(int32(physical - parquet.Boolean)), TypeLength: new(int32(3)), Repetition: new(int32(repetition))},
			},
			RowGroups: []format.RowGroup{{NumRows: int64(count), Columns: []format.ColumnChunk{{MetaData: &format.ColumnMetaData{
				Type: int32(physical - parquet.Boolean), NumValues: int64(count), DataPageOffset: 4,
			}}}}},
		},
	}
}

func (c *crafted) chunk() *format.ColumnMetaData { return c.footer.RowGroups[0].Columns[0].MetaData }

func (c *crafted) bytes() []byte {
	page := append(thrift.Marshal(&c.header), c.body...)
	c.chunk().TotalCompressedSize = int64(len(page))
	footer := thrift.Marshal(&c.footer)
	return slices.Concat([]byte("PAR1"), page, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte("PAR1"))
}

func FuzzPage(f *testing.F) {
	f.Add(uint8(6), uint8(0), uint8(format.Plain), uint8(1), []byte{2, 0, 0, 0, 'h', 'i'})
	f.Add(uint8(6), uint8(1), uint8(format.DeltaByteArray), uint8(2), []byte{2, 0, 0, 0, 4, 1, 8, 1, 2, 0, 2, 0, 8, 1, 2, 4, 1, 0, 'a', 'b', 'c'})
	f.Add(uint8(2), uint8(2), uint8(format.DeltaBinaryPacked), uint8(1), []byte{2, 0, 0, 0, 2, 0, 2, 0, 0, 0, 2, 1, 8, 1, 1, 2})
	f.Fuzz(func(t *testing.T, physical, repetition, how, count uint8, body []byte) {
		c := newCrafted(parquet.Boolean+parquet.Type(physical%8), parquet.Repetition(repetition%3), format.Encoding(how%10), int32(count), body)
		data := c.bytes()
		if err := readEverything(t, data); err != nil {
			if !errors.Is(err, parquet.ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		f := openBytes(t, data, parquet.ReaderOptions{})
		checkCursors(t, f, testutil.Must(decodeAll(f)))
	})
}

func TestHugeClaimsAreRefusedAndAllocateLittle(t *testing.T) {
	rows := func(c *crafted, n int64) { c.footer.RowGroups[0].NumRows, c.chunk().NumValues = n, n }
	for name, test := range map[string]struct {
		falsify func(*crafted)
		want    string
	}{
		"rows":          {func(c *crafted) { rows(c, 1<<39) }, "page"},
		"too many rows": {func(c *crafted) { rows(c, 1<<41) }, "limit for a file"},
		"values":        {func(c *crafted) { rows(c, 1<<24); c.header.V1.NumValues = 1 << 24 }, "ends before"},
		"more values":   {func(c *crafted) { rows(c, 1<<30); c.header.V1.NumValues = 1 << 30 }, "limit of 16777216 for a page"},
		"stored size":   {func(c *crafted) { c.header.CompressedSize = 1<<31 - 1 }, "outside the file"},
		"snappy size": {func(c *crafted) {
			c.chunk().Codec, c.header.UncompressedSize = 1, 1<<31-1
			c.body = []byte{0xff, 0xff, 0xff, 0xff, 0x07, 0x00}
		}, "page at byte 4"},
		"value length": {func(c *crafted) { c.body[3] = 0x7f }, "ends before"},
		"schema depth": {func(c *crafted) {
			c.footer.Schema = append(slices.Repeat(c.footer.Schema[:1], 200), c.footer.Schema[1])
		}, "deeper than the limit of 100"},
		"children": {func(c *crafted) { c.footer.Schema[0].NumChildren = new(int32(1<<31 - 1)) }, "ends inside a group"},
	} {
		c := newCrafted(parquet.ByteArray, parquet.Required, format.Plain, 1, []byte{2, 0, 0, 0, 'h', 'i'})
		testutil.Check(t, readEverything(t, c.bytes()))
		test.falsify(c)
		var err error
		allocated := allocatedBy(func() { err = readEverything(t, c.bytes()) })
		if !errors.Is(err, parquet.ErrCorrupt) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
		if allocated > 16<<20 {
			t.Errorf("%s: allocated %d bytes", name, allocated)
		}
	}
}

// sparse is a long file of zeros with a short ending.
type sparse struct {
	size int64
	tail []byte
}

func (s sparse) ReadAt(p []byte, offset int64) (int, error) {
	clear(p)
	if start := s.size - int64(len(s.tail)); offset >= start {
		copy(p, s.tail[offset-start:])
	}
	return len(p), nil
}

func TestAFooterPastTheLimitIsRefusedByName(t *testing.T) {
	huge := sparse{1 << 32, []byte("\x00\x00\x00\x70PAR1")}
	if _, err := parquet.Open(huge, huge.size, parquet.ReaderOptions{}); err == nil || !strings.Contains(err.Error(), "footer size limit") {
		t.Errorf("got %v", err)
	}
}

func TestAHeaderWithHugeStatisticsIsRead(t *testing.T) {
	c := newCrafted(parquet.ByteArray, parquet.Required, format.Plain, 1, []byte{2, 0, 0, 0, 'h', 'i'})
	var withStatistics struct {
		Statistics *format.Statistics `thrift:"5"`
		Unknown    thrift.Unknown
	}
	testutil.Must(thrift.Unmarshal(thrift.Marshal(c.header.V1), &withStatistics))
	withStatistics.Statistics = &format.Statistics{Min: make([]byte, 16<<20), Max: make([]byte, 16<<20)}
	testutil.Must(thrift.Unmarshal(thrift.Marshal(&withStatistics), c.header.V1))
	f := openBytes(t, c.bytes(), parquet.ReaderOptions{})
	column := f.Schema().Columns()[0]
	if header := pagesOf(testutil.Must(f.Chunk(0, column)))[0].Header; header.HeaderSize < 32<<20 {
		t.Fatalf("the header has only %d bytes", header.HeaderSize)
	}
	if got := testutil.Must(f.Cursor(column).Row(0)); string(got[0].Value) != "hi" {
		t.Errorf("got %v", got)
	}
}

func TestAPageOfAGigabyteIsReadInPlace(t *testing.T) {
	testutil.Long(t)
	f := openBytes(t, testutil.Must(os.ReadFile(filepath.Join(testutil.ParquetTesting(t), "large_string_map.brotli.parquet"))), parquet.ReaderOptions{})
	defer f.Cache().Close()
	for row := range f.Rows() {
		blob, last := testutil.Must(f.Cursor(f.Schema().Columns()[0]).Blob(row, 0)), []byte{0}
		testutil.Must(blob.ReadAt(last, blob.Size()-1))
		if blob.Size() != 1<<30 || last[0] != 'a' {
			t.Errorf("row %d: %d bytes that end in %q", row, blob.Size(), last)
		}
	}
}

// flaky fails while it is told to.
type flaky struct {
	io.ReaderAt
	failing bool
}

func (f *flaky) ReadAt(p []byte, offset int64) (int, error) {
	if f.failing {
		return 0, syscall.EIO
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestTheDecoderTellsFailureFromCorruptionAndKeepsAnsweringEOF(t *testing.T) {
	data := testutil.Must(os.ReadFile(testutil.Testdata("file-values", "zstd.parquet")))
	source := &flaky{ReaderAt: bytes.NewReader(data)}
	f := testutil.Must(parquet.Open(source, int64(len(data)), parquet.ReaderOptions{}))
	decoder, cursor := f.Decoder(), f.Cursor(f.Schema().Columns()[0])
	for _, group := range f.RowGroups() {
		source.failing = true
		_, decodeErr := decoder.Next()
		_, cursorErr := cursor.Row(group.FirstRow)
		for _, err := range []error{decodeErr, cursorErr} {
			if !errors.Is(err, syscall.EIO) || errors.Is(err, parquet.ErrCorrupt) {
				t.Fatalf("got %v, want the failure itself", err)
			}
		}
		source.failing = false
		if batch := testutil.Must(decoder.Next()); batch.Rows != group.Rows || len(testutil.Must(cursor.Row(group.FirstRow))) != 1 {
			t.Fatalf("after a failure, got %d rows, want %d", batch.Rows, group.Rows)
		}
	}
	for range 3 {
		if _, err := decoder.Next(); err != io.EOF { //nolint:errorlint // it must be that very value
			t.Fatalf("got %v, want io.EOF", err)
		}
	}
	info := testutil.Must(f.Chunk(0, f.Schema().Columns()[0])).Info()
	data[info.Offset+info.Size-1] ^= 1
	if _, err := f.Decoder().Next(); !errors.Is(err, parquet.ErrCorrupt) {
		t.Errorf("got %v, want corruption", err)
	}
}

func TestARowThatSpansPagesIsWhole(t *testing.T) {
	page := func(reps byte, values ...byte) []byte {
		body := []byte{2, 0, 0, 0, 3, reps, 2, 0, 0, 0, byte(len(values) << 1), 1}
		for _, v := range values {
			body = append(body, v, 0, 0, 0)
		}
		c := newCrafted(parquet.Int32, parquet.Repeated, format.Plain, int32(len(values)), body)
		return append(thrift.Marshal(&c.header), body...)
	}
	// The rows are [1], [2 3 4 5] and [6].
	c := newCrafted(parquet.Int32, parquet.Repeated, format.Plain, 0, nil)
	c.body = slices.Concat(page(0b100, 1, 2, 3), page(0b1, 4), page(0b01, 5, 6))
	c.footer.RowGroups[0].NumRows, c.chunk().NumValues = 3, 6
	f := openBytes(t, c.bytes(), parquet.ReaderOptions{})
	column := f.Schema().Columns()[0]
	var got []int64
	for _, e := range testutil.Must(f.Cursor(column).Row(1)) {
		got = append(got, e.Int())
	}
	if !slices.Equal(got, []int64{2, 3, 4, 5}) {
		t.Errorf("got %v", got)
	}
	want := testutil.Must(decodeAll(f))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewRewriter(&out, f, parquet.WriterOptions{}))
	testutil.Check(t, errors.Join(w.Column(column).CopyRows(f.Cursor(column), 0, 3), w.Close()))
	checkCursors(t, f, want)
	checkCursors(t, openBytes(t, out.Bytes(), parquet.ReaderOptions{}), want)
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	data := testutil.Must(os.ReadFile(testutil.Testdata("sample.parquet")))
	data = bytes.Replace(data, []byte("parquetfs.format\x18\x011"), []byte("parquetfs.format\x18\x013"), 1)
	if _, err := parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{}); err == nil ||
		!strings.Contains(err.Error(), "parquetfs.format is version 3") {
		t.Errorf("got %v", err)
	}
}
