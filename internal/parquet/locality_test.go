package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/chunk"
)

const (
	localRows     = 16_000
	localGroup    = 2_500
	localEditRows = 37
	// localReach is how many pages from an edit Arrow's chunker may take to fall
	// back into step. That is a matter of chance, so it holds for these seeds, not
	// for all. Each column has at least five times as many.
	localReach = 20
)

var localChunking = chunk.Options{Min: 256, Max: 2048}

// localShapes are the columns of every version.
var localShapes = []columnShape{
	"required int64", "optional int64", "required binary", "optional binary",
	"optional list of optional int64", "optional group of optional binary",
}

// localRow has the entries of each column. Its address is its identity.
type localRow [][]Entry

func newLocalRows(seed uint64, count int) (rows []*localRow) {
	values := &shapeValues{Seed: seed, MaxLength: 40}
	for range count {
		var row localRow
		for _, shape := range localShapes {
			row = append(row, values.row(shape))
		}
		rows = append(rows, &row)
	}
	return rows
}

// localEdit changes rows at a position. Only the first columns of them differ.
type localEdit struct {
	name    string
	at      []int // where it is applied once, and where a second time
	columns int
	apply   func(rows, fresh []*localRow, at int) []*localRow
}

func insertLocalRows(rows, fresh []*localRow, at int) []*localRow {
	return slices.Insert(rows, at, fresh...)
}

var localEdits = []localEdit{
	{"insert", []int{11_111, 3_333}, len(localShapes), insertLocalRows},
	{"prepend", []int{0, 0}, len(localShapes), insertLocalRows},
	{"append", []int{localRows, localRows + localEditRows}, len(localShapes), insertLocalRows},
	{"delete", []int{9_990, 1_234}, len(localShapes), func(rows, fresh []*localRow, at int) []*localRow {
		return slices.Delete(rows, at, at+len(fresh))
	}},
	{"update", []int{12_480, 5_555}, len(localShapes), func(rows, fresh []*localRow, at int) []*localRow {
		return slices.Replace(rows, at, at+len(fresh), fresh...)
	}},
	{"update one column", []int{8_765, 2_222}, 1, func(rows, fresh []*localRow, at int) []*localRow {
		for i, row := range fresh {
			copy((*row)[1:], (*rows[at+i])[1:])
		}
		return slices.Replace(rows, at, at+len(fresh), fresh...)
	}},
}

// localWriter is a way to write the rows: the real one, or one with a defect.
type localWriter struct {
	groupRows int
	off       bool
	// tamper runs before each row group.
	tamper func(w *Writer, group int)
}

func (l localWriter) write(t *testing.T, rows []*localRow) *File {
	options := WriterOptions{Codec: "none", PageSize: 2 * localChunking.Max, Chunking: localChunking, NoChunking: l.off, Columns: map[string]ColumnOptions{}}
	schema := shapeSchema(t, localShapes...)
	for i, column := range schema.Columns() {
		options.Columns[column.Path()] = ColumnOptions{NoDictionary: true, Anchors: i == len(localShapes)-1}
	}
	return writeAndOpen(t, schema, options, func(w *Writer) {
		for i, row := range rows {
			if i%l.groupRows == 0 {
				failOn(t, w.EndRowGroup())
				if l.tamper != nil {
					l.tamper(w, i/l.groupRows)
				}
			}
			for column, entries := range *row {
				appendEntries(t, w.columns[column], entries...)
			}
		}
	})
}

// strayPages makes an edit, and describes each column in which a new page is
// neither near the edit nor at the edge of a row group.
func (l localWriter) strayPages(t *testing.T, old []*localRow, before *File, edit localEdit, times int) (strays []string) {
	rows := slices.Clone(old)
	for i, at := range edit.at[:times] {
		rows = edit.apply(rows, newLocalRows(uint64(100+i), localEditRows), at)
	}
	was := map[*localRow]int{}
	for i, row := range old {
		was[row] = i
	}
	// Both speak of the gap before a row, and so have one more place than rows.
	edited, atEdge := make([]bool, len(rows)+1), make([]bool, len(rows)+1)
	atEdge[len(rows)] = true
	for i, row := range rows {
		at, found := was[row]
		edited[i] = !found || i > 0 && (at == 0 || rows[i-1] != old[at-1])
		atEdge[i] = i%l.groupRows == 0 || found && at%l.groupRows == 0
	}
	after := l.write(t, rows)
	for column, shape := range localShapes {
		known := map[string]bool{}
		for _, p := range dataPagesOf(t, before, column) {
			known[string(p.Body)] = true
		}
		// A cut falls before the row that caused it, so an edit also reaches the page before.
		sinceEdit, changed := localReach+1, 0
		for _, p := range dataPagesOf(t, after, column) {
			first, end := p.firstRow, p.firstRow+p.rows+1
			sinceEdit++
			if slices.Contains(edited[first:end], true) {
				sinceEdit = 0
			}
			if known[string(p.Body)] {
				continue
			}
			changed++
			if column >= edit.columns || sinceEdit > localReach && !slices.Contains(atEdge[first:end], true) {
				strays = append(strays, fmt.Sprintf("%s: the page at row %d changed", shape, p.firstRow))
				break
			}
		}
		if changed == 0 && column < edit.columns {
			t.Errorf("%s left %s as it was", edit.name, shape)
		}
	}
	return strays
}

