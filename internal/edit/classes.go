package edit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// classGroup is the shards in which the numbers of a top-level column mean the same
// classes. They must go on doing so.
type classGroup struct {
	column     string
	shards     []*shard
	old, names []string
}

func (g *classGroup) isChanged() bool { return !slices.Equal(g.old, g.names) }

func (g *classGroup) fieldIn(s *shard) *parquet.Node { return s.Schema().Root().Child(g.column) }

// groupOf finds the shards that have the classes of one, in the same config of its dataset.
func (c *Changes) groupOf(s *shard, field *parquet.Node) (*classGroup, error) {
	for _, g := range c.groups {
		if g.column == field.Name && slices.Contains(g.shards, s) {
			return g, nil
		}
	}
	all, err := c.allShards()
	if err != nil {
		return nil, err
	}
	inConfig, err := shardsInConfigOf(s, all)
	if err != nil {
		return nil, err
	}
	g := &classGroup{column: field.Name, old: s.rules.Labels[field], names: s.rules.Labels[field]}
	for _, other := range inConfig {
		if slices.Equal(other.rules.Labels[g.fieldIn(other)], g.old) {
			g.shards = append(g.shards, other)
		}
	}
	c.groups = append(c.groups, g)
	return g, nil
}

// shardsInConfigOf returns the shards that share a config with one, or like it have no card.
func shardsInConfigOf(s *shard, all []*shard) ([]*shard, error) {
	inConfig := slices.DeleteFunc(slices.Clone(all), func(other *shard) bool { return other.cardDir != s.cardDir })
	if s.card == nil {
		return inConfig, nil
	}
	var names []string
	for _, other := range inConfig {
		names = append(names, other.inCard())
	}
	configs, err := s.card.Configs(names)
	configs = slices.DeleteFunc(configs, func(config card.Config) bool { return !config.Has(s.inCard()) })
	return slices.DeleteFunc(inConfig, func(other *shard) bool {
		return other != s && !slices.ContainsFunc(configs, func(config card.Config) bool { return config.Has(other.inCard()) })
	}), err
}

// inCard is a shard's name as its card has it.
func (s *shard) inCard() string { return below(s.inRoot, s.cardDir) }

// rulesOf says what may be stored in a shard's cells once its classes have changed.
func (c *Changes) rulesOf(s *shard) celltext.Rules {
	rules := s.rules
	if labels := c.labels[s.shardFile]; labels != nil {
		rules.Labels = labels
	}
	return rules
}

func (c *Changes) setClasses(g *classGroup, names []string) {
	g.names = names
	for _, s := range g.shards {
		labels := maps.Clone(c.rulesOf(s).Labels)
		labels[g.fieldIn(s)] = names
		c.labels[s.shardFile] = labels
	}
}

// addClass adds a class after the others, so that no number changes.
func (c *Changes) addClass(s *shard, field *parquet.Node, name string) error {
	g, err := c.groupOf(s, field)
	if err == nil {
		c.setClasses(g, append(slices.Clip(g.names), name))
	}
	return err
}

func (c *Changes) renameClass(g *classGroup, number int, name string) {
	names := slices.Clone(g.names)
	names[number] = name
	c.setClasses(g, names)
}

// classIn returns the class of a cell, or -1.
func classIn(field *parquet.Node, entries []parquet.Entry) int {
	if len(entries) != 1 || entries[0].Def < field.MaxDef() {
		return -1
	}
	return int(entries[0].Int())
}

