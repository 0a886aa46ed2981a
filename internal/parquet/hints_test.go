package parquet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

const hintedRows, hintedPageRows = 60, 5

// hinted writes one column of many pages, and returns each row's entries.
func hinted(t *testing.T, repetition parquet.Repetition) (data []byte, rows [][]parquet.Entry) {
	schema := testutil.Must(parquet.NewSchema(&parquet.Node{Name: "v", Type: parquet.ByteArray, Repetition: repetition}))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{
		Codec: "none", PageRowLimit: hintedPageRows, Columns: map[string]parquet.ColumnOptions{"v": {NoDictionary: true, Bounds: true}},
	}))
	for row := range hintedRows {
		entries := []parquet.Entry{{Def: 1, Value: fmt.Appendf(nil, "v%02d", row)}}
		if row%7 == 3 {
			entries = []parquet.Entry{{}}
		} else if row == 1 && repetition == parquet.Repeated {
			entries = append(entries, parquet.Entry{Def: 1, Rep: 1, Value: []byte("second")})
		}
		for _, e := range entries {
			testutil.Check(t, w.Append(schema.Columns()[0], e))
		}
		rows = append(rows, entries)
	}
	testutil.Check(t, w.Close())
	return out.Bytes(), rows
}

func splitFooter(data []byte) (body []byte, footer format.FileMetaData) {
	start := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	testutil.Must(thrift.Unmarshal(data[start:], &footer))
	return slices.Clone(data[:start]), footer
}

type mistake func(pages []format.PageLocation, chunk *format.ColumnChunk)

// mistaken makes a file another writer's, with a mistake.
func mistaken(data []byte, alter mistake) []byte {
	body, footer := splitFooter(data)
	chunk := &footer.RowGroups[0].Columns[0]
	var index format.OffsetIndex
	testutil.Must(thrift.Unmarshal(body[*chunk.OffsetIndexOffset:], &index))
	alter(index.Pages, chunk)
	encoded := thrift.Marshal(&index)
	chunk.OffsetIndexOffset, chunk.OffsetIndexLength = new(int64(len(body))), new(int32(len(encoded)))
	footer.CreatedBy = new("another writer")
	end := thrift.Marshal(&footer)
	return append(binary.LittleEndian.AppendUint32(slices.Concat(body, encoded, end), uint32(len(end))), "PAR1"...)
}

func shiftRows(from, to int) mistake {
	return func(pages []format.PageLocation, _ *format.ColumnChunk) {
		for i := range pages[from:to] {
			pages[from+i].FirstRow++
		}
	}
}