func TestEditsChangeOnlyNearbyPages(t *testing.T) {
	t.Parallel()
	rows := newLocalRows(1, localRows)
	for _, l := range []localWriter{{groupRows: 2 * localRows}, {groupRows: localGroup}} {
		before := l.write(t, rows)
		for column, shape := range localShapes {
			if count := len(dataPagesOf(t, before, column)); count < 5*localReach {
				t.Fatalf("%s has only %d pages", shape, count)
			}
		}
		for _, edit := range localEdits {
			for times := 1; times <= 2; times++ {
				if strays := l.strayPages(t, rows, before, edit, times); strays != nil {
					t.Errorf("%s x%d, groups of %d: %q", edit.name, times, l.groupRows, strays)
				}
			}
		}
	}
}

// cutsEvery cuts whenever it has been fed max bytes.
type cutsEvery struct{ max, size int64 }

func (c *cutsEvery) Feed(_, rep int, value []byte) bool {
	cut, _ := c.FeedFrom(0, rep, nil, int64(len(value)))
	return cut
}

func (c *cutsEvery) FeedFrom(_, rep int, _ io.ReaderAt, size int64) (bool, error) {
	c.size += size
	if rep > 0 || c.size < c.max {
		return false, nil
	}
	c.size = 0
	return true, nil
}

func TestLocalityCheckCatchesBrokenChunkers(t *testing.T) {
	t.Parallel()
	// replace leaves the anchored column alone.
	replace := func(w *Writer, with func(c *ColumnWriter) cutter) {
		for _, c := range w.columns {
			if c.chunker != nil {
				c.chunker = with(c)
			}
		}
	}
	atStart := func(with func(c *ColumnWriter) cutter) func(*Writer, int) {
		return func(w *Writer, group int) {
			if group == 0 {
				replace(w, with)
			}
		}
	}
	shifts := []string{"insert", "prepend", "delete"}
	rows := newLocalRows(1, localRows)
	for name, broken := range map[string]struct {
		localWriter
		caughtBy []string
	}{
		"chunking off":             {localWriter{off: true}, shifts},
		"never cuts":               {localWriter{tamper: atStart(func(*ColumnWriter) cutter { return &cutsEvery{max: 1 << 62} })}, shifts},
		"cuts only at the maximum": {localWriter{tamper: atStart(func(*ColumnWriter) cutter { return &cutsEvery{max: localChunking.Max} })}, shifts},
		"one chunker for all columns": {
			localWriter{tamper: atStart(func(c *ColumnWriter) cutter { return c.writer.columns[0].chunker })}, []string{"update one column"},
		},
		"restarts in each row group": {localWriter{tamper: func(w *Writer, _ int) {
			replace(w, func(c *ColumnWriter) cutter {
				fresh, err := chunk.NewColumn(localChunking, c.column.maxDef > 0, c.column.maxRep > 0)
				failOn(t, err)
				return fresh
			})
		}}, shifts},
	} {
		broken.groupRows = localGroup
		before := broken.write(t, rows)
		for _, edit := range localEdits {
			for times := 1; times <= 2 && slices.Contains(broken.caughtBy, edit.name); times++ {
				if broken.strayPages(t, rows, before, edit, times) == nil {
					t.Errorf("%s: %s x%d passes for local", name, edit.name, times)
				}
			}
		}
	}
}

func TestRowGroupsAddCutsAndMoveNone(t *testing.T) {
	rows := newLocalRows(2, localRows)
	const groupRows = 1_234
	whole, grouped := localWriter{groupRows: localRows}.write(t, rows), localWriter{groupRows: groupRows}.write(t, rows)
	// The anchored column is left out, since its size limit counts from the page's start.
	for column, shape := range localShapes[:len(localShapes)-1] {
		cuts := func(f *File) (cuts []int) {
			for _, p := range dataPagesOf(t, f, column) {
				if p.firstRow%groupRows != 0 {
					cuts = append(cuts, p.firstRow)
				}
			}
			return cuts
		}
		if got, want := cuts(grouped), cuts(whole); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", shape, got, want)
		}
	}
}

// shapeValues generates the values of chunk-vectors.json.
type shapeValues struct {
	Seed      uint64 `json:"seed"`
	MinLength uint64 `json:"min_length"`
	MaxLength uint64 `json:"max_length"`
}

// next is SplitMix64.
func (v *shapeValues) next() uint64 {
	v.Seed += 0x9E3779B97F4A7C15
	z := (v.Seed ^ v.Seed>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

func (v *shapeValues) value(shape columnShape) []byte {
	length := uint64(8)
	if shape.has("binary") {
		length = v.MinLength + v.next()%(v.MaxLength-v.MinLength+1)
	}
	value := make([]byte, 0, length+8)
	for uint64(len(value)) < length {
		value = binary.LittleEndian.AppendUint64(value, v.next())
	}
	return value[:length]
}

func (v *shapeValues) row(shape columnShape) (entries []Entry) {
	present := 1
	if shape.has("group") {
		present++
	}
	switch {
	case shape.has("required"):
		return []Entry{{Value: v.value(shape)}}
	case v.next()%10 == 0:
		return []Entry{{Def: present - 1}}
	case !shape.has("list"):
		return []Entry{{Def: present, Value: v.value(shape)}}
	}
	for i := range int(v.next() % 8) {
		entries = append(entries, Entry{Def: 3, Rep: min(i, 1), Value: v.value(shape)})
	}
	if entries == nil {
		return []Entry{{Def: 1}}
	}
	return entries
}
