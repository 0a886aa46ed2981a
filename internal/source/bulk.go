package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// PlanBulk works out what a request changes in a table that a Writable has opened afresh.
func PlanBulk(ctx context.Context, table view.Table, request *bulk.Request) (bulk.Plan, error) {
	v := table.(*version)
	if v.foreign == nil {
		return v.planPacked(ctx, request)
	}
	plan, err := v.foreign.PlanBulk(ctx, request)
	write := plan.Write
	plan.Write = func(create view.Create) (view.Written, error) {
		return v.withExternals(ctx, func() (view.Written, error) { return write(create) })
	}
	return plan, err
}

// packedEdit turns a request into the edits that a mount of a packed table would make.
type packedEdit struct {
	*version
	ctx      context.Context
	request  *bulk.Request
	files    []*packedFile
	problems []change.Problem
}

type packedFile struct {
	id         view.ID
	path       string
	origin     datafile.Origin
	isSelected bool
	columns    []view.Xattr // that are set
}

func refusePacked(r *bulk.Request) error {
	switch {
	case r.Add != nil:
		return errors.New("a packed table holds a tree, not the rows of a dataset; add files through a mount, or pack the folder again")
	case r.MoveTo != "":
		return errors.New("a packed table has no splits; move its files in a mount")
	case len(r.Classes)+len(r.DropColumns)+len(r.RenameColumns) > 0:
		return errPackedSchema
	}
	return nil
}

var errPackedSchema = errors.New("a packed table keeps the columns and classes that it was written with; " +
	"if it was converted from a dataset, edit that, and convert it again")

func (v *version) planPacked(ctx context.Context, request *bulk.Request) (bulk.Plan, error) {
	e := &packedEdit{version: v, ctx: ctx, request: request}
	err := refusePacked(request)
	for _, step := range []func() error{e.listFiles, e.selectFiles, e.setSelected, e.setNamed} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return bulk.Plan{}, fmt.Errorf("%s: %w", store.Display(v.writable.location), err)
	}
	edits, err := e.edits()
	if err != nil {
		return bulk.Plan{}, err
	}
	preview, err := v.Preview(ctx, edits)
	if err != nil {
		return bulk.Plan{}, err
	}
	preview.Problems = e.problems
	return bulk.Plan{Set: preview.Set, Write: func(create view.Create) (view.Written, error) { return v.Write(ctx, edits, create) }}, nil
}

// listFiles leaves out the directories, which stay as they are.
func (e *packedEdit) listFiles() error {
	return view.Walk(e.ctx, e.version, view.Root, ".", func(path string, entry view.Entry) error {
		if entry.Type == syscall.S_IFDIR {
			return nil
		}
		origin, err := e.Origin(e.ctx, entry.ID)
		e.files = append(e.files, &packedFile{id: entry.ID, path: path, origin: origin, isSelected: true})
		return err
	})
}

