package edit

import (
	"context"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Preview implements view.Previewer.
func (v *Version) Preview(ctx context.Context, edits view.Edits) (*view.Preview, error) {
	r, err := v.resolve(ctx, edits)
	if err != nil {
		return nil, err
	}
	preview := &view.Preview{Column: r.column, Together: r.together(), Backups: map[string]bool{}}
	for _, f := range r.backups {
		preview.Backups[f.path] = true
	}
	_, preview.Set, err = r.check()
	return preview, err
}

// column returns what a commit would store in a column of a file's row, for view.Preview.
func (r *resolution) column(at string, id view.ID, name string) (value view.ColumnValue) {
	var changed *row
	value.From = id
	if f := r.at[at]; f != nil && f.row != nil {
		changed, value.From = f.row, 0
		if !changed.isNew {
			value.From = r.entryOfRow(changed)
		}
	} else if e, err := r.entry(id); err == nil && e.HasRow {
		in, _ := r.locate(e.Address) // without a row, none has changed
		changed = r.rowAt[storedRow{in.shard, in.row}]
	}
	if changed == nil {
		return value
	}
	field := changed.shard.Schema().Find(name)
	if field == nil {
		return value
	}
	cell := celltext.Cell{}
	for _, leaf := range field.Columns() {
		cell[leaf] = changed.leaves[leaf]
		if set, isSet := r.settings[cellOf{changed, schema.TopField(leaf)}]; isSet {
			cell[leaf] = set.cell[leaf]
		}
		if cell[leaf] == nil {
			return value
		}
	}
	text, isNull := r.rulesOf(changed.shard).Labels.CellText(field, cell)
	return view.ColumnValue{Text: text, IsSet: !isNull}
}

// entryOfRow returns any file of a stored row, or 0.
func (v *Version) entryOfRow(r *row) view.ID {
	entries, _ := v.entriesOf(r.shard.table, r.number) // its row was found by one of them
	for _, e := range entries {
		if e.Kind == fileKind {
			return e.id
		}
	}
	return 0
}

// together lists the files whose edits must be discarded with each other's, for view.Preview.
// A row's file takes along whatever else has changed its row.
func (r *resolution) together() map[view.FileRef][]view.FileRef {
	along := map[view.FileRef][]view.FileRef{}
	join := func(from, to view.FileRef) { along[from] = append(along[from], to) }
	for _, role := range r.roles {
		if role.entry == nil {
			continue
		}
		stored := view.FileRef{Path: role.entry.Path, IsStored: true}
		if role.holder != nil {
			join(stored, view.FileRef{Path: role.holder.path})
			join(view.FileRef{Path: role.holder.path}, stored)
		}
		if owner := r.roleOf[role.entry.Address]; owner != nil && role.is(sidecarKind) {
			join(view.FileRef{Path: owner.entry.Path, IsStored: true}, stored)
		}
	}
	for f, sidecars := range r.sidecarsOf {
		for _, s := range sidecars {
			join(view.FileRef{Path: f.path}, view.FileRef{Path: s.path})
		}
	}
	for _, f := range r.backups {
		join(view.FileRef{Path: r.originalOf(f)}, view.FileRef{Path: f.path})
	}
	return along
}
