package edit

import (
	"context"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Write implements view.Editor. If there is a problem, the error is a *change.Refused.
func (v *Version) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	r, err := v.resolve(ctx, edits)
	if err != nil {
		return view.Written{}, err
	}
	p, set, err := r.check()
	if err != nil {
		return view.Written{}, err
	}
	if err := v.refusalOf(set.Problems); err != nil {
		return view.Written{}, err
	}
	next, err := r.successor(p)
	if err != nil {
		return view.Written{}, err
	}
	written, err := p.store(set, create)
	if err != nil {
		return written, err
	}
	written.State, err = next.encode()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.successor = successor{written.State, p.keptFiles()}
	return written, err
}

func (v *Version) refusalOf(problems []change.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &change.Refused{Problems: problems, IsSecret: v.env.Encrypted()}
}

// store writes changes that have no problem, and tells the user what is worth knowing.
func (p *plan) store(set change.Set, create view.Create) (view.Written, error) {
	const mostNotices = 50
	if err := p.noteEmptiedClasses(); err != nil {
		return view.Written{}, err
	}
	written, err := p.write(create)
	if err != nil {
		return written, err
	}
	if err := p.refusalOf(p.problems); err != nil {
		return written, err
	}
	for _, notice := range p.notices[:min(len(p.notices), mostNotices)] {
		p.env.Notify(notice)
	}
	written.Counts = set.Counts()
	return written, nil
}

// keptFiles returns the shards that stay as they are.
func (p *plan) keptFiles() map[string]*shardFile {
	kept := map[string]*shardFile{}
	for _, out := range p.outputs {
		if out.dir != "" && out.old != nil && !out.isWritten && out.name == out.old.name && !p.isOneFile() {
			kept[out.name] = out.old.shardFile
		}
	}
	return kept
}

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

// column is view.Preview's.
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
		top := leaf
		for top.Parent().Parent() != nil {
			top = top.Parent()
		}
		cell[leaf] = changed.leaves[leaf]
		if set, isSet := r.settings[cellOf{changed, top}]; isSet {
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

// together is view.Preview's: a row's file takes along whatever else has changed its row.
func (r *resolution) together() map[view.Spot][]view.Spot {
	along := map[view.Spot][]view.Spot{}
	join := func(from, to view.Spot) { along[from] = append(along[from], to) }
	for _, role := range r.roles {
		if role.entry == nil {
			continue
		}
		stored := view.Spot{Path: role.entry.Path, IsStored: true}
		if role.holder != nil {
			join(stored, view.Spot{Path: role.holder.path})
			join(view.Spot{Path: role.holder.path}, stored)
		}
		if owner := r.roleOf[role.entry.Address]; owner != nil && role.is(sidecarKind) {
			join(view.Spot{Path: owner.entry.Path, IsStored: true}, stored)
		}
	}
	for f, sidecars := range r.sidecarsOf {
		for _, s := range sidecars {
			join(view.Spot{Path: f.path}, view.Spot{Path: s.path})
		}
	}
	for _, f := range r.backups {
		join(view.Spot{Path: r.originalOf(f)}, view.Spot{Path: f.path})
	}
	return along
}
