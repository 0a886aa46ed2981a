package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// classMapping is what becomes of the classes of one column of a shard.
type classMapping struct {
	names []string
	// numbers has each old class's new number, or dropped.
	numbers  []int
	isMerged []bool // by old class
}

// dropped is the number of a class that goes. It is also "unlabelled" to `datasets`.
const dropped = -1

func newClassMapping(names []string) *classMapping {
	c := &classMapping{names: slices.Clone(names), isMerged: make([]bool, len(names))}
	for number := range names {
		c.numbers = append(c.numbers, number)
	}
	return c
}

// remove takes a class out, and gives its rows to another, or to none.
func (c *classMapping) remove(class, into int) {
	c.names = slices.Delete(c.names, class, class+1)
	for old, number := range c.numbers {
		if number == class {
			number, c.isMerged[old] = into, true
		}
		if number > class {
			number--
		}
		c.numbers[old] = number
	}
}

// hasMerged reports whether an old class, which is -1 for none, has given its rows to the class into.
func (c *classMapping) hasMerged(old, into int) bool {
	return old >= 0 && c.isMerged[old] && c.numbers[old] == into
}

func (c *classMapping) renumbers() bool {
	for old, number := range c.numbers {
		if number != old && number != dropped {
			return true
		}
	}
	return false
}

// oldClass returns an entry's class, unless it is null or has no name.
func (c *classMapping) oldClass(leaf *parquet.Node, e parquet.Entry) (class int, isClass bool) {
	return int(e.Int()), e.Def == leaf.MaxDef() && e.Int() >= 0 && e.Int() < int64(len(c.numbers))
}

func (c *classMapping) converter(leaf *parquet.Node) func([]byte) ([]byte, error) {
	return func(value []byte) ([]byte, error) {
		if class, isClass := c.oldClass(leaf, parquet.Entry{Def: leaf.MaxDef(), Value: value}); isClass {
			return celltext.IntValue(leaf, int64(c.numbers[class])), nil
		}
		return value, nil
	}
}

func (b *bulkEdit) changeClasses() error {
	for _, class := range b.request.Classes {
		if err := b.changeClass(class); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkEdit) changeClass(class bulk.ClassChange) error {
	shards, err := b.withRestOfConfigs(b.tables)
	if err != nil {
		return err
	}
	var known []string
	var described change.TableChange
	var renumbers bool
	for _, s := range shards {
		r := b.schemaEditOf(s)
		leaf := r.classLeaf(class.Column)
		if leaf == nil {
			continue
		}
		c := cmp.Or(r.classes[leaf], newClassMapping(s.rules.Labels[leaf]))
		known = c.names
		old, into := slices.Index(c.names, class.Old), slices.Index(c.names, class.New)
		switch {
		case old < 0:
			continue
		case class.Old == class.New:
			return nil
		case c.hasMerged(slices.Index(s.rules.Labels[leaf], class.New), old):
			return fmt.Errorf("classes are renamed in order, so %s and %s would become one; to swap them, rename one to a third name first", class.New, class.Old)
		case class.New != "" && into < 0:
			c.names[old] = class.New
			described = change.TableChange{Kind: change.Renamed, Of: change.Class, Column: class.Column, Name: class.New, From: class.Old}
		default:
			if class.New == "" { // though a class may have that name
				into = dropped
			}
			c.remove(old, into)
			renumbers = old < len(c.names)
			described = change.TableChange{Kind: change.Removed, Of: change.Class, Column: class.Column, Name: class.Old}
		}
		r.classes[leaf] = c
	}
	switch {
	case known == nil:
		return fmt.Errorf("there is no column %q with classes", class.Column)
	case described.Kind == "":
		return fmt.Errorf("%s has no class %q; its classes are %s", class.Column, class.Old, few(known))
	case described.Kind == change.Removed:
		if err := checkWhole(shards); err != nil {
			return err
		}
	}
	if renumbers {
		b.warnings = append(b.warnings, fmt.Sprintf("the classes of %s after %s are renumbered, so a model that was trained on the old numbers needs a mapping",
			class.Column, class.Old))
	}
	b.described = append(b.described, described)
	return nil
}

func few(names []string) string {
	const most = 20
	if len(names) > most {
		names = append(names[:most:most], "...")
	}
	return strings.Join(names, ", ")
}

// followClasses lists the rows of the classes that are merged, and refuses to drop a class
// that keeps a row.
func (b *bulkEdit) followClasses() error {
	if len(b.request.Classes) == 0 {
		return nil
	}
	all, err := b.allShards()
	if err != nil {
		return err
	}
	for _, s := range all {
		if s.reshaped == nil {
			continue
		}
		for leaf, c := range s.reshaped.classes {
			if err := b.followClassesIn(s, leaf, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bulkEdit) followClassesIn(s *shard, leaf *parquet.Node, c *classMapping) error {
	if !slices.Contains(c.isMerged, true) {
		return nil
	}
	origin, path := s.reshaped.origin, s.reshaped.pathOf(leaf)
	field, _ := s.settable(path[0]) // nil if it also holds files
	cursor := origin.Cursor(leaf)
	for index := range s.Rows() {
		entries, err := cursor.Row(index)
		if err := cmp.Or(err, b.ctx.Err()); err != nil {
			return err
		}
		for _, e := range entries {
			at := storedRow{s, index}
			class, isClass := c.oldClass(leaf, e)
			if !isClass || !c.isMerged[class] {
				continue
			}
			if r := b.rowAt[at]; r != nil && (r.isRemoved || r.cells.has(field)) {
				continue
			}
			if c.numbers[class] == dropped {
				return fmt.Errorf("the class %s of %s still has rows, as in %s; delete or relabel them, or merge the class into another",
					origin.rules.Labels[leaf][class], strings.Join(path, "."), s.Name())
			}
			if err := b.listMerged(at, field); err != nil {
				return err
			}
		}
	}
	return nil
}

// listMerged sets a row's cell to the value that it has been given anyway, so that the user sees it.
func (b *bulkEdit) listMerged(at storedRow, field *parquet.Node) error {
	if field == nil || at.shard.table == nil {
		return nil
	}
	r := b.changeTo(at)
	cell, err := b.storedCell(r, field)
	r.cells.set(field, cell)
	return err
}