func TestAWrongHintNeverGivesAWrongRow(t *testing.T) {
	const cancelling, valuesAsRows = "shifts that cancel", "values counted as rows"
	for name, alter := range map[string]mistake{
		cancelling:   shiftRows(2, 9),
		valuesAsRows: shiftRows(1, hintedRows/hintedPageRows),
		"sizes without headers": func(pages []format.PageLocation, _ *format.ColumnChunk) {
			for i := range pages {
				pages[i].Size -= 20
			}
		},
		"every first row 0": func(pages []format.PageLocation, _ *format.ColumnChunk) {
			for i := range pages {
				pages[i].FirstRow = 0
			}
		},
		"a bad column index": func(_ []format.PageLocation, c *format.ColumnChunk) { *c.ColumnIndexLength = 3 },
		"no nulls":           func(_ []format.PageLocation, c *format.ColumnChunk) { *c.MetaData.Statistics.NullCount = 0 },
		"only nulls": func(_ []format.PageLocation, c *format.ColumnChunk) {
			*c.MetaData.Statistics.NullCount = c.MetaData.NumValues
		},
		"too few values":  func(_ []format.PageLocation, c *format.ColumnChunk) { c.MetaData.NumValues -= 5 },
		"too many values": func(_ []format.PageLocation, c *format.ColumnChunk) { c.MetaData.NumValues += 5 },
		"no path":         func(_ []format.PageLocation, c *format.ColumnChunk) { c.MetaData.Path = nil },
	} {
		for _, repetition := range []parquet.Repetition{parquet.Optional, parquet.Repeated} {
			data, rows := hinted(t, repetition)
			data = mistaken(data, alter)
			for _, local := range []bool{true, false} {
				if !local && (name == cancelling || name == valuesAsRows && repetition != parquet.Repeated) {
					continue // only the headers of other pages show these
				}
				// Each row is the first that is read of its file.
				for row, want := range rows {
					f := openBytes(t, data, parquet.ReaderOptions{Local: local})
					cursor := f.Cursor(f.Schema().Columns()[0])
					nullability := cursor.Nullability(int64(row))
					if got, err := cursor.Row(int64(row)); err != nil || !sameEntries(got, want) || nullability != parquet.MaybeNull {
						t.Fatalf("%s, %v, local %v: row %d is %v, %v, with nullability %d", name, repetition, local, row, got, err, nullability)
					}
				}
			}
			f := openBytes(t, data, parquet.ReaderOptions{})
			if columns, err := decodeAll(f); err != nil || !sameEntries(columns[0], slices.Concat(rows...)) {
				t.Errorf("%s, %v: it decodes wrongly: %v", name, repetition, err)
			}
			found := testutil.Must(f.Chunk(0, f.Schema().Columns()[0])).Verify(t.Context(), func(err error) { t.Errorf("%s: %v", name, err) })
			if harmless := name == "no path" || repetition == parquet.Repeated && strings.HasSuffix(name, "nulls"); (found.Notes == nil) != harmless {
				t.Errorf("%s, %v: the notes are %q", name, repetition, found.Notes)
			}
		}
	}
}

func TestAHistogramDecidesWhetherACountOfNoNullsIsTrusted(t *testing.T) {
	const rows, large, small = 4, 400 << 10, 300 << 10 // the sizes put the file on either side of 1.25 MiB
	for name, c := range map[string]struct {
		valueSize int
		histogram []int64
		want      parquet.Nullability
	}{
		"it agrees":                 {large, []int64{0, rows}, parquet.NeverNull},
		"it counts a null":          {large, []int64{1, rows - 1}, parquet.MaybeNull},
		"it counts a null too many": {large, []int64{1, rows}, parquet.MaybeNull},
		"it counts too few values":  {large, []int64{0, rows - 1}, parquet.MaybeNull},
		"the file is small":         {small, []int64{0, rows}, parquet.MaybeNull},
	} {
		schema := testutil.Must(parquet.NewSchema(&parquet.Node{Name: "v", Type: parquet.ByteArray, Repetition: parquet.Optional}))
		var out bytes.Buffer
		w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{Codec: "none", Columns: map[string]parquet.ColumnOptions{"v": {NoDictionary: true}}}))
		for range rows {
			testutil.Check(t, w.Append(schema.Columns()[0], parquet.Entry{Def: 1, Value: make([]byte, c.valueSize)}))
		}
		testutil.Check(t, w.Close())
		data := mistaken(out.Bytes(), func(_ []format.PageLocation, chunk *format.ColumnChunk) {
			chunk.MetaData.Statistics = &format.Statistics{NullCount: new(int64(0))}
			chunk.MetaData.SizeStatistics = &format.SizeStatistics{DefinitionLevels: c.histogram}
		})
		// Without a histogram, the count is trusted in a remote file of this size, and not in a local one.
		for _, local := range []bool{true, false} {
			f := openBytes(t, data, parquet.ReaderOptions{Local: local})
			if got := f.Cursor(f.Schema().Columns()[0]).Nullability(0); got != c.want {
				t.Errorf("%s, local %v: the nullability is %d, want %d", name, local, got, c.want)
			}
		}
	}
}

