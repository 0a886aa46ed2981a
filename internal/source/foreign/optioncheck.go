package foreign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/selection"
)

// optionCheck refuses a column that the user named and no shard can give.
type optionCheck struct {
	selected      *selection.Selection
	wantsDecoding bool
	// first is the first payload column, whose neighbours a message offers.
	first *payload
	// empty is why the first shard without rows has no payload column either.
	empty           error
	named, sidecars map[string]bool
	decodes         bool
}

func (c *optionCheck) add(s *shard) error {
	c.empty = cmp.Or(c.empty, s.noLayout)
	for nth, sidecar := range s.layout.Sidecars {
		if sidecar.Node != nil {
			c.sidecars[c.selected.Sidecars[nth].Column] = true
		}
	}
	for _, p := range s.payloads {
		c.first = cmp.Or(c.first, p)
		c.decodes = c.decodes || s.decodes(p.Column)
		if err := c.addNamed(s, c.selected.NameColumn, p.NameColumn); err != nil {
			return err
		}
		for _, field := range c.fields() {
			if err := c.addNamed(s, field, p.Fields[field]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *optionCheck) addNamed(s *shard, path string, n *parquet.Node) error {
	if n == nil {
		return nil
	}
	c.named[path] = true
	return layout.CheckKey(s.File, n)
}

// fields lists those of the template that are columns.
func (c *optionCheck) fields() []string {
	if c.selected.Name == nil {
		return nil
	}
	return slices.DeleteFunc(c.selected.Name.Fields(), c.first.file.layout.IsBuiltIn)
}

func (c *optionCheck) finish(table string) error {
	if c.first == nil {
		return c.empty
	}
	if column := c.selected.NameColumn; column != "" && !c.named[column] {
		return c.noColumn(table, column, setting.NameColumn.String())
	}
	for _, field := range c.fields() {
		if !c.named[field] {
			return c.noColumn(table, field, "besides {row}, {name}, {stem} and {ext}, "+setting.Name.String())
		}
	}
	for _, sidecar := range c.selected.Sidecars {
		if sidecar.Column != "" && !c.sidecars[sidecar.Column] {
			return fmt.Errorf("%s: there is no column %q; %v can take %s", table, sidecar.Column, setting.Sidecars, c.scalars())
		}
	}
	if c.wantsDecoding && !c.decodes {
		return fmt.Errorf("%s: the column %s holds its files as they are; leave out %v, or pick a column of text with %v",
			table, c.first.Node.Path(), setting.Decode, setting.Columns)
	}
	return nil
}

// noColumn is for a column that cannot name files. taker is the setting that asked for it.
func (c *optionCheck) noColumn(table, column, taker string) error {
	if c.first.file.Schema().Find(column) != nil {
		return fmt.Errorf("%s: the column %q does not have one value for each file; %s can take %s", table, column, taker, c.scalars())
	}
	return fmt.Errorf("%s: there is no column %q; %s can take %s", table, column, taker, c.scalars())
}

func (c *optionCheck) scalars() string {
	const most = 40
	var paths []string
	for _, n := range c.first.file.Schema().Columns() {
		if c.first.DescribedBy(n) && n != c.first.Inline && len(paths) < most {
			paths = append(paths, n.Path())
		}
	}
	return cmp.Or(strings.Join(paths, ", "), "no column of this table")
}
