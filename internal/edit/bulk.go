package edit

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/view"
)

// bulkEdit turns a request into Changes, with no tree in between.
type bulkEdit struct {
	*Changes
	request *bulk.Request
	// selected has the rows that Where keeps, in order.
	selected []storedRow
	// named has the row of each line of From, in the order of the rows.
	named []namedRow
	// targets has the destination of each split of Add.
	targets     map[string]destination
	schemaEdits map[*shard]*schemaEdit
	described   []change.TableChange
	badLines    []badLine
	// warnings are notices that a dry run gives too. An edit that is refused gives none.
	warnings []string
}

// PlanBulk works out what a request changes. The version must be as it was first opened,
// and is good for nothing else afterwards.
func (v *Version) PlanBulk(ctx context.Context, request *bulk.Request) (bulk.Plan, error) {
	b := &bulkEdit{Changes: v.newChanges(ctx), request: request, schemaEdits: map[*shard]*schemaEdit{}}
	b.progress, b.isBulk = request.Progress, true
	steps := []func() error{
		// These see the shards as they are stored.
		b.selectRows, b.findNamedRows, b.findTargets,
		b.changeColumns, b.changeClasses, b.addColumns, b.reshape,
		// These see the new columns and classes.
		b.setSelected, b.setNamed, b.deleteSelected, b.moveSelected, b.followClasses, b.nameRows, b.addSheetRows,
	}
	for _, step := range steps {
		if err := cmp.Or(ctx.Err(), step()); err != nil {
			return bulk.Plan{}, fmt.Errorf("%s: %w", v.source.Name, err)
		}
	}
	b.reportBadLines()
	p, set, err := b.check()
	if err != nil {
		return bulk.Plan{}, err
	}
	if len(set.Problems) == 0 {
		for _, warning := range b.warnings {
			b.env.Notify(warning)
		}
	}
	set.Table = append(b.described, set.Table...)
	return bulk.Plan{Set: set, Write: func(create view.Create) (view.Written, error) { return p.store(set, create) }}, nil
}

func (v *Version) countRows() (count int) {
	for _, s := range v.ownShards() {
		count += int(s.Rows())
	}
	return count
}

func (b *bulkEdit) selectRows() error {
	if b.request.Where == "" && !b.request.ActsOnSelection() {
		return nil
	}
	shards := b.ownShards()
	keeps, err := b.filters(shards)
	if err != nil {
		return err
	}
	done, total := 0, b.countRows()
	for i, s := range shards {
		for index := range s.Rows() {
			isKept, err := keeps[i](index)
			if err := cmp.Or(err, b.advance("selecting rows", done, total)); err != nil {
				return err
			}
			done++
			if isKept && !s.isDeleted(index) {
				b.selected = append(b.selected, storedRow{s, index})
			}
		}
	}
	if len(b.selected) == 0 && b.request.Where != "" {
		b.env.NoteNoMatch("row")
	}
	return nil
}

// isDeleted reports whether a Delta table no longer has a row of one of its files.
func (s *shard) isDeleted(index int64) bool {
	return s.shown.Deleted != nil && s.shown.Deleted.Contains(uint64(index))
}

// filters returns a test of the rows of each shard.
func (b *bulkEdit) filters(shards []*shard) (keeps []func(index int64) (bool, error), err error) {
	if b.request.Where == "" {
		return slices.Repeat([]func(int64) (bool, error){func(int64) (bool, error) { return true, nil }}, len(shards)), nil
	}
	condition, err := where.Parse(b.request.Where)
	if err != nil {
		return nil, err
	}
	var files []where.Shard
	for _, s := range shards {
		files = append(files, where.Shard{File: s.shown.File, Classes: s.shown.Classes()})
	}
	filters, err := condition.BindShards(files...)
	for _, filter := range filters {
		keeps = append(keeps, filter.Cursor().Keeps)
	}
	return keeps, err
}

// number is that of a row of a version that no commit has renumbered.
func (at storedRow) number() int64 { return at.shard.numbers[0].First + at.index }

// changeTo returns the change to a stored row.
func (b *bulkEdit) changeTo(at storedRow) *row { return b.startChange(at, at.number()) }

// filesOf returns a row's own files, with no change to them.
func (b *bulkEdit) filesOf(at storedRow) (files []fileChange, err error) {
	entries, err := b.entriesOf(at.shard.table, at.number())
	for _, e := range entries {
		if e.Kind == fileKind {
			files = append(files, fileChange{from: e.Path, path: e.Path, fileType: e.fileType()})
		}
	}
	return files, err
}

