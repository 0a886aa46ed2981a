package edit

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/bulk"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// Changes is how the rows of a version differ from those of the next. It is not safe
// for concurrent use.
type Changes struct {
	*Version
	ctx context.Context

	rows   []*row // in the order in which they were first touched
	rowAt  map[storedRow]*row
	groups []*classGroup
	// labels holds the classes of each shard in which some change.
	labels   map[*shardFile]celltext.Labels
	problems []change.Problem
	// notices are for the user, once the changes are written.
	notices []string

	readers  map[*shardFile]*rowReader
	progress bulk.Progress
	// isBulk is set if the changes come from a bulk.Request, and not from a tree.
	isBulk bool
}

type storedRow struct {
	shard *shard
	index int64
}

// row is the change to one row. Its nodes are those of the shard that it is in or, if it
// is new, of the one that it goes to.
type row struct {
	storedRow
	number    int64 // in its table
	isNew     bool
	isRemoved bool
	to        destination
	// partition has the values that it is stored under in a Delta table.
	partition []lake.Value

	// cells holds the top-level columns that are set.
	cells cellList
	// leaves holds all the entries of each column that changes because it describes a file.
	leaves map[*parquet.Node][]parquet.Entry
	// contents holds the files that get new bytes, or become null.
	contents map[slot]*content
	// files describes the change to the user, file by file.
	files []fileChange
}

// content is the new bytes of a file. A nil *content is a null.
type content struct {
	io.ReaderAt
	size int64
	name string // for its media type
}

// fileChange is what happens to one of a row's files. from is "" for a new one, and path
// for one that is removed.
type fileChange struct {
	from, path    string
	fileType      uint32
	isModified    bool
	hasAttributes bool // that change
	isSidecar     bool
	// isStillShown is set for a file that leaves its row for another, and keeps its path.
	isStillShown bool
}

func (v *Version) newChanges(ctx context.Context) *Changes {
	return &Changes{
		Version: v, ctx: ctx, rowAt: map[storedRow]*row{},
		labels: map[*shardFile]celltext.Labels{}, readers: map[*shardFile]*rowReader{},
	}
}

// advance reports how far a stage of the work has come, and fails if the work is cancelled.
func (c *Changes) advance(stage string, done, total int) error {
	c.progress.Report(stage, done, total)
	return c.ctx.Err()
}

func (c *Changes) reader(s *shard) *rowReader {
	if c.readers[s.shardFile] == nil {
		c.readers[s.shardFile] = s.newReader()
	}
	return c.readers[s.shardFile]
}

// rowOf returns the change to a stored row, and the slot that an address names.
func (c *Changes) rowOf(a address) (*row, slot, error) {
	at, err := c.locate(a)
	if err != nil {
		return nil, slot{}, err
	}
	return c.startChange(storedRow{at.shard, at.row}, a.Row), at.slot, nil
}

// startChange returns the change to a stored row, which is empty the first time.
func (c *Changes) startChange(at storedRow, number int64) *row {
	r := c.rowAt[at]
	if r == nil {
		r = &row{storedRow: at, number: number, to: destination{at.shard.table.Path, at.shard}}
		c.rowAt[at] = r
		c.rows = append(c.rows, r)
	}
	return r
}

// addRow starts a row that is null in every column.
func (c *Changes) addRow(to destination) *row {
	r := &row{storedRow: storedRow{shard: to.shard}, isNew: true, to: to}
	c.rows = append(c.rows, r)
	return r
}

// isMoved reports whether a stored row goes to another table.
func (r *row) isMoved() bool { return !r.isNew && !r.isRemoved && r.to.dir != r.shard.table.Path }

// arrives reports whether a row comes to the end of a table.
func (r *row) arrives() bool { return r.isNew && !r.isRemoved || r.isMoved() }

// leavesShard reports whether a stored row is no longer in its place.
func (r *row) leavesShard() bool { return !r.isNew && (r.isRemoved || r.isMoved()) }

func (r *row) hasNewValues() bool { return len(r.cells)+len(r.leaves)+len(r.contents) > 0 }

func (r *row) setLeaf(leaf *parquet.Node, entries []parquet.Entry) {
	if r.leaves == nil {
		r.leaves = map[*parquet.Node][]parquet.Entry{}
	}
	r.leaves[leaf] = entries
}

func (r *row) setContent(at slot, bytes *content) {
	if r.contents == nil {
		r.contents = map[slot]*content{}
	}
	r.contents[at] = bytes
}

// newEntries returns those of every leaf that changes, but for the fields that hold files.
func (r *row) newEntries() map[*parquet.Node][]parquet.Entry {
	entries := make(map[*parquet.Node][]parquet.Entry, len(r.leaves)+len(r.cells))
	maps.Copy(entries, r.leaves)
	for _, set := range r.cells {
		entries[set.leaf] = schema.WithoutNullVariant(set.leaf, set.entries)
	}
	return entries
}

// present lists the leaves that a new row has values for.
func (r *row) present() []*parquet.Node {
	nodes := slices.Collect(maps.Keys(r.newEntries()))
	for at, bytes := range r.contents {
		if bytes != nil {
			nodes = append(nodes, at.column.Column.Fields()...)
		}
	}
	return nodes
}

// parseText reads the value of a top-level column, as a sidecar gives it.
func (f *shardFile) parseText(rules celltext.Rules, column string, text []byte) (*parquet.Node, celltext.Cell, error) {
	field, err := f.settable(column)
	if err != nil {
		return nil, nil, err
	}
	cell, err := rules.Parse(field, text)
	return field, cell, err
}

// parseAttribute is parseText for the value of an attribute.
func (f *shardFile) parseAttribute(rules celltext.Rules, column string, text []byte) (*parquet.Node, celltext.Cell, error) {
	field, err := f.settable(column)
	if err != nil {
		return nil, nil, err
	}
	cell, err := rules.ParseAttribute(field, text)
	return field, cell, err
}

// problem notes an edit that cannot be stored. The message continues the path.
func (c *Changes) problem(at, format string, args ...any) {
	c.problems = append(c.problems, change.Problem{Path: at, Message: fmt.Sprintf(format, args...)})
}

// notice notes something about a file for the user.
func (c *Changes) notice(at, format string, args ...any) {
	if c.env.Encrypted() { // notices go to a log
		at = "a file"
	}
	c.notices = append(c.notices, at+" "+fmt.Sprintf(format, args...))
}
