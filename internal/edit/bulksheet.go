package edit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// namedRow is a stored row, and a line of a sheet that names it.
type namedRow struct {
	*rowFiles
	line *bulk.Row
}

// rowFiles keeps the files of a row that has been looked at, which are slow to find again.
type rowFiles struct {
	storedRow
	files []fileChange
}

// badLine is a problem with a line of a sheet.
type badLine struct {
	line int
	change.Problem
}

func (b *bulkEdit) reject(sheet *bulk.Sheet, line *bulk.Row, format string, args ...any) {
	b.badLines = append(b.badLines, badLine{line.Line, sheet.Problem(*line, format, args...)})
}

func (b *bulkEdit) reportBadLines() {
	slices.SortStableFunc(b.badLines, func(x, y badLine) int { return x.line - y.line })
	for _, m := range b.badLines {
		b.problems = append(b.problems, m.Problem)
	}
}

func (b *bulkEdit) findNamedRows() error {
	sheet := b.request.From
	if sheet == nil {
		return nil
	}
	finder := bulk.NewFinder[*rowFiles](b.request)
	done, total := 0, b.countRows()
	if b.request.SelectsForSheet() {
		total = len(b.selected)
	}
	for at := range b.candidateRows {
		files, err := b.filesOf(at)
		if err := cmp.Or(err, b.advance("matching lines to rows", done, total)); err != nil {
			return err
		}
		done++
		candidate := &rowFiles{at, files}
		for _, f := range files {
			finder.See(f.path, candidate)
		}
	}
	for i := range sheet.Rows {
		line := &sheet.Rows[i]
		if at, err := finder.Find(*line); err != nil {
			b.reject(sheet, line, "%v", err)
		} else {
			b.named = append(b.named, namedRow{at, line})
		}
	}
	// Rows are cheapest to read in order.
	slices.SortFunc(b.named, func(x, y namedRow) int {
		return cmp.Or(x.shard.table.index-y.shard.table.index, cmp.Compare(x.number(), y.number()), x.line.Line-y.line.Line)
	})
	return nil
}

// candidateRows yields the rows that From may name.
func (b *bulkEdit) candidateRows(yield func(storedRow) bool) {
	if b.request.SelectsForSheet() {
		slices.Values(b.selected)(yield)
		return
	}
	for _, s := range b.ownShards() {
		for index := range s.Rows() {
			if !s.isDeleted(index) && !yield(storedRow{s, index}) {
				return
			}
		}
	}
}

// fieldsFor returns a shard's field for each column of a sheet, and nil for one of files.
func (s *shard) fieldsFor(sheet *bulk.Sheet) ([]*parquet.Node, error) {
	fields := make([]*parquet.Node, len(sheet.Columns))
	for i, c := range sheet.Columns {
		if c.Field == nil {
			continue
		}
		name, _ := matchColumn(c, topNames(s.Schema()), classColumns(s.rules.Labels))
		field, err := s.settable(name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s cannot be used, because %w", sheet.Name, err)
		case slices.Contains(fields, field):
			return nil, fmt.Errorf("two columns of %s stand for %s; remove one", sheet.Name, name)
		case c.Doubt != nil && bulk.HoldsNumbers(s.rules, field):
			return nil, c.Doubt
		}
		fields[i] = field
	}
	return fields, nil
}

// matchColumn finds the column that one of a sheet stands for. Folders stand for a table's
// only classes, whatever those are called.
func matchColumn(c bulk.Column, columns, withClasses []string) (name string, found bool) {
	name, found = bulk.Match(c.Name, columns)
	if !found && c.IsFolder && len(withClasses) == 1 {
		return withClasses[0], true
	}
	return name, found
}

func topNames(schema *parquet.Schema) (names []string) {
	for _, field := range schema.Root().Children {
		names = append(names, field.Name)
	}
	return names
}

// classColumns names the top-level columns that hold one class each.
func classColumns(labels celltext.Labels) (names []string) {
	for field := range labels {
		if field.Parent().Parent() == nil {
			names = append(names, field.Name)
		}
	}
	return names
}

// lineCell is the cell that a line has given a field.
type lineCell struct {
	line int
	cell celltext.Cell
}

func (b *bulkEdit) setNamed() (err error) {
	var last storedRow
	var fields []*parquet.Node
	earlier := map[*parquet.Node]lineCell{} // of the last row
	for done, named := range b.named {
		if named.shard != last.shard {
			fields, err = named.shard.fieldsFor(b.request.From)
		}
		if err := cmp.Or(err, b.advance("setting values", done, len(b.named))); err != nil {
			return err
		}
		if named.storedRow != last {
			clear(earlier)
		}
		last = named.storedRow
		for i, value := range named.line.Values {
			if !value.IsEmpty() {
				b.setFromLine(named, fields[i], value, earlier)
			}
		}
	}
	b.named = nil // its memory is needed for the rest
	return nil
}

func (b *bulkEdit) setFromLine(named namedRow, field *parquet.Node, value bulk.Value, earlier map[*parquet.Node]lineCell) {
	sheet, r := b.request.From, b.changeTo(named.storedRow)
	r.files = named.files
	// JSON also spells "unlabelled" and NaN as null, so what reads back the same stays.
	if value.IsJSON {
		old, err := b.reader(r.shard).AppendJSON(nil, field, r.index)
		if _, isGiven := earlier[field]; err == nil && !isGiven && string(old) == value.Text {
			cell, _ := b.storedCell(r, field) // it has just been read
			earlier[field] = lineCell{named.line.Line, cell}
			r.cells.remove(field)
			return
		}
	}
	cell, err := value.Cell(b.rulesOf(r.shard), field)
	if err == nil && value.IsJSON {
		err = b.keepHiddenValues(r, field, cell)
	}
	switch first, isGiven := earlier[field]; {
	case err != nil:
		b.reject(sheet, named.line, "has %s, but %v", value, err)
	case isGiven && !first.cell.Equal(cell):
		b.reject(sheet, named.line, "gives %s another value than line %d does for the same row; remove one of the two", field.Name, first.line)
	default:
		earlier[field] = lineCell{named.line.Line, cell}
		b.setCell(r, field, cell)
	}
}