func (b *bulkEdit) setSelected() error {
	for _, set := range b.request.Set {
		// A mistake is one even if no row is selected.
		if !slices.ContainsFunc(b.ownShards(), func(s *shard) bool { return s.Schema().Root().Child(set.Column) != nil }) {
			return b.noSuchColumn(set.Column)
		}
		for i, at := range b.selected {
			field, err := at.shard.settable(set.Column)
			if err := cmp.Or(err, b.advance("setting "+set.Column, i, len(b.selected))); err != nil {
				return err
			}
			cell, err := set.Value.Cell(b.rulesOf(at.shard), field)
			if classes := b.rulesOf(at.shard).Labels[field]; err != nil && classes != nil {
				return fmt.Errorf("%s does not fit: %w: %s", set.Value, err, few(classes))
			}
			if err != nil {
				return fmt.Errorf("%s does not fit: %w", set.Value, err)
			}
			b.setCell(b.changeTo(at), field, cell)
		}
	}
	return nil
}

func (b *bulkEdit) deleteSelected() error {
	if !b.request.Delete {
		return nil
	}
	for _, at := range b.selected {
		b.changeTo(at).isRemoved = true
	}
	return nil
}

func (b *bulkEdit) moveSelected() error {
	if b.request.MoveTo == "" {
		return nil
	}
	var from *table
	var to destination
	for _, at := range b.selected {
		if at.shard.table != from {
			var err error
			from = at.shard.table
			to, err = b.splitBeside(from, b.request.MoveTo)
			if err != nil {
				return err
			}
		}
		if to.dir == from.Path {
			continue
		}
		if err := b.checkMove(at.shard, b.reader(at.shard), at.index, to); err != nil {
			return err
		}
		b.changeTo(at).to = to
	}
	return nil
}

// splitBeside returns the destination of a split, which may be new, in a table's folder.
func (b *bulkEdit) splitBeside(t *table, split string) (destination, error) {
	if b.delta() == nil && strings.Contains(path.Base(t.Path), "=") && !strings.Contains(split, "=") {
		return destination{}, fmt.Errorf("its folders are partitions, such as %s, and a row in the split %s would be in none; "+
			"add rows to one partition's folder, or move files in a writable mount", t.Path, split)
	}
	if t.shards[0].listed.Lake != nil {
		return destination{}, fmt.Errorf("a Delta table has no place for the split %s; to move rows to another partition, set its column", split)
	}
	if t.Path == "." {
		return destination{}, fmt.Errorf("it is one table, so it has no place for the split %s; edit the folder that holds the dataset", split)
	}
	if split != path.Base(split) || split == "." || split == ".." {
		return destination{}, fmt.Errorf("%q is a path; give only the split's name", split)
	}
	dir := path.Join(path.Dir(t.Path), split)
	if there := b.tableAt[dir]; there != nil {
		return there.end(), nil
	}
	for _, other := range b.tables {
		if strings.EqualFold(other.Path, dir) { // on macOS and Windows, their shards would be one file
			return destination{}, fmt.Errorf("%s differs from the split %s only in letter case; spell it so, or choose another name", split, path.Base(other.Path))
		}
	}
	_, err := b.firstShardName(dir, t)
	return destination{dir, t.end().shard}, err
}

// end is where the rows go that come to a table.
func (t *table) end() destination { return destination{t.Path, t.shards[len(t.shards)-1]} }

// nameRows finds the files of each stored row that changes, since changes are listed by file.
func (b *bulkEdit) nameRows() error {
	b.rows = slices.DeleteFunc(b.rows, func(r *row) bool { return !r.leavesShard() && !r.hasNewValues() })
	for i, r := range b.rows {
		if err := cmp.Or(b.nameRow(r), b.advance("naming rows", i, len(b.rows))); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkEdit) nameRow(r *row) (err error) {
	if r.files == nil {
		r.files, err = b.filesOf(r.storedRow)
	}
	if r.files == nil {
		at := naming.RowPath(r.shard.table.Path, r.number)
		r.files = []fileChange{{from: at, path: at, fileType: syscall.S_IFREG}}
	}
	for i, f := range r.files {
		switch {
		case r.isRemoved:
			r.files[i].path = ""
		case r.isMoved():
			r.files[i].path = path.Join(r.to.dir, below(f.from, r.shard.table.Path))
		}
	}
	return err
}