func (e *packedEdit) selectFiles() error {
	if e.request.Where == "" {
		return nil
	}
	condition, err := where.Parse(e.request.Where)
	if err != nil {
		return err
	}
	cursors := map[*datafile.File]*where.Cursor{}
	for _, f := range e.files {
		file := f.origin.File
		if cursors[file] == nil {
			filters, err := condition.BindShards(where.Shard{File: file.File, Classes: file.Classes()})
			if err != nil {
				return err
			}
			cursors[file] = filters[0].Cursor()
		}
		f.isSelected, err = cursors[file].Keeps(f.origin.Row)
		if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(e.files, func(f *packedFile) bool { return f.isSelected }) {
		e.env.NoteNoMatch("file")
	}
	return nil
}

func (e *packedEdit) setSelected() error {
	for _, set := range e.request.Set {
		if len(e.files) > 0 && e.files[0].origin.File.Schema().Root().Child(set.Column) == nil {
			return fmt.Errorf("it has no column %q, and %w", set.Column, errPackedSchema)
		}
	}
	for done, f := range e.files {
		e.request.Progress.Report("selecting rows", done, len(e.files))
		for _, set := range e.request.Set {
			if !f.isSelected {
				break
			}
			if err := e.set(f, set.Column, set.Value, false); err != nil {
				return fmt.Errorf("%s cannot be given %s: %w", f.path, set.Value, err)
			}
		}
	}
	return nil
}

func (e *packedEdit) setNamed() error {
	sheet := e.request.From
	if sheet == nil || len(e.files) == 0 {
		return nil
	}
	columns, err := e.columnsFor(sheet)
	if err != nil {
		return err
	}
	finder := bulk.NewFinder[*packedFile](e.request)
	for _, f := range e.files {
		if f.isSelected || !e.request.SelectsForSheet() {
			finder.See(f.path, f)
		}
	}
	earlier := map[*packedFile]bulk.Row{}
	for done, line := range sheet.Rows {
		e.request.Progress.Report("setting values", done, len(sheet.Rows))
		f, err := finder.Find(line)
		if first, isNamed := earlier[f]; err == nil && isNamed && !slices.Equal(first.Values, line.Values) {
			err = fmt.Errorf("gives %s other values than line %d does; remove one of the two", f.path, first.Line)
		}
		if err != nil {
			e.problems = append(e.problems, sheet.Problem(line, "%v", err))
			continue
		}
		earlier[f] = line
		for i, value := range line.Values {
			if err := e.set(f, columns[i], value, true); err != nil {
				e.problems = append(e.problems, sheet.Problem(line, "has %s, but %v", value, err))
			}
		}
	}
	return e.ctx.Err()
}

// columnsFor names the table's column for each of a sheet's.
func (e *packedEdit) columnsFor(sheet *bulk.Sheet) (columns []string, err error) {
	file := e.files[0].origin.File
	var names []string
	for _, field := range file.Schema().Root().Children {
		names = append(names, field.Name)
	}
	for _, c := range sheet.Columns {
		name, found := bulk.Match(c.Name, names)
		if !found {
			return nil, fmt.Errorf("it has no column %q, and %w", name, errPackedSchema)
		}
		if c.Doubt != nil && bulk.HoldsNumbers(file.Rules(), file.Schema().Root().Child(name)) {
			return nil, c.Doubt
		}
		columns = append(columns, name)
	}
	return columns, nil
}

// set gives a file the attribute that stands for a column, unless it has that value.
func (e *packedEdit) set(f *packedFile, column string, value bulk.Value, isFromSheet bool) error {
	file := f.origin.File
	field := file.Schema().Root().Child(column)
	if field == nil {
		return fmt.Errorf("there is no column %q", column)
	}
	if value.IsEmpty() {
		return nil
	}
	cell, err := value.Cell(file.Rules(), field)
	if err != nil {
		return err
	}
	name := view.ColumnXattr + column
	f.columns = slices.DeleteFunc(f.columns, func(x view.Xattr) bool { return x.Name == name })
	stored := celltext.NewReader(file.File, file.Classes(), nil)
	if shown, _ := stored.AppendJSON(nil, field, f.origin.Row); isFromSheet && value.IsJSON && string(shown) == value.Text {
		return nil // JSON shows NaN and the class -1 as null, and those stay
	}
	old, err := stored.Exact().AppendJSON(nil, field, f.origin.Row)
	if err == nil && slices.Equal(old, file.Classes().CellJSON(field, cell)) {
		return nil
	}
	text, isNull := file.Classes().CellText(field, cell)
	if isNull {
		return errors.New("a packed table's values cannot be cleared; edit the table that it was converted from, and convert that again")
	}
	f.columns = append(f.columns, view.Xattr{Name: name, Value: text})
	return e.Allow(e.ctx, view.Proposal{Action: view.SetXattr, Path: f.path, From: f.id, Type: syscall.S_IFREG, Xattr: name, Value: string(text)})
}

func (e *packedEdit) edits() (edits view.Edits, err error) {
	for _, f := range e.files {
		switch {
		case f.isSelected && e.request.Delete:
			edits.Removed = append(edits.Removed, f.id)
			err = e.Allow(e.ctx, view.Proposal{Action: view.Remove, Path: f.path, From: f.id, Type: syscall.S_IFREG})
		case len(f.columns) > 0:
			var put view.Put
			put, err = e.putOf(f)
			edits.Put = append(edits.Put, put)
		}
		if err := cmp.Or(err, e.ctx.Err()); err != nil {
			return edits, err
		}
	}
	return edits, nil
}

func (e *packedEdit) putOf(f *packedFile) (put view.Put, err error) {
	put = view.Put{Path: f.path, From: f.id}
	put.Attr, err = e.Stat(e.ctx, f.id)
	if err != nil {
		return put, err
	}
	if put.Attr.Link != 0 {
		e.problems = append(e.problems, change.Problem{Path: f.path, Message: "has hard links, which share their columns; set those in a mount"})
	}
	if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		put.Target, err = e.Readlink(e.ctx, f.id)
	}
	xattrs, xattrsErr := e.Xattrs(e.ctx, f.id)
	put.Xattrs = slices.Concat(xattrs, f.columns)
	return put, cmp.Or(err, xattrsErr)
}
