package edit

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// This file adds the rows of Request.Add.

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
		b.reject(b.request.Add, line, "has %s, but %v", value, err)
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
	if c.whyNoName == "" {
		set.setName(c.nameColumns[0], file.Name)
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
	if reason := s.column(matched).whyNoBytes; reason != "" {
		return nil, errors.New("no file can be added, because " + reason)
	}
	return s.column(matched), nil
}
