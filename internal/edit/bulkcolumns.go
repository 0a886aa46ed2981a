package edit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// schemaEditOf returns what has been decided so far for a shard's columns and classes.
func (b *bulkEdit) schemaEditOf(s *shard) *schemaEdit {
	if b.schemaEdits[s] == nil {
		b.schemaEdits[s] = newSchemaEdit(s)
	}
	return b.schemaEdits[s]
}

// withRestOfConfigs returns the shards of some tables, and the others in their configs. Those must
// keep the same columns and classes, also if they lie outside the source.
func (b *bulkEdit) withRestOfConfigs(tables []*table) ([]*shard, error) {
	all, err := b.allShards()
	if err != nil {
		return nil, err
	}
	isWanted := map[*shard]bool{}
	for _, t := range tables {
		first := t.shards[0]
		inConfig, err := shardsInConfigOf(first, all)
		if err != nil {
			return nil, err
		}
		for _, s := range slices.Concat(t.shards, inConfig) {
			// Without a card, only their columns tell splits from unrelated tables.
			if s.table == t || s.card != nil || slices.Equal(topNames(s.Schema()), topNames(first.Schema())) {
				isWanted[s] = true
			}
		}
	}
	return slices.DeleteFunc(all, func(s *shard) bool { return !isWanted[s] }), nil
}

func (b *bulkEdit) noSuchColumn(name string) error {
	columns := b.schemaEditOf(b.tables[0].shards[0]).columns()
	if slices.Contains(columns, name) {
		return fmt.Errorf("the column %s %w", name, errFollowsFolders)
	}
	return fmt.Errorf("there is no column %q; its columns are %s", name, strings.Join(columns, ", "))
}

func (b *bulkEdit) changeColumns() error {
	var renames []bulk.Rename
	for _, name := range b.request.DropColumns {
		renames = append(renames, bulk.Rename{Old: name})
	}
	for _, rename := range append(renames, b.request.RenameColumns...) {
		if err := b.renameColumn(rename); err != nil {
			return err
		}
	}
	return nil
}

// renameColumn drops a column if its new name is "".
func (b *bulkEdit) renameColumn(rename bulk.Rename) error {
	shards, err := b.withRestOfConfigs(b.tables)
	if err != nil {
		return err
	}
	if err := checkWhole(shards); err != nil {
		return err
	}
	shards = slices.DeleteFunc(shards, func(s *shard) bool { return !slices.Contains(b.schemaEditOf(s).names, rename.Old) })
	if len(shards) == 0 {
		return b.noSuchColumn(rename.Old)
	}
	if rename.Old == rename.New {
		return nil
	}
	for _, s := range shards {
		r := b.schemaEditOf(s)
		if slices.Contains(r.columns(), rename.New) {
			return fmt.Errorf("there is a column %q already; drop that one, or rename it first", rename.New)
		}
		if slices.Contains(card.GeoColumns(s.Value(card.GeoKey)), rename.Old) {
			return fmt.Errorf("the column %s cannot be renamed or dropped, %s", rename.Old, describedByGeo)
		}
		r.names[slices.Index(r.names, rename.Old)] = rename.New
		r.columnEdits = append(r.columnEdits, card.ColumnEdit{Shard: s.inCard(), Old: rename.Old, New: rename.New})
	}
	described := change.TableChange{Kind: change.Renamed, Of: change.Column, Name: rename.New, From: rename.Old}
	if rename.New == "" {
		described = change.TableChange{Kind: change.Removed, Of: change.Column, Name: rename.Old}
	}
	b.described = append(b.described, described)
	return nil
}

// addColumns gives the tables that a sheet concerns the columns of it that they lack.
func (b *bulkEdit) addColumns() error {
	var named, targets []*table
	for _, row := range b.named {
		if !slices.Contains(named, row.shard.table) {
			named = append(named, row.shard.table)
		}
	}
	for _, to := range b.targets {
		targets = append(targets, to.shard.table)
	}
	return errors.Join(b.addColumnsOf(b.request.From, named), b.addColumnsOf(b.request.Add, targets))
}

func (b *bulkEdit) addColumnsOf(sheet *bulk.Sheet, tables []*table) error {
	if len(tables) == 0 {
		return nil
	}
	shards, err := b.withRestOfConfigs(tables)
	if err != nil {
		return err
	}
	for _, c := range sheet.Columns {
		hasColumn := func(s *shard) bool {
			_, found := matchColumn(c, b.schemaEditOf(s).columns(), classColumns(s.rules.Labels))
			return found
		}
		if c.Field == nil || slices.ContainsFunc(shards, hasColumn) {
			continue
		}
		if c.Remark != nil {
			b.env.Notify(c.Remark.Error())
		}
		for _, s := range shards {
			r := b.schemaEditOf(s)
			r.added = append(r.added, c.Field)
			r.columnEdits = append(r.columnEdits, card.ColumnEdit{Shard: s.inCard(), New: c.Name, Feature: c.Feature})
		}
		b.described = append(b.described, change.TableChange{Kind: change.Added, Of: change.Column, Name: c.Name})
	}
	return nil
}

// reshape gives each shard whose columns or classes change its new ones.
func (b *bulkEdit) reshape() error {
	if len(b.described) == 0 {
		return nil
	}
	all, err := b.allShards()
	if err != nil {
		return err
	}
	// The files have their names, which may have come from a column that is going.
	options := b.env.Options
	options.Name, options.Sidecars, options.Notify = "", nil, nil
	env, err := b.env.With(options)
	if err != nil {
		return err
	}
	unnamed := &Version{env: env, source: b.source}
	for _, s := range all {
		r := b.schemaEdits[s]
		if r == nil || len(r.columnEdits)+len(r.classes) == 0 {
			continue
		}
		s.shardFile, err = r.apply()
		if err != nil {
			return err
		}
		if s.table == nil {
			continue
		}
		if r.dropsAllFiles() {
			return fmt.Errorf("%s is its only column of files, and parquetfs cannot open a table without one; keep it, or choose another with %v",
				r.origin.columns[0].Node.Path(), setting.Columns)
		}
		// The options may name a column that has been renamed. It then takes no new files, but it can be written.
		_ = unnamed.findColumns(s.shardFile, nil)
		if err := unnamed.prepare(s.shardFile); err != nil {
			return err
		}
	}
	return nil
}
