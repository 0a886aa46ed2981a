package parquet

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/chunk"
	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func failOn(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// columnShape describes a column in the words of chunk-vectors.json.
type columnShape string

func (s columnShape) has(word string) bool { return strings.Contains(string(s), word) }

// shapeSchema names its fields "0", "1" and so on.
func shapeSchema(t *testing.T, shapes ...columnShape) *Schema {
	var fields []*Node
	for i, shape := range shapes {
		field := &Node{Name: "element", Type: Int64}
		if shape.has("binary") {
			field.Type = ByteArray
		}
		if shape.has("optional") {
			field.Repetition = Optional
		}
		if shape.has("list") {
			field = &Node{Name: "list", Repetition: Repeated, Children: []*Node{field}}
		}
		if shape.has(" of ") {
			field = &Node{Repetition: Optional, Children: []*Node{field}}
		}
		field.Name = fmt.Sprint(i)
		fields = append(fields, field)
	}
	schema, err := NewSchema(fields...)
	failOn(t, err)
	return schema
}

func writeAndOpen(t *testing.T, schema *Schema, options WriterOptions, readFull func(*Writer)) *File {
	var out bytes.Buffer
	w, err := NewWriter(&out, schema, options)
	failOn(t, err)
	readFull(w)
	failOn(t, w.Close())
	f, err := Open(bytes.NewReader(out.Bytes()), int64(out.Len()), ReaderOptions{})
	failOn(t, err)
	return f
}

func appendEntries(t *testing.T, to *ColumnWriter, entries ...Entry) {
	for _, e := range entries {
		failOn(t, to.Append(e))
	}
}

// writeOneColumn also checks that the entries read back.
func writeOneColumn(t *testing.T, shape columnShape, options WriterOptions, own ColumnOptions, entries []Entry) *File {
	t.Helper()
	schema := shapeSchema(t, shape)
	options.Codec, options.Columns = "none", map[string]ColumnOptions{schema.columns[0].Path(): own}
	f := writeAndOpen(t, schema, options, func(w *Writer) { appendEntries(t, w.columns[0], entries...) })
	if !slices.EqualFunc(entriesIn(t, f, 0), entries, func(a, b Entry) bool {
		return a.Def == b.Def && a.Rep == b.Rep && bytes.Equal(a.Value, b.Value)
	}) {
		t.Fatalf("%s: other entries were read than written", shape)
	}
	return f
}

func entriesIn(t *testing.T, f *File, column int) (entries []Entry) {
	entries = make([]Entry, 0, f.Rows())
	decoder := f.Decoder(f.schema.columns[column])
	for range f.groups {
		batch, err := decoder.Next()
		failOn(t, err)
		entries = slices.AppendSeq(entries, batch.Columns[0].Entries())
	}
	return entries
}

func storedPagesOf(t *testing.T, f *File, column int) (pages []*Page) {
	for group := range f.groups {
		stored, err := f.Chunk(group, f.schema.columns[column])
		failOn(t, err)
		for stream := stored.Pages(); ; {
			p, err := stream.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			failOn(t, err)
			pages = append(pages, p)
		}
	}
	return pages
}

type pageOfRows struct {
	*Page
	firstRow, rows int
}

// dataPagesOf goes by the offset index.
func dataPagesOf(t *testing.T, f *File, column int) (pages []pageOfRows) {
	stored := slices.DeleteFunc(storedPagesOf(t, f, column), func(p *Page) bool { return !p.Header.isData() })
	for i, group := range f.groups {
		c, err := f.Chunk(i, f.schema.columns[column])
		failOn(t, err)
		listed, err := c.allPages()
		failOn(t, err)
		for _, p := range listed {
			pages = append(pages, pageOfRows{stored[len(pages)], int(group.FirstRow + p.firstRow), int(p.endRow - p.firstRow)})
		}
	}
	return pages
}

// rowsPerPage fails the test unless each page holds whole rows, as many as the
// offset index says.
func rowsPerPage(t *testing.T, f *File) (counts []int) {
	entries := entriesIn(t, f, 0)
	for _, p := range dataPagesOf(t, f, 0) {
		rows := 0
		for _, e := range entries[:p.Header.Entries] {
			rows += 1 - min(e.Rep, 1)
		}
		if entries[0].Rep > 0 || rows != p.rows {
			t.Fatalf("the page at row %d starts at level %d, and has %d rows of %d", p.firstRow, entries[0].Rep, rows, p.rows)
		}
		counts, entries = append(counts, rows), entries[p.Header.Entries:]
	}
	return counts
}

func shapeEntries(shape columnShape, values shapeValues, rows int) (entries []Entry) {
	entries = make([]Entry, 0, rows)
	for range rows {
		entries = append(entries, values.row(shape)...)
	}
	return entries
}

func TestWriterCutsWherePyarrowDoes(t *testing.T) {
	t.Parallel()
	var vectors []struct {
		shapeValues
		Shape     columnShape `json:"shape"`
		Rows      int         `json:"rows"`
		Min       int64       `json:"min_size"`
		Max       int64       `json:"max_size"`
		NormLevel int         `json:"norm_level"`
		Pages     []int       `json:"entries_per_page"`
	}
	text, err := os.ReadFile(testutil.Testdata("chunk-vectors.json"))
	failOn(t, errors.Join(err, json.Unmarshal(text, &vectors)))
	if len(vectors) == 0 {
		t.Fatal("no vectors")
	}
	for _, v := range vectors {
		entries := shapeEntries(v.Shape, v.shapeValues, v.Rows)
		for version := 1; version <= 2; version++ {
			options := WriterOptions{
				PageSize: 1 << 30, PageRowLimit: 1 << 30, PageVersion: version,
				Chunking: chunk.Options{Min: v.Min, Max: v.Max, NormLevel: v.NormLevel},
			}
			// The small vectors fit in a dictionary, which must move no cut.
			own := ColumnOptions{NoDictionary: version == 1 || v.Max == 1<<20}
			var got []int
			for _, p := range storedPagesOf(t, writeOneColumn(t, v.Shape, options, own, entries), 0) {
				if p.Header.isData() {
					got = append(got, p.Header.Entries)
				}
			}
			if !slices.Equal(got, v.Pages) {
				t.Errorf("%s, seed %d, V%d:\n got %v\nwant %v", v.Shape, v.Seed, version, got, v.Pages)
			}
		}
	}
}

// splitAtLimits cuts each of some pages again, counting from its start. A page
// ends with the row that takes it to a limit.
func splitAtLimits(pages []int, rowSizes []int64, options WriterOptions) (split []int) {
	options = options.withDefaults()
	for _, count := range pages {
		var rows, size int64
		for i, rowSize := range rowSizes[:count] {
			rows, size = rows+1, size+rowSize
			if rows == options.PageRowLimit || size >= options.PageSize || i == count-1 {
				split, rows, size = append(split, int(rows)), 0, 0
			}
		}
		rowSizes = rowSizes[count:]
	}
	return split
}

func TestLimitsAreExactAndCountFromThePageStart(t *testing.T) {
	t.Parallel()
	plain, chunking := ColumnOptions{NoDictionary: true}, chunk.Options{Min: 1024, Max: 4096}
	for _, shape := range localShapes {
		entries := shapeEntries(shape, shapeValues{Seed: 3, MaxLength: 40}, 600)
		column := shapeSchema(t, shape).columns[0]
		var rowSizes []int64
		for _, e := range entries {
			if e.Rep == 0 {
				rowSizes = append(rowSizes, 0)
			}
			rowSizes[len(rowSizes)-1] += int64(len(e.Value))
			if shape.has("binary") && e.Def == column.maxDef {
				rowSizes[len(rowSizes)-1] += 4
			}
		}
		for _, off := range []bool{false, true} {
			unlimited := rowsPerPage(t, writeOneColumn(t, shape, WriterOptions{Chunking: chunking, NoChunking: off}, plain, entries))
			if off != (len(unlimited) == 1) {
				t.Fatalf("%s, chunking off %v: %d pages", shape, off, len(unlimited))
			}
			for _, options := range []WriterOptions{
				{PageRowLimit: 1}, {PageRowLimit: 33}, {PageSize: 1}, {PageSize: 800}, {PageSize: 801}, {PageSize: 700, PageRowLimit: 35},
			} {
				options.Chunking, options.NoChunking = chunking, off
				want := splitAtLimits(unlimited, rowSizes, options)
				for version, kind := range map[int]PageType{1: DataPageV1, 2: DataPageV2} {
					options.PageVersion = version
					f := writeOneColumn(t, shape, options, plain, entries)
					if got := rowsPerPage(t, f); !slices.Equal(got, want) || storedPagesOf(t, f, 0)[0].Header.Type != kind {
						t.Errorf("%s, %+v:\n got %v\nwant %v", shape, options, got, want)
					}
				}
			}
		}
	}
}

func TestDefaultLimits(t *testing.T) {
	// With its length, such a value takes 1 KiB.
	long := slices.Repeat([]Entry{{Def: 1, Value: make([]byte, 1020)}}, 2049)
	for want, entries := range map[string][]Entry{"[1024 1024 1]": long, "[20000 20000 1]": make([]Entry, 40_001)} {
		f := writeOneColumn(t, "optional binary", WriterOptions{NoChunking: true}, ColumnOptions{Payload: true}, entries)
		if got := fmt.Sprint(rowsPerPage(t, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnchorsEndPagesByEachValueAlone(t *testing.T) {
	const pageSize, shape = 4096, "optional binary"
	entries := shapeEntries(shape, shapeValues{Seed: 4, MaxLength: 200}, 5000)
	for i := 50; i < len(entries); i += 500 {
		entries[i] = Entry{Def: 1, Value: bytes.Repeat([]byte{byte(i)}, pageSize+i/500%2)}
	}
	var want []int
	var rows, size int
	endPage := func() {
		if rows > 0 {
			want, rows, size = append(want, rows), 0, 0
		}
	}
	for _, e := range entries {
		if len(e.Value) > pageSize {
			endPage()
		}
		rows, size = rows+1, size+4*e.Def+len(e.Value)
		if sum := sha256.Sum256(e.Value); size >= pageSize || binary.BigEndian.Uint64(sum[:])%(pageSize/4) < uint64(len(e.Value)) {
			endPage()
		}
	}
	endPage()
	f := writeOneColumn(t, shape, WriterOptions{PageSize: pageSize}, ColumnOptions{Payload: true, Anchors: true}, entries)
	if got := rowsPerPage(t, f); !slices.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestAStreamedValueIsStoredAsIfItWereInMemory(t *testing.T) {
	const shape = "optional binary"
	entries := shapeEntries(shape, shapeValues{Seed: 5, MaxLength: 2 * defaultPageSize}, 12)
	for _, anchors := range []bool{false, true} {
		for version := 1; version <= 2; version++ {
			options := WriterOptions{PageVersion: version, Columns: map[string]ColumnOptions{"0": {Payload: true, Anchors: anchors}}}
			held := writeAndOpen(t, shapeSchema(t, shape), options, func(w *Writer) { appendEntries(t, w.columns[0], entries...) })
			streamed := writeAndOpen(t, shapeSchema(t, shape), options, func(w *Writer) {
				for _, e := range entries {
					if e.Def == 0 {
						appendEntries(t, w.columns[0], e)
					} else {
						failOn(t, w.columns[0].AppendFrom(0, bytes.NewReader(e.Value), int64(len(e.Value)), nil))
					}
				}
			})
			if !slices.EqualFunc(storedPagesOf(t, held, 0), storedPagesOf(t, streamed, 0), func(a, b *Page) bool {
				return bytes.Equal(a.RawHeader, b.RawHeader) && bytes.Equal(a.Body, b.Body)
			}) {
				t.Errorf("anchors %v, V%d: pages of %v rows, and streamed of %v, differ", anchors, version, rowsPerPage(t, held), rowsPerPage(t, streamed))
			}
		}
	}
}

func TestADictionaryFallsBackAtOneMiB(t *testing.T) {
	const fit = 1 << 20 / 8
	// No value repeats, so a guess from the first page would give up at once.
	for rows, wantIndexed := range map[int]int{fit: fit, fit + 5000: fit} {
		f := writeOneColumn(t, "required int64", WriterOptions{}, ColumnOptions{}, shapeEntries("required int64", shapeValues{Seed: 6}, rows))
		pages, indexed, plain := storedPagesOf(t, f, 0), 0, 0
		for _, p := range pages[1:] {
			if format.Encoding(p.Header.Encoding) == format.Plain {
				plain += p.Header.Entries
			} else if plain == 0 {
				indexed += p.Header.Entries
			}
		}
		if h := pages[0].Header; h.Type != DictionaryPage || h.Entries != wantIndexed || indexed != wantIndexed || plain != rows-indexed {
			t.Errorf("%d rows: a %v of %d values, then %d indexed and %d plain", rows, h.Type, h.Entries, indexed, plain)
		}
	}
}

func TestAChunkOfNullsHasAnEmptyDictionary(t *testing.T) {
	pages := storedPagesOf(t, writeOneColumn(t, "optional binary", WriterOptions{}, ColumnOptions{}, make([]Entry, 100)), 0)
	if h := pages[0].Header; len(pages) != 2 || h.Type != DictionaryPage || h.Entries != 0 {
		t.Errorf("%d pages, the first a %v of %d values", len(pages), h.Type, h.Entries)
	}
}

func TestPayloadsHaveNoDictionaryAndNoBounds(t *testing.T) {
	same := slices.Repeat([]Entry{{Def: 1, Value: []byte("same")}}, 100)
	f := writeOneColumn(t, "optional binary", WriterOptions{}, ColumnOptions{Payload: true}, same)
	stored, err := f.Chunk(0, f.schema.columns[0])
	failOn(t, err)
	if h, info := storedPagesOf(t, f, 0)[0].Header, stored.Info(); h.Type != DataPageV1 || !h.HasCRC || info.Min != nil || info.Max != nil {
		t.Errorf("the first page is %+v, in %+v", h, info)
	}
}

func TestBadLimitsAreRefusedWithTheRange(t *testing.T) {
	for want, options := range map[string]WriterOptions{
		"must be 1 or more":            {PageRowLimit: -1},
		"-1, but must be from 1 byte":  {PageSize: -1},
		"must be from 1 byte to 1 GiB": {PageSize: 1<<30 + 1},
		"must be 1 or 2":               {PageVersion: 3},
		"greater than the minimum":     {Chunking: chunk.Options{Min: 10, Max: 10}},
	} {
		if _, err := NewWriter(io.Discard, shapeSchema(t, "required int64"), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", options, err, want)
		}
	}
}