// hasRows reports whether a class has rows after the changes so far. isLeaving is for a class
// whose folder is gone, and has the cells that are about to be set. It passes over those, and
// over the rows that show no file, which were in no folder.
func (c *Changes) hasRows(g *classGroup, number int, isLeaving map[cellOf]bool) (bool, error) {
	for _, r := range c.rows {
		field := g.fieldIn(r.shard)
		if !r.isRemoved && r.cells.has(field) && slices.Contains(g.shards, r.shard) && classIn(field, r.cells.get(field)[field]) == number {
			return true, nil
		}
	}
	for _, s := range g.shards {
		field := g.fieldIn(s)
		cursor := c.reader(s).cursor(field)
		for index := range s.Rows() {
			entries, err := cursor.Row(index)
			if err != nil {
				return false, err
			}
			if classIn(field, entries) != number {
				continue
			}
			r := c.rowAt[storedRow{s, index}]
			if r != nil && (r.isRemoved || r.cells.has(field) || isLeaving[cellOf{r, field}]) {
				continue
			}
			if isLeaving == nil || s.table == nil || c.env.Selection.Where != nil {
				return true, nil
			}
			files, err := c.reader(s).countFiles(s.columns[:s.shows], index)
			if err != nil || files > 0 {
				return files > 0, err
			}
		}
	}
	return false, nil
}

// describeClasses lists the classes that are added or renamed.
func (c *Changes) describeClasses() (changes []change.TableChange) {
	for _, g := range c.groups {
		for number, name := range g.names {
			if number >= len(g.old) {
				changes = append(changes, change.TableChange{Kind: change.Added, Of: change.Class, Column: g.column, Name: name})
			} else if name != g.old[number] {
				changes = append(changes, change.TableChange{Kind: change.Renamed, Of: change.Class, Column: g.column, Name: name, From: g.old[number]})
			}
		}
	}
	return changes
}

// classEdits returns the changes to a shard's classes.
func (c *Changes) classEdits(s *shard) (edits []card.ClassEdit) {
	for _, g := range c.groups {
		if g.isChanged() && slices.Contains(g.shards, s) {
			edits = append(edits, card.ClassEdit{Shard: s.inCard(), Path: []string{g.column}, Names: g.names})
		}
	}
	return edits
}

// noteEmptiedClasses tells of each class that loses its last row. It stays, so that no
// number changes.
func (c *Changes) noteEmptiedClasses() error {
	type class struct {
		shard  *shard
		field  *parquet.Node
		number int
	}
	isChecked, isTold := map[class]bool{}, map[string]bool{}
	for _, r := range c.rows {
		for field := range r.shard.rules.Labels {
			if r.isNew || field.Parent() != r.shard.Schema().Root() || !r.isRemoved && !r.cells.has(field) {
				continue
			}
			entries, err := c.reader(r.shard).cursor(field).Row(r.index)
			left := class{r.shard, field, classIn(field, entries)}
			if err != nil || isChecked[left] || left.number < 0 || left.number >= len(r.shard.rules.Labels[field]) {
				continue
			}
			isChecked[left] = true
			g, err := c.groupOf(r.shard, field)
			if err != nil {
				return err
			}
			argument := g.column + ":" + g.names[left.number]
			if isTold[argument] {
				continue
			}
			isTold[argument] = true
			if err := c.noteIfEmptied(g, left.number, argument); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteIfEmptied says nothing if no class has rows, since the whole table then goes.
func (c *Changes) noteIfEmptied(g *classGroup, number int, argument string) error {
	if hasRows, err := c.hasRows(g, number, nil); hasRows || err != nil {
		return err
	}
	for other := range g.names {
		hasRows, err := c.hasRows(g, other, nil)
		if hasRows {
			c.noteEmptiedClass(argument)
		}
		if hasRows || err != nil {
			return err
		}
	}
	return nil
}

func (c *Changes) noteEmptiedClass(argument string) {
	if c.env.Encrypted() { // notices go to a log
		argument = "COLUMN:NAME"
	}
	c.notices = append(c.notices, fmt.Sprintf("the class %s has no rows left. It stays, so that no number changes; to drop it, run this when nothing is mounted: "+
		"parquetfs edit %v %s %s", argument, setting.DropClass, naming.ShellWord(argument), naming.ShellWord(c.source.Name)))
}
