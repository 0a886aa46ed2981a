package source

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Preview implements view.Previewer.
func (v *version) Preview(ctx context.Context, edits view.Edits) (*view.Preview, error) {
	if v.foreign != nil {
		return v.foreign.Preview(ctx, edits)
	}
	p := new(view.Preview)
	err := v.describePacked(ctx, edits, func(c change.Change) { p.Changes = append(p.Changes, c) })
	slices.SortStableFunc(p.Changes, func(a, b change.Change) int { return cmp.Compare(a.Path, b.Path) })
	return p, err
}

// describePacked lists the changes to a packed tree, which stores its edits as they are.
func (v *version) describePacked(ctx context.Context, edits view.Edits, yield func(change.Change)) error {
	removed := map[string]view.ID{}
	for _, id := range edits.Removed {
		path, err := v.Path(ctx, id)
		if err != nil {
			return err
		}
		removed[path] = id
	}
	// Of the names of a file with hard links, only the first can have moved.
	isPut := map[view.ID]bool{}
	for _, put := range edits.Put {
		c := change.Change{Path: put.Path, Type: put.Attr.Mode & syscall.S_IFMT}
		old := put.From
		if isPut[old] {
			old = 0
		} else if put.Attr.Link != 0 {
			isPut[old] = true
		}
		// A file that is saved by renaming another over it has been modified.
		if id := removed[put.Path]; id != 0 && old == 0 && v.typeOf(ctx, id) == c.Type {
			old = id
			delete(removed, put.Path)
		}
		if err := cmp.Or(ctx.Err(), v.describePut(ctx, put, old, c, yield)); err != nil {
			return err
		}
	}
	for path, id := range removed {
		yield(change.Change{Kind: change.Removed, Path: path, Type: v.typeOf(ctx, id)})
	}
	return nil
}

// typeOf takes an entry whose attributes are lost for a file.
func (v *version) typeOf(ctx context.Context, id view.ID) uint32 {
	attr, _ := v.Stat(ctx, id)
	return cmp.Or(attr.Mode&syscall.S_IFMT, syscall.S_IFREG)
}

func (v *version) describePut(ctx context.Context, put view.Put, old view.ID, c change.Change, yield func(change.Change)) error {
	if old == 0 {
		c.Kind = change.Added
		yield(c)
		return nil
	}
	from, err := v.Path(ctx, old)
	if err != nil {
		return err
	}
	c.Cells = v.cellsSet(ctx, old, put.Xattrs)
	isModified := put.Content != nil || old != put.From && c.Type == syscall.S_IFLNK
	switch {
	case from != put.Path:
		c.Kind, c.From = change.Renamed, from
	case isModified:
		c.Kind = change.Modified
	case c.Cells != nil:
		c.Kind = change.Columns
	case v.changesAttributes(ctx, old, put):
		c.Kind = change.Attributes
	default:
		return nil
	}
	yield(c)
	if c.Kind == change.Renamed && isModified {
		yield(change.Change{Kind: change.Modified, Path: c.Path, Type: c.Type})
	}
	return nil
}

// changesAttributes is also true of a file whose time alone changes, since that is stored.
func (v *version) changesAttributes(ctx context.Context, old view.ID, put view.Put) bool {
	attr, err := v.Stat(ctx, old)
	if err != nil || attr.Mode != put.Attr.Mode || attr.UID != put.Attr.UID || attr.GID != put.Attr.GID {
		return true
	}
	if attr.Mode&syscall.S_IFMT != syscall.S_IFDIR && !attr.Mtime.Equal(put.Attr.Mtime) {
		return true
	}
	xattrs, err := v.Xattrs(ctx, old)
	return err != nil || !slices.EqualFunc(xattrs, put.Xattrs, func(a, b view.Xattr) bool { return a.Name == b.Name && slices.Equal(a.Value, b.Value) })
}

// cellsSet returns the columns of a row that attributes give other values.
func (v *version) cellsSet(ctx context.Context, id view.ID, xattrs []view.Xattr) (cells []change.Cell) {
	for _, x := range xattrs {
		name, isColumn := strings.CutPrefix(x.Name, view.ColumnXattr)
		if !isColumn {
			continue
		}
		origin, _ := v.Origin(ctx, id) // what has no row has no columns
		if origin.File == nil || origin.File.Schema().Root().Child(name) == nil {
			continue
		}
		field, labels := origin.File.Schema().Root().Child(name), origin.File.Classes()
		cell, err := origin.File.Rules().ParseAttribute(field, x.Value)
		if err != nil {
			continue
		}
		old, err := celltext.NewReader(origin.File.File, labels, nil).Exact().AppendJSON(nil, field, origin.Row)
		if err != nil {
			old = json.RawMessage("null")
		}
		if value := labels.CellJSON(field, cell); !slices.Equal(old, value) {
			cells = append(cells, change.Cell{Column: name, Old: old, New: value, IsClass: labels[field] != nil})
		}
	}
	return cells
}
