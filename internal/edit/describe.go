package edit

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/parquetfs/parquetfs/change"
)

// check plans the changes, and finds the problems that only all of them together show.
func (c *Changes) check() (*plan, change.Set, error) {
	var set change.Set
	if err := c.followPartitions(); err != nil {
		return nil, set, err
	}
	c.checkDeltaRows()
	var withNulls []*row
	for _, r := range c.rows {
		if r.isNew && c.checkNewRow(r) {
			withNulls = append(withNulls, r)
		}
	}
	p, err := c.plan()
	if err != nil {
		return nil, set, err
	}
	p.editCards()
	set.Changes = slices.Grow(set.Changes, len(c.rows))
	for i, r := range c.rows {
		if err := c.advance("checking rows", i, len(c.rows)); err != nil {
			return nil, set, err
		}
		set.Changes = append(set.Changes, c.describeRow(r)...)
	}
	slices.SortStableFunc(set.Changes, func(a, b change.Change) int { return cmp.Compare(a.Path, b.Path) })
	set.Table = append(c.describeClasses(), p.splits...)

	set.Problems = slices.Clone(c.problems)
	slices.SortStableFunc(set.Problems, func(a, b change.Problem) int { return cmp.Compare(a.Path, b.Path) })
	set.Problems = slices.Compact(set.Problems)
	// A file that cannot be stored is not added.
	hasProblem := map[string]bool{}
	for _, problem := range set.Problems {
		hasProblem[problem.Path] = true
	}
	set.Changes = slices.DeleteFunc(set.Changes, func(ch change.Change) bool { return ch.Kind == change.Added && hasProblem[ch.Path] })
	set.RowsWithNulls = len(slices.DeleteFunc(withNulls, func(r *row) bool { return hasProblem[r.path()] }))
	return p, set, nil
}

func (c *Changes) describeRow(r *row) (changes []change.Change) {
	cells := c.describeCells(r)
	for _, f := range r.files {
		first := change.Change{Path: cmp.Or(f.path, f.from), Type: f.fileType}
		if f.path != "" && !f.isSidecar {
			first.Cells, cells = cells, nil
		}
		switch {
		case f.isStillShown:
			continue
		case f.from == "":
			first.Kind = change.Added
		case f.path == "":
			first.Kind = change.Removed
		case f.from != f.path:
			first.Kind, first.From = change.Renamed, f.from
		case f.isModified:
			first.Kind = change.Modified
		case first.Cells != nil:
			first.Kind = change.Columns
		case f.hasAttributes:
			first.Kind = change.Attributes
		default:
			continue
		}
		changes = append(changes, first)
		if first.Kind == change.Renamed && f.isModified {
			changes = append(changes, change.Change{Kind: change.Modified, Path: f.path, Type: f.fileType})
		}
	}
	return changes
}

func (c *Changes) describeCells(r *row) (cells []change.Cell) {
	if r.isRemoved || len(r.cells) == 0 {
		return nil
	}
	labels := c.rulesOf(r.shard).Labels
	for _, field := range r.shard.Schema().Root().Children {
		if !r.cells.has(field) {
			continue
		}
		cell := change.Cell{Column: field.Name, Old: json.RawMessage("null"), IsClass: labels[field] != nil}
		cell.New = labels.CellJSON(field, r.cells.get(field))
		if !r.isNew {
			// A damaged value shows as a null, so that it can be replaced.
			if old, err := c.storedJSON(r, field); err == nil {
				cell.Old = old
			}
		}
		if !r.isNew || string(cell.New) != "null" {
			cells = append(cells, cell)
		}
	}
	return cells
}
