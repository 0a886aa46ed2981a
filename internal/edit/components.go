package edit

import (
	"maps"
	"path"
	"slices"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
)

// component is a part of a file's path that sets a column, as "dog" does under {label}/{name}.
type component struct {
	file         *file
	column       string
	text, former string // former is "" for a new file
}

func (r *resolution) addComponents(f *file, p placement) {
	for _, column := range slices.Sorted(maps.Keys(p.fields)) {
		r.components = append(r.components, component{f, column, p.fields[column], p.former[column]})
	}
}

func (c component) field() *parquet.Node { return c.file.row.shard.Schema().Root().Child(c.column) }

// agreesWith is false only if a stored row's column is not what a part of its path says.
func (r *resolution) agreesWith(stored *row, column, text string) bool {
	field, cell, err := stored.shard.parseComponent(stored.shard.rules, column, text)
	if err != nil || cell == nil {
		return true
	}
	held, err := r.storedCell(stored, field)
	return err != nil || held.Equal(cell)
}

// applyComponents sets the columns that paths stand for. A folder that is no class
// renames the class that it was, or else adds one.
func (r *resolution) applyComponents() error {
	if err := r.renameClasses(); err != nil {
		return err
	}
	for _, c := range r.components {
		s := c.file.row.shard
		field, cell, err := s.parseComponent(r.rulesOf(s), c.column, c.text)
		if err == nil && cell == nil {
			if err := r.addClass(s, field, naming.ComponentValue(c.text)); err != nil {
				return err
			}
			field, cell, err = s.parseComponent(r.rulesOf(s), c.column, c.text)
		}
		if err != nil {
			if err := r.noteRefusal(c.file.path, err); err != nil {
				return err
			}
			continue
		}
		r.set(c.file.row, c.file.path, byPath, field, cell)
	}
	return nil
}

// renameClasses renames each class whose folders are gone, and whose rows have all left
// it, after the first new folder that any of them has gone to.
func (r *resolution) renameClasses() error {
	vacated, err := r.vacatedFolders()
	if err != nil || len(vacated) == 0 {
		return err
	}
	isLeaving := map[cellOf]bool{}
	for _, c := range r.components {
		isLeaving[cellOf{c.file.row, c.field()}] = true
	}
	type class struct {
		group  *classGroup
		number int
	}
	isKept := map[class]bool{}
	for _, c := range r.components {
		s := c.file.row.shard
		field, cell, err := s.parseComponent(r.rulesOf(s), c.column, c.text)
		if err != nil || cell != nil || !c.hasLostFolder(vacated) {
			continue
		}
		group, err := r.groupOf(s, field)
		if err != nil {
			return err
		}
		old := class{group, classOfComponent(group.names, c.former)}
		if old.number < 0 || isKept[old] {
			continue
		}
		isKept[old], err = r.hasRows(group, old.number, isLeaving)
		if err != nil {
			return err
		}
		if !isKept[old] {
			r.renameClass(group, old.number, naming.ComponentValue(c.text))
		}
	}
	return nil
}

// hasLostFolder reports whether the folder that stood for the column's old value is gone.
func (c component) hasLostFolder(vacated map[string]bool) bool {
	if c.former == "" {
		return false
	}
	for dir := path.Dir(c.file.role.entry.Path); dir != "."; dir = path.Dir(dir) {
		if path.Base(dir) == c.former && vacated[dir] {
			return true
		}
	}
	return false
}
