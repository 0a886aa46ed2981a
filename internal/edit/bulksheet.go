package edit

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/card"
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

// misfit is a problem with a line of a sheet.
type misfit struct {
	line int
	change.Problem
}

func (b *bulkEdit) misfit(sheet *bulk.Sheet, line *bulk.Row, format string, args ...any) {
	b.misfits = append(b.misfits, misfit{line.Line, sheet.Problem(*line, format, args...)})
}

func (b *bulkEdit) reportMisfits() {
	slices.SortStableFunc(b.misfits, func(x, y misfit) int { return x.line - y.line })
	for _, m := range b.misfits {
		b.problems = append(b.problems, m.Problem)
	}
}

func (b *bulkEdit) findNamedRows() error {
	sheet := b.request.From
	if sheet == nil {
		return nil
	}
	finder := bulk.NewFinder[*rowFiles](sheet)
	done, total := 0, b.countRows()
	if b.request.SelectsForSheet() {
		total = len(b.selected)
	}
	for at := range b.nameableRows {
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
			b.misfit(sheet, line, "%v", err)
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

// nameableRows yields the rows that From may name.
func (b *bulkEdit) nameableRows(yield func(storedRow) bool) {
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

// given is the cell that a line has given a field.
type given struct {
	line int
	cell celltext.Cell
}

func (b *bulkEdit) setNamed() (err error) {
	var last storedRow
	var fields []*parquet.Node
	earlier := map[*parquet.Node]given{} // of the last row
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

func (b *bulkEdit) setFromLine(named namedRow, field *parquet.Node, value bulk.Value, earlier map[*parquet.Node]given) {
	sheet, r := b.request.From, b.changeTo(named.storedRow)
	r.files = named.files
	// JSON also spells "unlabelled" and NaN as null, so what reads back the same stays.
	if value.IsJSON {
		old, err := b.reader(r.shard).AppendJSON(nil, field, r.index)
		if _, isGiven := earlier[field]; err == nil && !isGiven && string(old) == value.Text {
			cell, _ := b.storedCell(r, field) // it has just been read
			earlier[field] = given{named.line.Line, cell}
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
		b.misfit(sheet, named.line, "has %s, but %v", value, err)
	case isGiven && !first.cell.Equal(cell):
		b.misfit(sheet, named.line, "gives %s another value than line %d does for the same row; remove one of the two", field.Name, first.line)
	default:
		earlier[field] = given{named.line.Line, cell}
		b.setCell(r, field, cell)
	}
}

// findTargets finds the table for each split of the rows that are added.
func (b *bulkEdit) findTargets() error {
	if b.request.Add == nil {
		return nil
	}
	b.targets = map[string]destination{}
	for _, line := range b.request.Add.Rows {
		if b.targets[line.Split].shard != nil {
			continue
		}
		to, err := b.tableForSplit(line.Split)
		if err != nil {
			return err
		}
		b.targets[line.Split] = to
	}
	return nil
}

func (b *bulkEdit) tableForSplit(split string) (destination, error) {
	isOtherSplit := func(line bulk.Row) bool { return line.Split != split }
	isAlone := !slices.ContainsFunc(b.request.Add.Rows, isOtherSplit)
	if first := b.tables[0].end().shard; first.listed.Lake != nil && isAlone {
		return destination{".", first}, nil // each row's values choose its partition
	}
	if t := b.tables[0]; len(b.tables) == 1 && isAlone && (split == card.Train || t.Path == ".") {
		return t.end(), nil
	}
	fitting := slices.DeleteFunc(slices.Clone(b.tables), func(t *table) bool {
		return path.Base(t.Path) != split && card.SplitNamedBy(path.Base(t.Path)+"/") != split
	})
	if exact := slices.DeleteFunc(slices.Clone(fitting), func(t *table) bool { return path.Base(t.Path) != split }); len(exact) > 0 {
		fitting = exact
	}
	isElsewhere := func(t *table) bool { return path.Dir(t.Path) != path.Dir(b.tables[0].Path) }
	switch {
	case len(fitting) == 1:
		return fitting[0].end(), nil
	case len(fitting) > 1, slices.ContainsFunc(b.tables, isElsewhere):
		return destination{}, fmt.Errorf("more than one of its tables could take the rows for %s; edit the folder of just one config", split)
	}
	return b.splitBeside(b.tables[0], split)
}

func (b *bulkEdit) addSheetRows() (err error) {
	if b.request.Add == nil {
		return nil
	}
	var last *shard
	var fields []*parquet.Node
	for i := range b.request.Add.Rows {
		line := &b.request.Add.Rows[i]
		to := b.targets[line.Split]
		if to.shard != last {
			last = to.shard
			fields, err = last.fieldsFor(b.request.Add)
		}
		if err := cmp.Or(err, b.advance("adding rows", i, len(b.request.Add.Rows))); err != nil {
			return err
		}
		if err := b.addSheetRow(line, to, fields); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkEdit) addSheetRow(line *bulk.Row, to destination, fields []*parquet.Node) error {
	r := b.addRow(to)
	for i, value := range line.Values {
		var err error
		switch column := b.request.Add.Columns[i]; {
		case value.File != nil:
			err = b.addSheetFile(r, column.Name, value.File)
		case !value.IsEmpty() && value != bulk.Null:
			err = b.addSheetValue(r, line, column, fields[i], value)
		}
		if err != nil {
			return err
		}
	}
	if len(r.files) == 0 {
		return fmt.Errorf("a row of %s has no image, audio, video or PDF file", line.FileName)
	}
	return b.labelByFolder(r, line, fields)
}

// labelByFolder gives a new row the class that its folder names, where the sheet has no
// column for that. A sheet cannot tell alone that its folders are classes, but the table can.
func (b *bulkEdit) labelByFolder(r *row, line *bulk.Row, given []*parquet.Node) error {
	column, labels := bulk.Column{Name: "label", IsFolder: true}, b.rulesOf(r.shard).Labels
	name, _ := matchColumn(column, topNames(r.shard.Schema()), classColumns(labels))
	field, _ := r.shard.settable(name) // nil if the table has no labels
	if line.Folder == "" || field == nil || slices.Contains(given, field) {
		return nil
	}
	takesAnyName := labels[field] != nil || celltext.IsText(field)
	if slices.Contains(labels[field], line.Folder) || b.request.Add.IsOneClass && takesAnyName {
		return b.addSheetValue(r, line, column, field, bulk.Value{Text: line.Folder})
	}
	return nil
}

func (b *bulkEdit) addSheetValue(r *row, line *bulk.Row, column bulk.Column, field *parquet.Node, value bulk.Value) error {
	if names := b.rulesOf(r.shard).Labels[field]; column.IsFolder && names != nil && !slices.Contains(names, value.Text) {
		if err := b.addClass(r.shard, field, value.Text); err != nil {
			return err
		}
	}
	cell, err := value.Cell(b.rulesOf(r.shard), field)
	if err != nil {
		b.misfit(b.request.Add, line, "has %s, but %v", value, err)
		return nil
	}
	b.setCell(r, field, cell)
	return nil
}

func (b *bulkEdit) addSheetFile(r *row, columnName string, file *bulk.File) error {
	c, err := r.shard.columnForFiles(b.request.Add, columnName)
	if err != nil {
		return err
	}
	at := path.Join(r.to.dir, file.Name)
	if r.shard.shows > 1 {
		at = path.Join(r.to.dir, c.Title, file.Name)
	}
	r.files = append(r.files, fileChange{path: at, fileType: syscall.S_IFREG})
	if file.Size > r.shard.maxSize {
		b.problem(at, "is over the limit of %d bytes for a file in this table; move it out", r.shard.maxSize)
	}
	bytes := &content{file, file.Size, at}
	b.checkContent(r.shard, c, bytes, true)
	set := &fields{row: r, slot: slot{column: c}}
	set.setContent(bytes)
	if c.noName == "" {
		set.setName(c.homes[0], file.Name)
	}
	set.setMtime(file.ModTime)
	set.setInt(c.Mode, syscall.S_IFREG|0o644)
	return set.err
}

// columnForFiles finds the payload column that a sheet's column of files stands for.
func (s *shard) columnForFiles(sheet *bulk.Sheet, name string) (*column, error) {
	var paths []string
	for _, c := range s.columns[:s.shows] {
		paths = append(paths, c.Node.Path())
	}
	isOtherFiles := func(c bulk.Column) bool { return c.Field == nil && c.Name != name }
	matched, found := bulk.Match(name, paths)
	if !found && len(paths) == 1 && !slices.ContainsFunc(sheet.Columns, isOtherFiles) {
		matched, found = paths[0], true
	}
	if !found {
		return nil, fmt.Errorf("%s has files for a column %s, and the table's columns of files are: %s", sheet.Name, name, cmp.Or(strings.Join(paths, ", "), "none"))
	}
	if reason := s.column(matched).noBytes; reason != "" {
		return nil, errors.New("no file can be added, because " + reason)
	}
	return s.column(matched), nil
}