func TestASoundIndexCostsNoOtherPage(t *testing.T) {
	data, _ := hinted(t, parquet.Optional)
	data = mistaken(data, func([]format.PageLocation, *format.ColumnChunk) {})
	source := &countedReads{ReaderAt: bytes.NewReader(data)}
	f := testutil.Must(parquet.Open(source, int64(len(data)), parquet.ReaderOptions{}))
	source.calls = 0
	testutil.Must(f.Cursor(f.Schema().Columns()[0]).Row(40))
	if source.calls != 3 {
		t.Errorf("%d reads, not one each for the index, the header and the body", source.calls)
	}
}

func TestDamageToAHeaderOrAnIndexLosesOnlyItsOwnRows(t *testing.T) {
	random, step := rand.New(rand.NewPCG(3, 4)), 5
	if testutil.IsLong() {
		step = 1
	}
	for _, repetition := range []parquet.Repetition{parquet.Optional, parquet.Repeated} {
		ours, rows := hinted(t, repetition)
		_, footer := splitFooter(ours)
		indexStart := int(*footer.RowGroups[0].Columns[0].ColumnIndexOffset)
		for name, data := range map[string][]byte{"ours": ours, "another's": mistaken(ours, func([]format.PageLocation, *format.ColumnChunk) {})} {
			body, _ := splitFooter(data)
			for at := 4; at < len(body); at += step {
				damaged := slices.Clone(data)
				damaged[at] ^= 1 << random.IntN(8)
				f := openBytes(t, damaged, parquet.ReaderOptions{Local: true})
				column, lost := f.Schema().Columns()[0], 0
				for row, want := range slices.Backward(rows) {
					got, err := f.Cursor(column).Row(int64(row))
					if err != nil {
						lost++
					}
					if err == nil && !sameEntries(got, want) || err != nil && !errors.Is(err, corrupt.ErrRestore) && !errors.Is(err, errors.ErrUnsupported) {
						t.Fatalf("%s, byte %d: row %d is %v, %v", name, at, row, got, err)
					}
				}
				if lost > hintedPageRows || lost > 0 && at >= indexStart {
					t.Fatalf("%s, %v: byte %d lost %d rows", name, repetition, at, lost)
				}
				if chunk, faults := testutil.Must(f.Chunk(0, column)), 0; name == "ours" && at >= indexStart {
					chunk.Verify(t.Context(), func(error) { faults++ })
					if bounds, err := chunk.Bounds(); err != nil || string(bounds[2].Max) != "v14" || faults != 1 {
						t.Fatalf("byte %d: %d faults, and the bounds are %v, %v", at, faults, bounds, err)
					}
				}
			}
		}
	}
}

func TestAnEncodingThatWeLackIsNotDamage(t *testing.T) {
	const alp = 10
	f := openBytes(t, newCrafted(parquet.Double, parquet.Required, alp, 1, make([]byte, 8)).bytes(), parquet.ReaderOptions{})
	column := f.Schema().Columns()[0]
	if _, err := f.Cursor(column).Row(0); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "ALP") || strings.Contains(err.Error(), "damage") {
		t.Error(err)
	}
	if found := testutil.Must(f.Chunk(0, column)).Verify(t.Context(), func(err error) { t.Error(err) }); len(found.Notes) != 1 {
		t.Errorf("the notes are %q", found.Notes)
	}
}

func TestStoredAtIsWhereTheBytesAre(t *testing.T) {
	data, _ := hinted(t, parquet.Optional)
	f := openBytes(t, data, parquet.ReaderOptions{})
	if at, ok := testutil.Must(f.Cursor(f.Schema().Columns()[0]).Blob(41, 0)).StoredAt(); !ok || string(data[at:at+3]) != "v41" {
		t.Errorf("got %d, %v", at, ok)
	}
	constant := testutil.Must(f.Project(parquet.Projection{Name: "c", Constant: &parquet.Node{Type: parquet.ByteArray}, Value: []byte("c")}))
	if at, ok := testutil.Must(constant.Cursor(constant.Schema().Columns()[0]).Blob(0, 0)).StoredAt(); ok {
		t.Errorf("a constant is stored at %d", at)
	}
}
