// Package where selects rows by a condition in a subset of SQL.
//
// [Parse] turns the text into a tree that knows no table. [Condition.Bind] finds
// its columns in some files, and settles for each comparison the domain in which
// it is made, as DuckDB would. A [Cursor] then decides row by row, with SQL's
// three truth values, and reads only the columns that the answer depends on.
package where

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// Condition is a parsed --where.
type Condition struct{ top *expression }

// Filter is a Condition for one file. It is safe for concurrent use.
type Filter struct {
	file    *parquet.File
	columns []*parquet.Node // the leaves that it reads
	test    test
}

// Shard is a file, with the names of its classes.
type Shard struct {
	File    *parquet.File
	Classes celltext.Labels
}

// BindShards returns a filter for each shard of a table. A column that only some of
// them have is null in the others.
func (c *Condition) BindShards(shards ...Shard) ([]*Filter, error) {
	table := c.Binder(func(yield func(Shard, error) bool) {
		for _, shard := range shards {
			if !yield(shard, nil) {
				return
			}
		}
	})
	var filters []*Filter
	for _, shard := range shards {
		filter, err := table.Bind(shard)
		if err != nil {
			return nil, err
		}
		filters = append(filters, filter)
	}
	return filters, nil
}

// Binder is BindShards for a table that is too large to hold all its shards. It goes
// through them only to look for a column or a class that one lacks.
type Binder struct {
	top    *expression
	shards iter.Seq2[Shard, error]
	found  map[columnRef]bool
	err    error // of reading a shard
}

// columnRef is a column, or one of its classes.
type columnRef struct {
	column, class string
	isClass       bool
}

func (w columnRef) isIn(shard Shard) bool {
	n := find(shard.File.Schema(), w.column)
	return n != nil && (!w.isClass || slices.Contains(shard.Classes[n], w.class))
}

// Binder returns one for the shards of a table.
func (c *Condition) Binder(shards iter.Seq2[Shard, error]) *Binder {
	return &Binder{top: c.top, shards: shards, found: map[columnRef]bool{}}
}

// Bind returns the filter for one of the table's shards.
func (t *Binder) Bind(shard Shard) (*Filter, error) {
	b := &binder{Filter: &Filter{file: shard.File}, labels: shard.Classes, table: t}
	test, err := b.bind(t.top)
	if t.err != nil {
		return nil, t.err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shard.File.Name(), err)
	}
	b.test = test
	return b.Filter, nil
}

// has reports whether any shard has something.
func (t *Binder) has(w columnRef) bool {
	if t.found[w] {
		return true
	}
	for shard, err := range t.shards {
		if err != nil {
			t.err = err
			return false
		}
		if w.isIn(shard) {
			t.found[w] = true
			return true
		}
	}
	return false
}

// Columns lists the leaves that the filter reads.
func (f *Filter) Columns() []*parquet.Node { return f.columns }

// Cursor applies a Filter. It is not safe for concurrent use.
type Cursor struct {
	test    test
	cursors []*parquet.Cursor // follow Filter.columns
	row     int64
	err     error
}

// Cursor returns a cursor, for which rows in order are the cheapest.
func (f *Filter) Cursor() *Cursor {
	c := &Cursor{test: f.test}
	for _, column := range f.columns {
		c.cursors = append(c.cursors, f.file.Cursor(column))
	}
	return c
}

// Keeps reports whether the condition is true of a row of the file. A column that
// cannot be read is an error only if the others leave the answer open.
func (c *Cursor) Keeps(row int64) (bool, error) {
	c.row, c.err = row, nil
	if answer := c.test(c); answer != unknown {
		return answer == yes, nil
	}
	return false, c.err
}

// entry gives a null for what cannot be read, and notes why.
func (c *Cursor) entry(column int, read func(*parquet.Cursor, int64) ([]parquet.Entry, error)) (parquet.Entry, bool) {
	entries, err := read(c.cursors[column], c.row)
	if err != nil {
		c.err = err
		return parquet.Entry{}, false
	}
	return entries[0], true
}

// truth is ordered so that AND is the least, and OR the greatest.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

type test func(*Cursor) truth

func always(answer truth) test { return func(*Cursor) truth { return answer } }

// junction is AND if no is decisive, and OR if yes is.
func junction(decisive truth, tests ...test) test {
	return func(c *Cursor) truth {
		answer := -decisive
		for _, t := range tests {
			switch t(c) {
			case decisive:
				return decisive
			case unknown:
				answer = unknown
			}
		}
		return answer
	}
}

// find prefers a name's exact spelling to one in another letter case.
func find(schema *parquet.Schema, path string) *parquet.Node {
	if n := schema.Find(path); n != nil {
		return n
	}
	for _, n := range schema.Columns() {
		for ; n.Parent() != nil; n = n.Parent() {
			if strings.EqualFold(n.Path(), path) {
				return n
			}
		}
	}
	return nil
}

func scalars(schema *parquet.Schema) (paths []string) {
	for _, n := range schema.Columns() {
		if n.MaxRep() == 0 {
			paths = append(paths, n.Path())
		}
	}
	return paths
}

// choices lists some names for a message.
func choices(names []string) string {
	const most = 40
	if len(names) > most {
		names = append(slices.Clone(names[:most]), "...")
	}
	return strings.Join(names, ", ")
}
